"""The Event Sampling Algorithm of section 2.2.3: a given number of times from a rate, by thinning."""

from typing import NamedTuple

import numpy as np

from evsr.runtime.jit import kernel
from evsr.spatial.li2019.counting import TimeBins
from evsr.spatial.li2019.rate_function import AT_ONCE, Rate, RateFilter, filter_rate
from evsr.spatial.li2019.sparse_maps import SparseMaps, slide_band

_DRAWN_AT_ONCE = 256


class _Bound(NamedTuple):
    """The paper's λ*: a bound on one pixel's rate, made of slots of equal area."""

    slot_bin: np.ndarray
    slot_ratio: np.ndarray
    """The bound over the rate, in the slot's bin."""


class _Input(NamedTuple):
    """What rate functions are made from."""

    maps: SparseMaps
    band: np.ndarray
    bins: TimeBins
    rate_filter: RateFilter


def sample_times(
    maps: SparseMaps, bins: TimeBins, rate_filter: RateFilter, parents: SparseMaps, rng: np.random.Generator
) -> np.ndarray:
    """Draw `parents.events[i]` independent times from the rate of each old pixel in `parents`."""
    slots = 2 * len(bins.start_us) + 1 + AT_ONCE
    rate, bound = Rate.zero(bins), _Bound(np.empty(slots, np.uint32), np.empty(slots))
    times_us = np.empty(int(parents.events.sum()), np.int64)
    _sample(_Input(maps, maps.new_band(), bins, rate_filter), parents, rate, bound, rng, times_us)
    return times_us


@kernel
def _sample(
    given: _Input,
    parents: SparseMaps,
    rate: Rate,
    bound: _Bound,
    rng: np.random.Generator,
    times_us: np.ndarray,
) -> None:
    maps, band, bins, rate_filter = given
    first = last = done = np.int64(0)
    uniform, drawn = np.empty(_DRAWN_AT_ONCE), _DRAWN_AT_ONCE
    for parent in range(len(parents.row)):
        row, column = np.int64(parents.row[parent]), np.int64(parents.column[parent])
        if parent == 0 or row != parents.row[parent - 1]:
            first, last = slide_band(maps, band, row, first, last)
        occupied, whole = filter_rate(band, bins, rate_filter, row, column, rate)
        slots = _bound_rate(rate, occupied, whole, bound)
        wanted = done + np.int64(parents.events[parent])
        while done < wanted:
            if drawn == _DRAWN_AT_ONCE:
                for i in range(_DRAWN_AT_ONCE):
                    uniform[i] = rng.random()
                drawn = 0
            # One uniform number gives a slot and a height in it, which if accepted is uniform again.
            candidate, drawn = uniform[np.uint64(drawn)] * slots, drawn + 1
            slot = np.uint32(candidate)
            height = (candidate - slot) * bound.slot_ratio[slot]
            chosen = bound.slot_bin[slot]
            within_us = np.int64(min(height, 1.0) * bins.length_us[chosen])
            times_us[np.uint64(done)] = bins.start_us[chosen] + within_us
            done += within_us < bins.length_us[chosen]


@kernel(_nrt=False, forceinline=True)
def _bound_rate(rate: Rate, occupied: int, whole: float, bound: _Bound) -> int:
    """Round the rate up to multiples of its mean over the occupied bins, and clear it for the next pixel.

    The bound is zero in empty bins and at most twice the rate in area, so at least half is accepted.
    """
    slots = 0
    for i in range(occupied):
        chosen = rate.occupied[i]
        level = rate.in_bin[chosen] / whole * occupied
        rate.in_bin[chosen] = 0.0
        stacked = np.ceil(level)
        start, slots = slots, slots + int(stacked)
        while True:
            for slot in range(AT_ONCE):
                at = np.uint64(start + slot)
                bound.slot_bin[at], bound.slot_ratio[at] = chosen, stacked / level
            start += AT_ONCE
            if start >= slots:
                break
    return slots
