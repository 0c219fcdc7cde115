"""Stage 1, step 1: the input's count maps, and the time bins of its events."""

from typing import NamedTuple

import numpy as np

from evsr.events import Events
from evsr.runtime.jit import kernel
from evsr.spatial.li2019.sorting import sort_pairs
from evsr.spatial.li2019.sparse_maps import SparseMaps
from evsr.spatial.li2019.windowing import WindowGroup


class TimeBins(NamedTuple):
    """The time bins that hold any event, and which of them each event is in."""

    start_us: np.ndarray
    length_us: np.ndarray
    of_event: np.ndarray
    """Pixel by pixel: pixel i has the events `first_event[i]:first_event[i + 1]`."""
    first_event: np.ndarray


class _Grid(NamedTuple):
    """How time and space are divided."""

    windows: np.ndarray
    """A row for each: start, stop and number of events."""
    origin_us: int
    bin_us: int
    width: int
    height: int


def count(group: WindowGroup, bin_us: int, width: int, height: int) -> tuple[SparseMaps, TimeBins]:
    """Two count maps per window, OFF first, and the events' bins, timed from the first window's start."""
    events = Events.join(window.events for window in group.windows)
    windows = np.array([(each.start_us, each.stop_us, len(each.events)) for each in group.windows])
    keys, start_us, length_us = np.empty((3, len(events)), np.int64)
    of_event = np.empty(len(events), np.int32)
    grid = _Grid(windows, group.origin_us, bin_us, width, height)
    bins = _locate(events.columns, grid, keys, of_event, start_us, length_us)
    keys, of_event = sort_pairs(keys, of_event, 2 * len(windows) * width * height)
    first_event = np.flatnonzero(np.r_[True, keys[1:] != keys[:-1], True])
    maps = SparseMaps.at(keys[first_event[:-1]], np.diff(first_event), width, height)
    return maps, TimeBins(start_us[:bins], length_us[:bins], of_event, first_event)


@kernel
def _locate(
    events: tuple[np.ndarray, ...],
    grid: _Grid,
    keys: np.ndarray,
    of_event: np.ndarray,
    start_us: np.ndarray,
    length_us: np.ndarray,
) -> int:
    """Give each event its place in the maps and its bin, and count the bins. A window's ends cut them."""
    t, x, y, p = events
    windows, origin_us, bin_us, width, height = grid
    first = bins = 0
    for window in range(len(windows)):
        bin_stop_us = windows[window, 0]
        for i in range(first, first + windows[window, 2]):
            if t[i] >= bin_stop_us:
                grid_us = t[i] - (t[i] - origin_us) % bin_us
                bin_start_us = max(grid_us, windows[window, 0])
                bin_stop_us = min(grid_us + bin_us, windows[window, 1])
                start_us[bins], length_us[bins] = bin_start_us - windows[0, 0], bin_stop_us - bin_start_us
                bins += 1
            keys[i], of_event[i] = ((2 * window + p[i]) * height + y[i]) * width + x[i], bins - 1
        first += windows[window, 2]
    return bins
