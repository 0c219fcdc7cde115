"""Eqs. 3 and 4: a new pixel's rate is that of the old pixels around it, filtered bin by bin with W."""

from typing import NamedTuple

import numpy as np

from evsr.runtime.jit import kernel
from evsr.spatial.li2019.counting import TimeBins
from evsr.spatial.li2019.sparse_maps import BAND_ROWS, REACH


class RateFilter(NamedTuple):
    """W, and for a pixel where that finds no event, equal weights over 3×3 and then 5×5 pixels."""

    taps: np.ndarray
    """A row for each weight above 0: its offsets down and across, and the weight."""
    bounds: np.ndarray
    """Where each filter's taps begin, and the last filter's end."""

    @classmethod
    def of(cls, weights: np.ndarray) -> RateFilter:
        filters = weights / weights.max(), np.ones((3, 3)), np.ones((2 * REACH + 1, 2 * REACH + 1))
        taps = [np.c_[np.argwhere(each) - len(each) // 2, each[each > 0]] for each in filters]
        return cls(np.vstack(taps), np.cumsum([0, *map(len, taps)]))


class Rate(NamedTuple):
    """One pixel's rate function, up to a factor."""

    in_bin: np.ndarray
    occupied: np.ndarray
    """Its first elements list the bins where the rate is above 0."""

    @classmethod
    def zero(cls, bins: int) -> Rate:
        return cls(np.zeros(bins), np.empty(bins + 1, np.uint32))


@kernel(_nrt=False, forceinline=True)
def filter_rate(
    band: np.ndarray, bins: TimeBins, rate_filter: RateFilter, row: int, column: int, rate: Rate
) -> tuple[int, float]:
    """Fill a zero `rate` for one old pixel. Returns how many bins are occupied, and their sum."""
    taps, filter_bounds = rate_filter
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
