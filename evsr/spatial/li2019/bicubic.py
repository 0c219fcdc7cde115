"""Bicubic interpolation of count maps (Keys, 1981), with pixel centres aligned and the border repeated."""

from functools import cache

import numpy as np

from evsr.runtime.jit import kernel
from evsr.spatial.li2019.sparse_maps import REACH, SparseMaps, rows_near

_TAPS = 2 * REACH + 1


def block_sums(maps: SparseMaps, scale: int) -> SparseMaps:
    """Every pixel that interpolation reaches, with the sum of its new pixels' clipped values."""
    places = maps.surroundings(REACH)
    _interpolate(maps, places, _taps(scale), _line(maps, scale), places.events, 0)
    return places


def block_values(maps: SparseMaps, places: SparseMaps, scale: int) -> np.ndarray:
    """The clipped values of the new pixels inside each of `places`, flattened."""
    values = np.zeros(len(places.row) * scale * scale)
    _interpolate(maps, places, _taps(scale), _line(maps, scale), values, 1)
    return values


@cache
def _taps(scale: int) -> np.ndarray:
    """For each new pixel along one side of a block, the weights of the five nearest old pixels."""
    centres = (np.arange(scale) + 0.5) / scale - 0.5
    d = np.abs(centres[:, None] - np.arange(-REACH, REACH + 1))
    return np.where(d <= 1, (1.5 * d - 2.5) * d * d + 1, -0.5 * (d - 1) * (np.minimum(d, 2) - 2) ** 2)


def _line(maps: SparseMaps, scale: int) -> np.ndarray:
    return np.zeros((scale, maps.width + 2 * REACH))


@kernel(_nrt=False)
def _interpolate(
    maps: SparseMaps, places: SparseMaps, taps: np.ndarray, line: np.ndarray, out: np.ndarray, apart: int
) -> None:
    """Add each new pixel to its own element of `out` if `apart` is 1, or to its block's if it is 0."""
    scale = len(taps)
    first = last = stop = np.int64(0)
    while stop < len(places.row):
        start, row = stop, np.int64(places.row[stop])
        while stop < len(places.row) and places.row[stop] == row:
            stop += 1
        first, last = rows_near(maps.row, row, REACH, first, last)
        _interpolate_down(maps, first, row, taps, line)
        for down in range(scale):
            for across in range(scale):
                a, b, c, d, e = (
                    taps[across, 0],
                    taps[across, 1],
                    taps[across, 2],
                    taps[across, 3],
                    taps[across, 4],
                )
                at = np.uint64((start * scale + down) * scale + across if apart else start)
                values = line[down]
                for place in range(np.uint64(start), np.uint64(stop)):
                    x = np.uint32(places.column[place])
                    value = a * values[x] + b * values[x + 1] + c * values[x + 2]
                    out[at] += max(0.0, value + (d * values[x + 3] + e * values[x + 4]))
                    at += np.uint64(scale * scale if apart else 1)
            for pixel in range(first, last):
                line[down, maps.column[pixel] + REACH] = 0.0


@kernel(_nrt=False)
def _interpolate_down(maps: SparseMaps, first: int, row: int, taps: np.ndarray, line: np.ndarray) -> None:
    """Fill `line` with the new rows inside `row`, at the old columns. No pixel before `first` is near."""
    top = row - row % maps.stride
    start = stop = first
    for tap in range(_TAPS):
        source = min(max(row + tap - REACH, top), top + maps.height - 1)
        start, stop = rows_near(maps.row, source, np.int64(0), start, stop)
        for down in range(len(taps)):
            for pixel in range(start, stop):
                line[down, maps.column[pixel] + REACH] += taps[down, tap] * maps.events[pixel]
    for down in range(len(taps)):
        for outside in range(REACH):
            line[down, outside] = line[down, REACH]
            line[down, maps.width + REACH + outside] = line[down, maps.width + REACH - 1]
