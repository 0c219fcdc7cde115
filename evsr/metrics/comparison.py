"""How far a candidate stream is from the truth, pixel by pixel."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from evsr.events import Events, Stream, check_size
from evsr.metrics.rates import BIN_US, RateDifference
from evsr.metrics.results import Comparison
from evsr.metrics.scales import check_same_scale
from evsr.runtime.jit import kernel

_TIME_SCALES_US = (1e3, 1e4, 1e5)
_VOXEL_US = 1000
_BLOCK_US = 50_000

# One record per polarity of each pixel that has fired.
_CELL = np.dtype(
    [
        ("t", "i8"),  # The last event of either stream.
        ("count", "i8"),  # Truth minus candidate, as are `difference` and `block`.
        ("truth", "f4", 3),  # Van Rossum traces at time `t`, one per time scale.
        ("difference", "f4", 3),
        ("block", "i1"),  # Occupied voxels in the 50 ms block of `t`.
        ("flags", "u1"),
    ]
)
_TRUTH_IN_VOXEL, _CANDIDATE_IN_VOXEL, _TRUTH_SEEN, _CANDIDATE_SEEN = 1, 2, 4, 8

_SUMS = np.dtype(
    [
        ("truth", "f8", 3),  # Squared van Rossum norms.
        ("candidate", "f8", 3),
        ("difference", "f8", 3),
        ("count", "f8"),  # Squared differences of the count maps.
        ("voxel", "i8"),  # Squared differences of the voxels and of their blocks.
        ("active_pixels", "i8"),  # Of the truth.
        ("cells", "i8"),  # In use.
    ]
)


def compare(truth: Stream, candidate: Stream, bin_us: int = BIN_US) -> Comparison:
    """Event counts and five distances, from one pass over each stream. A distance is None if undefined.

    - `dfrf_percent`: see `dfrf`.
    - `count_map_rmse`: of the whole-recording counts, over every pixel and polarity.
    - `van_rossum_error`, `van_rossum_cosine`: each pixel and polarity's events under an exponential kernel,
      averaged over 1, 10 and 100 ms. The error is the distance over the truth's norm.
    - `iccv_rmse`: Li, Feng et al. (ICCV 2021), on binary 1 ms voxels and their 50 ms sums.
    """
    rates = RateDifference(bin_us)
    truths = _tapped(truth, rates.add_reference, rates.end_reference)
    candidates = _tapped(candidate, rates.add_candidate, rates.end_candidate)
    a, b = next(truths), next(candidates)
    if len(a) and len(b):
        check_same_scale(truth, candidate)
    width, height = max(truth.width, candidate.width), max(truth.height, candidate.height)
    check_size(width, height)
    places = np.zeros((height, width), np.int32)
    cells, sums = np.zeros(0, _CELL), np.zeros(1, _SUMS)
    while len(a) or len(b):
        needed = min(int(sums[0]["cells"]) + 2 * (len(a) + len(b)), 2 * places.size)
        if needed > len(cells):
            cells.resize(min(needed * 5 // 4, 2 * places.size), refcheck=False)
        used_a, used_b = _merge(a.columns, b.columns, places, cells, sums)
        a = a[used_a:] if used_a < len(a) else next(truths)
        b = b[used_b:] if used_b < len(b) else next(candidates)
    rates.tell_if_apart(truth, candidate)
    voxels = (rates.last_us // _VOXEL_US - rates.first_us // _VOXEL_US) * int(sums[0]["active_pixels"])
    error, cosine = _van_rossum(sums[0])
    return {
        "truth_events": rates.reference_events,
        "candidate_events": rates.candidate_events,
        "dfrf_percent": rates.percent(),
        "count_map_rmse": math.sqrt(sums[0]["count"] / (2 * places.size)),
        "van_rossum_error": error,
        "van_rossum_cosine": cosine,
        "iccv_rmse": math.sqrt(sums[0]["voxel"] / voxels) if voxels else None,
    }


def _tapped(stream: Stream, add: Callable[[np.ndarray], None], end: Callable[[], None]) -> Iterator[Events]:
    """The stream's chunks, whose times also go to `add`, and then empty chunks for ever."""
    for chunk in stream:
        add(chunk.t)
        yield chunk
    end()
    while True:
        yield Events.empty()


