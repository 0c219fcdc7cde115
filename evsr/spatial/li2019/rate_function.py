"""Eqs. 3 and 4: a new pixel's rate is that of the old pixels around it, filtered bin by bin with W."""

from typing import NamedTuple

import numpy as np

from evsr.runtime.jit import kernel
from evsr.spatial.li2019.counting import TimeBins
from evsr.spatial.li2019.sparse_maps import BAND_ROWS, REACH

AT_ONCE = 4
"""Short runs of unpredictable length are written this many at a time, and the excess is then overwritten."""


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
    event_bin: np.ndarray
    event_weight: np.ndarray
    """Room to list the events that the filter covers."""

    @classmethod
    def zero(cls, bins: TimeBins) -> Rate:
        count, events = len(bins.start_us), len(bins.of_event) + AT_ONCE
        return cls(
            np.zeros(count), np.empty(count + 1, np.uint32), np.empty(events, np.uint32), np.empty(events)
        )


@kernel(_nrt=False, forceinline=True)
def filter_rate(
    band: np.ndarray, bins: TimeBins, rate_filter: RateFilter, row: int, column: int, rate: Rate
) -> tuple[int, float]:
    """Fill a zero `rate` for one old pixel. Returns how many bins are occupied, and their sum."""
    taps, filter_bounds = rate_filter
    listed, last_event = 0, len(bins.of_event) - 1
    for attempt in range(len(filter_bounds) - 1):
        for tap in range(np.uint64(filter_bounds[attempt]), np.uint64(filter_bounds[attempt + 1])):
            y, x = (row + np.int64(taps[tap, 0])) % BAND_ROWS, column + np.int64(taps[tap, 1]) + REACH
            pixel = band[np.uint64(y), np.uint64(x)]
            # An empty pixel is -1, which gives an empty range.
            event, stop = bins.first_event[np.uint64(max(pixel, 0))], bins.first_event[np.uint64(pixel + 1)]
            start, listed = listed, listed + stop - event
            while True:
                for i in range(AT_ONCE):
                    at, source = np.uint64(start + i), np.uint64(min(event + i, last_event))
                    rate.event_bin[at], rate.event_weight[at] = bins.of_event[source], taps[tap, 2]
                start, event = start + AT_ONCE, event + AT_ONCE
                if start >= listed:
                    break
        if listed:
            break
    occupied, whole = 0, 0.0
    for i in range(listed):
        chosen = rate.event_bin[i]
        rate.occupied[np.uint64(occupied)] = chosen
        occupied += rate.in_bin[chosen] == 0
        rate.in_bin[chosen] += rate.event_weight[i]
        whole += rate.event_weight[i]
    return occupied, whole
