"""The algorithm of section 2.2.4: each window and polarity alone, merged in time order."""

from collections.abc import Iterator

import numpy as np

from evsr.events import Events, Stream
from evsr.runtime.jit import kernel
from evsr.runtime.threads import ordered_map
from evsr.spatial.li2019.counting import count
from evsr.spatial.li2019.enlarge import enlarge
from evsr.spatial.li2019.parameters import Parameters
from evsr.spatial.li2019.rate_function import AT_ONCE, RateFilter
from evsr.spatial.li2019.sorting import sort_pairs
from evsr.spatial.li2019.sparse_maps import SparseMaps
from evsr.spatial.li2019.thinning import sample_times
from evsr.spatial.li2019.windowing import WindowGroup, window_groups


def super_resolve(stream: Stream, parameters: Parameters, gain: float, seed: int) -> Iterator[Events]:
    rate_filter = RateFilter.of(parameters.kernel)

    def new_events(group: WindowGroup) -> Events:
        rng = np.random.default_rng([seed, group.windows[0].index])
        maps, bins = count(group, parameters.bin_us, stream.width, stream.height)
        parents, blocks = enlarge(maps, _polarity_totals(group, maps, rng), parameters.maps, rng)
        times_us = sample_times(maps, bins, rate_filter, parents, rng)
        addresses = np.empty(len(times_us) + AT_ONCE, np.int32)
        _list_addresses(parents, blocks, addresses)
        del blocks
        return _in_time_order(
            times_us, addresses[:-AT_ONCE], group.windows[0].start_us, group.windows[-1].stop_us
        )

    return ordered_map(new_events, window_groups(stream, parameters, gain))


def _polarity_totals(group: WindowGroup, maps: SparseMaps, rng: np.random.Generator) -> np.ndarray:
    """Split each window's total between OFF and ON as its input is split, rounding without bias."""
    before = np.r_[0, np.cumsum(maps.events)][maps.bounds(2 * len(group.windows))].astype(np.int64)
    off, on = np.diff(before).reshape(-1, 2).T
    totals = np.array(group.totals)
    new_off = (totals * off + rng.integers(off + on)) // (off + on)
    return np.c_[new_off, totals - new_off].ravel()


def _in_time_order(times_us: np.ndarray, addresses: np.ndarray, start_us: int, stop_us: int) -> Events:
    """Times count from `start_us`."""
    times_us, addresses = sort_pairs(times_us, addresses, stop_us - start_us)
    events = Events(times_us, *(np.empty(len(times_us), dtype) for dtype in (np.uint16, np.uint16, np.uint8)))
    _unpack(addresses, start_us, *events.columns)
    return events


@kernel
def _list_addresses(parents: SparseMaps, blocks: np.ndarray, addresses: np.ndarray) -> None:
    """Pack each new pixel's p, y and x, once per event. `addresses` has `AT_ONCE` spare elements."""
    scale = blocks.shape[1]
    done = np.uint64(0)
    for parent in range(len(blocks)):
        plane, y = divmod(parents.row[parent], parents.stride)
        corner = (plane & 1) << 30 | y * scale << 15 | parents.column[parent] * scale
        for down in range(scale):
            for across in range(scale):
                address, stop = corner + (down << 15) + across, done + np.uint64(blocks[parent, down, across])
                while True:
                    for i in range(AT_ONCE):
                        addresses[done + np.uint64(i)] = address
                    done += np.uint64(AT_ONCE)
                    if done >= stop:
                        break
                done = stop


@kernel
def _unpack(
    addresses: np.ndarray, start_us: int, t: np.ndarray, x: np.ndarray, y: np.ndarray, p: np.ndarray
) -> None:
    for i in range(len(addresses)):
        t[i] += start_us
        x[i], y[i], p[i] = addresses[i] & 0x7FFF, addresses[i] >> 15 & 0x7FFF, addresses[i] >> 30