def _van_rossum(sums: np.void) -> tuple[float | None, float | None]:
    """The error and the cosine."""
    truth, candidate, difference = sums["truth"], sums["candidate"], sums["difference"].clip(0)
    error = cosine = None
    if truth.all():
        error, cosine = float(np.sqrt(difference / truth).mean()), 0.0
        if candidate.all():
            cosines = (truth + candidate - difference) / (2 * np.sqrt(truth * candidate))
            cosine = float(cosines.clip(0, 1).mean())
    return error, cosine


@kernel
def _merge(a: Any, b: Any, places: np.ndarray, cells: np.ndarray, sums: np.ndarray) -> tuple[int, int]:
    """Take events of truth `a` and candidate `b` in time order until a non-empty one runs out.

    The truth goes first on ties, so the order of additions does not depend on where chunks are cut.
    `places` holds, for each pixel that has fired, the end of its pair in `cells`, and 0 for the others.
    """
    (at, ax, ay, ap), (bt, bx, by, bp) = a, b
    i = j = 0
    while (i < len(at) or len(at) == 0) and (j < len(bt) or len(bt) == 0):
        if len(bt) == 0 or (len(at) > 0 and at[i] <= bt[j]):
            t, x, y, p, sign = at[i], ax[i], ay[i], ap[i], 1
            i += 1
        else:
            t, x, y, p, sign = bt[j], bx[j], by[j], bp[j], -1
            j += 1
        if not places[y, x]:
            sums[0].cells += 2
            places[y, x] = sums[0].cells
        index = places[y, x] - 2 + p
        if sign > 0 and not (cells[index].flags | cells[index ^ 1].flags) & _TRUTH_SEEN:
            sums[0].active_pixels += 1
        cell = cells[index]
        _add_to_traces(cell, t, sign, sums[0])
        _add_to_voxels(cell, t, sign, sums[0])
        sums[0].count += 2 * sign * cell.count + 1
        cell.count += sign
        cell.t = t
    return i, j


@kernel
def _add_to_traces(cell: Any, t: int, sign: int, sums: Any) -> None:
    """An event of weight w on a trace at level v adds w(w + 2v) to the squared norm."""
    age_us = t - cell.t if cell.flags else 0
    for k in range(3):
        decay = math.exp(-age_us / _TIME_SCALES_US[k]) if age_us < 40 * _TIME_SCALES_US[k] else 0.0
        truth, difference = cell.truth[k] * decay, cell.difference[k] * decay
        sums.difference[k] += 1 + 2 * sign * difference
        if sign > 0:
            sums.truth[k] += 1 + 2 * truth
            truth += 1
        else:
            sums.candidate[k] += 1 + 2 * (truth - difference)
        cell.truth[k], cell.difference[k] = truth, difference + sign


@kernel
def _add_to_voxels(cell: Any, t: int, sign: int, sums: Any) -> None:
    if t // _VOXEL_US != cell.t // _VOXEL_US:
        cell.flags &= _TRUTH_SEEN | _CANDIDATE_SEEN
        if t // _BLOCK_US != cell.t // _BLOCK_US:
            cell.block = 0
    own = _TRUTH_IN_VOXEL if sign > 0 else _CANDIDATE_IN_VOXEL
    if not cell.flags & own:
        matched = cell.flags & (_TRUTH_IN_VOXEL | _CANDIDATE_IN_VOXEL)
        sums.voxel += (-1 if matched else 1) + 2 * sign * cell.block + 1
        cell.block += sign
        cell.flags |= own | (_TRUTH_SEEN if sign > 0 else _CANDIDATE_SEEN)
