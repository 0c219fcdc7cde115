"""Both stages of Li, Li and Shi (2019) on a few consecutive windows, kept apart but done in one go."""

import numpy as np

from evsr.events import Events
from evsr.runtime.jit import kernel
from evsr.spatial.li2019.enlarge import enlarge
from evsr.spatial.li2019.radix import sort_pairs
from evsr.spatial.li2019.sampling import Bins, sample_times
from evsr.spatial.li2019.sparse_maps import SparseMaps
from evsr.spatial.li2019.two_stage import Job, TwoStage


def redraw(job: Job, method: TwoStage, width: int, height: int) -> Events:
    """The new events of a job's windows, in time order."""
    rng = np.random.default_rng([job.seed, job.windows[0].index])
    maps, bins = _count(job, method.bin_us, width, height)
    parents, blocks = enlarge(maps, _polarity_totals(job, maps, rng), method.maps, rng)
    times_us = sample_times(maps, bins, method.kernel, parents, rng)
    addresses = np.empty(len(times_us) + 1, np.int32)
    _list_addresses(parents, blocks, addresses)
    del blocks
    start_us, stop_us = job.windows[0].start_us, job.windows[-1].stop_us
    times_us, addresses = sort_pairs(times_us, addresses[:-1], stop_us - start_us)
    events = Events(times_us, *(np.empty(len(times_us), dtype) for dtype in (np.uint16, np.uint16, np.uint8)))
    _unpack(addresses, start_us, *events.columns)
    return events


def _count(job: Job, bin_us: int, width: int, height: int) -> tuple[SparseMaps, Bins]:
    """Two count maps per window, OFF first, and the events' bins, timed from the first window's start."""
    events = Events.join(window.events for window in job.windows)
    spans = np.array([(each.start_us, each.stop_us, len(each.events)) for each in job.windows])
    keys, start_us, length_us = np.empty((3, len(events)), np.int64)
    of_event = np.empty(len(events), np.int32)
    _locate(*events.columns, spans, job.origin_us, bin_us, width, height, keys, of_event, start_us, length_us)
    count = of_event[-1] + 1
    keys, of_event = sort_pairs(keys, of_event, 2 * len(spans) * width * height)
    first_event = np.flatnonzero(np.r_[True, keys[1:] != keys[:-1], True])
    maps = SparseMaps.at(keys[first_event[:-1]], np.diff(first_event), width, height)
    return maps, Bins(start_us[:count], length_us[:count], of_event, first_event)


def _polarity_totals(job: Job, maps: SparseMaps, rng: np.random.Generator) -> np.ndarray:
    """Split each window's total between OFF and ON as its input is split, rounding without bias."""
    before = np.r_[0, np.cumsum(maps.events)][maps.bounds(2 * len(job.windows))].astype(np.int64)
    off, on = np.diff(before).reshape(-1, 2).T
    totals = np.array(job.totals)
    new_off = (totals * off + rng.integers(off + on)) // (off + on)
    return np.c_[new_off, totals - new_off].ravel()


@kernel
def _locate(
    t: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    p: np.ndarray,
    spans: np.ndarray,
    origin_us: int,
    bin_us: int,
    width: int,
    height: int,
    keys: np.ndarray,
    of_event: np.ndarray,
    start_us: np.ndarray,
    length_us: np.ndarray,
) -> None:
    """Give each event its place in the maps and its bin. Bins lie on one grid, cut at the windows' ends."""
    first = count = 0
    for window in range(len(spans)):
        bin_stop_us = spans[window, 0]
        for i in range(first, first + spans[window, 2]):
            if t[i] >= bin_stop_us:
                grid_us = t[i] - (t[i] - origin_us) % bin_us
                bin_start_us, bin_stop_us = (
                    max(grid_us, spans[window, 0]),
                    min(grid_us + bin_us, spans[window, 1]),
                )
                start_us[count], length_us[count] = bin_start_us - spans[0, 0], bin_stop_us - bin_start_us
                count += 1
            keys[i], of_event[i] = ((2 * window + p[i]) * height + y[i]) * width + x[i], count - 1
        first += spans[window, 2]


@kernel
def _list_addresses(parents: SparseMaps, blocks: np.ndarray, addresses: np.ndarray) -> None:
    """Pack each new pixel's p, y and x, once per event. `addresses` has one spare element at its end."""
    scale = blocks.shape[1]
    done = np.uint64(0)
    for parent in range(len(blocks)):
        plane, y = divmod(parents.row[parent], parents.stride)
        corner = (plane & 1) << 30 | y * scale << 15 | parents.column[parent] * scale
        for down in range(scale):
            for across in range(scale):
                address, stop = corner + (down << 15) + across, done + np.uint64(blocks[parent, down, across])
                addresses[done] = address  # Unconditional, since a count of 0 or 1 is unpredictable.
                for i in range(done + np.uint64(1), stop):
                    addresses[i] = address
                done = stop


@kernel
def _unpack(
    addresses: np.ndarray, start_us: int, t: np.ndarray, x: np.ndarray, y: np.ndarray, p: np.ndarray
) -> None:
    for i in range(len(addresses)):
        t[i] += start_us
        x[i], y[i], p[i] = addresses[i] & 0x7FFF, addresses[i] >> 15 & 0x7FFF, addresses[i] >> 30
