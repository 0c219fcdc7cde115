"""Rate functions and thinning: sections 2.2.2 and 2.2.3 of Li, Li and Shi (2019)."""

from typing import NamedTuple

import numpy as np

from evsr.runtime.jit import kernel
from evsr.spatial.li2019.sparse_maps import BAND_ROWS, REACH, SparseMaps, slide_band


class Bins(NamedTuple):
    """The time bins that hold any event, and which of them each event is in."""

    start_us: np.ndarray
    length_us: np.ndarray
    of_event: np.ndarray
    """Pixel by pixel: pixel i has the events `first_event[i]:first_event[i + 1]`."""
    first_event: np.ndarray


class _Rate(NamedTuple):
    """One pixel's rate function, and a bound on it made of slots of equal area."""

    in_bin: np.ndarray
    occupied: np.ndarray
    slot_bin: np.ndarray
    slot_ratio: np.ndarray
    """The bound over the rate, in the slot's bin."""


def sample_times(
    maps: SparseMaps, bins: Bins, weights: np.ndarray, parents: SparseMaps, rng: np.random.Generator
) -> np.ndarray:
    """Draw `parents.events[i]` independent times from each parent's rate, filtered by the 3×3 `weights`.

    Where that rate is zero throughout, the 3×3 pixels around count equally, and failing those the 5×5.
    """
    count = len(bins.start_us)
    slots = 2 * count + 1
    rate = _Rate(np.zeros(count), np.empty(count + 1, np.uint32), np.empty(slots, np.uint32), np.empty(slots))
    filters = weights / weights.max(), np.ones((3, 3)), np.ones((2 * REACH + 1, 2 * REACH + 1))
    taps = [np.c_[np.argwhere(each) - len(each) // 2, each[each > 0]] for each in filters]
    bounds = np.cumsum([0, *map(len, taps)])
    times_us = np.empty(int(parents.events.sum()), np.int64)
    _sample(maps, maps.new_band(), bins, np.vstack(taps), bounds, parents, rate, rng, times_us)
    return times_us


@kernel
def _sample(
    maps: SparseMaps,
    band: np.ndarray,
    bins: Bins,
    taps: np.ndarray,
    filter_bounds: np.ndarray,
    parents: SparseMaps,
    rate: _Rate,
    rng: np.random.Generator,
    times_us: np.ndarray,
) -> None:
    first = last = done = np.int64(0)
    for parent in range(len(parents.row)):
        row, column = np.int64(parents.row[parent]), np.int64(parents.column[parent])
        if parent == 0 or row != parents.row[parent - 1]:
            first, last = slide_band(maps, band, row, first, last)
        occupied, whole = _filter_rate(band, bins, taps, filter_bounds, row, column, rate)
        slots = _bound_rate(rate, occupied, whole)
        wanted = done + np.int64(parents.events[parent])
        while done < wanted:
            # One uniform number gives a slot and a height in it, which if accepted is uniform again.
            candidate = rng.random() * slots
            slot = np.uint32(candidate)
            height = (candidate - slot) * rate.slot_ratio[slot]
            chosen = rate.slot_bin[slot]
            within_us = np.int64(min(height, 1.0) * bins.length_us[chosen])
            times_us[np.uint64(done)] = bins.start_us[chosen] + within_us
            done += within_us < bins.length_us[chosen]


@kernel(_nrt=False, forceinline=True)
def _filter_rate(
    band: np.ndarray,
    bins: Bins,
    taps: np.ndarray,
    filter_bounds: np.ndarray,
    row: int,
    column: int,
    rate: _Rate,
) -> tuple[int, float]:
    """Eq. 3, with the first filter that finds an event. Returns how many bins are occupied, and their sum."""
    occupied, whole = 0, 0.0
    for attempt in range(len(filter_bounds) - 1):
        for tap in range(filter_bounds[attempt], filter_bounds[attempt + 1]):
            y, x = (row + np.int64(taps[tap, 0])) % BAND_ROWS, column + np.int64(taps[tap, 1]) + REACH
            pixel = band[np.uint64(y), np.uint64(x)]
            if pixel >= 0:
                for event in range(bins.first_event[pixel], bins.first_event[pixel + 1]):
                    chosen = np.uint32(bins.of_event[np.uint64(event)])
                    rate.occupied[np.uint64(occupied)] = chosen
                    occupied += rate.in_bin[chosen] == 0
                    rate.in_bin[chosen] += taps[tap, 2]
                    whole += taps[tap, 2]
        if occupied:
            break
    return occupied, whole


@kernel(_nrt=False, forceinline=True)
def _bound_rate(rate: _Rate, occupied: int, whole: float) -> int:
    """Round the rate up to multiples of its mean over the occupied bins, and clear it for the next pixel.

    The bound is zero in empty bins and at most twice the rate in area, so at least half is accepted.
    """
    slots = 0
    for i in range(occupied):
        chosen = rate.occupied[i]
        level = rate.in_bin[chosen] / whole * occupied
        rate.in_bin[chosen] = 0.0
        stacked = np.ceil(level)
        for _ in range(np.int64(stacked)):
            rate.slot_bin[np.uint64(slots)], rate.slot_ratio[np.uint64(slots)] = chosen, stacked / level
            slots += 1
    return slots
