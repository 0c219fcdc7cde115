"""Gains above 1: each event proposes new ones all over its pixel, and the best proposals are kept."""

from functools import cache

import numpy as np

from evsr.events import Events
from evsr.runtime.jit import kernel
from evsr.spatial.learned.network import SPREAD, interpolation
from evsr.spatial.learned.tracks import Tracks

DELAY_TEMPOS = 0.25
"""The network's unit of delay."""
_MOST_DELAY = 8.0
_PAYLOAD_BITS = 22  # A sort key is a time, 16 bits of input event and 6 bits of new pixel.
_LONGEST_GAP_US = 10_000_000  # No delay spans this, so longer silences are shortened to fit the keys.


def spread(
    tracks: Tracks,
    first: int,
    outputs: np.ndarray,
    tempos_us: np.ndarray,
    scale: int,
    total: int,
    rng: np.random.Generator,
) -> Events:
    """Exactly `total` new events, in time order, for the events from `first` on that have these `outputs`."""
    span = slice(first, first + len(outputs))
    events = tracks.events[span]
    cells, matrix = _layout(scale)
    kept = _best(outputs[:, :8], matrix, rng)
    kept_count = np.count_nonzero(kept)
    # A pixel that gives fewer events than it has proposals goes through them in turn.
    ranks = tracks.places[span] - tracks.starts[tracks.numbers[span]]
    phases = ranks * (total / kept_count) + rng.random(4096)[tracks.numbers[span] % 4096]
    times_us = np.minimum(np.diff(events.t, prepend=events.t[0]), _LONGEST_GAP_US).cumsum()
    keys = np.empty(total, np.int64)
    _emit(kept, kept_count, _interpolated(outputs[:, 8:].copy(), matrix), times_us, tempos_us, phases, keys)
    keys.sort()
    new = Events.empty(total)
    _unpack(keys, *events.columns, times_us, cells % scale, cells // scale, scale, *new.columns)
    return new


@cache
def _layout(scale: int) -> tuple[np.ndarray, np.ndarray]:
    """A pixel's new pixels, each far from the few before it; and the matrix from the network's two fields to
    two neighbouring columns for each of them."""
    y, x = np.divmod(np.arange(scale * scale), scale)
    cells = np.argsort((0.7548777 * x + 0.5698403 * y) % 1)  # Roberts's low-discrepancy lattice.
    matrix = np.einsum("ab,kc->akcb", np.eye(2), interpolation(SPREAD.grid, scale)[:, cells])
    return cells, np.ascontiguousarray(matrix.reshape(8, -1), np.float32)


def _best(merits: np.ndarray, matrix: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Mark the better half of the proposals, among them the best of each event."""
    ranked = _ranked(merits.copy(), rng.random(1021, np.float32) * np.float32(1e-3))
    # Verdicts are interpolated, not merits: those would extrapolate to holes in the corners of every pixel.
    verdicts = _interpolated(np.clip(8 * (ranked - _median(ranked)), -1, 1), matrix)
    # Odd scales have a tie mid-pixel.
    verdicts += np.float32(0.2) * rng.random((len(verdicts), 1), np.float32)
    return verdicts >= _median(verdicts)


def _median(values: np.ndarray) -> float:
    return np.partition(values.ravel(), values.size // 2)[values.size // 2]


@kernel
def _interpolated(fields: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """`fields @ matrix` for eight fields. BLAS would start threads of its own, which spin against ours."""
    result = np.empty((len(fields), matrix.shape[1]), np.float32)
    for i in range(len(fields)):
        for column in range(matrix.shape[1]):
            total = np.float32(0)
            for k in range(8):
                total += fields[i, k] * matrix[k, column]
            result[i, column] = total
    return result


@kernel
def _ranked(merits: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Break ties, and put each event's best proposal ahead of all others."""
    at = 0
    for i in range(len(merits)):
        best, most = 0, -np.inf
        for k in range(merits.shape[1]):
            merits[i, k] += noise[at]
            at = at + 1 if at + 1 < len(noise) else 0
            best, most = k if merits[i, k] > most else best, max(most, merits[i, k])
        merits[i, best] += 1000
    return merits


@kernel
def _emit(
    kept: np.ndarray,
    kept_count: int,
    delays: np.ndarray,
    times_us: np.ndarray,
    tempos_us: np.ndarray,
    phases: np.ndarray,
    keys: np.ndarray,
) -> None:
    """Repeat or thin the kept proposals evenly, so that they fill `keys`."""
    chosen = np.empty(kept.shape[1] + 1, np.uint8)
    seen = done = 0
    for i in range(len(kept)):
        count = 0
        for k in range(kept.shape[1]):
            chosen[count] = k
            count += kept[i, k]
        seen += count
        quota = seen * len(keys) // kept_count - done
        at = int(phases[i] % 1 * count)
        for n in range(quota):
            delay = min(max(delays[i, chosen[at]], -_MOST_DELAY), _MOST_DELAY)
            if quota > count:  # Repeats share out the time that the edge takes to cross a new pixel.
                delay += (n // count + 0.5) / ((quota + count - 1) // count) - 0.5
            time_us = times_us[i] + int(np.floor(delay * DELAY_TEMPOS * tempos_us[i]))
            keys[done + n] = time_us << _PAYLOAD_BITS | i << 6 | chosen[at] >> 1
            at = at + 1 if at + 1 < count else 0
        done += quota


@kernel
def _unpack(
    keys: np.ndarray,
    t: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    p: np.ndarray,
    times_us: np.ndarray,
    cell_x: np.ndarray,
    cell_y: np.ndarray,
    scale: int,
    new_t: np.ndarray,
    new_x: np.ndarray,
    new_y: np.ndarray,
    new_p: np.ndarray,
) -> None:
    for n in range(len(keys)):
        i, cell = np.uint64(keys[n] >> 6 & 0xFFFF), np.uint64(keys[n] & 63)
        new_t[n] = t[i] + ((keys[n] >> _PAYLOAD_BITS) - times_us[i])
        new_x[n], new_y[n], new_p[n] = x[i] * scale + cell_x[cell], y[i] * scale + cell_y[cell], p[i]
