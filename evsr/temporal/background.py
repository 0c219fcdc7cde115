"""What is not scene: hot pixels, and events with no more support from their neighbours than noise has."""

import numpy as np

from evsr.events import Events
from evsr.runtime.jit import kernel

# Larger sensors are folded onto a map of this side, so that cost does not grow with area.
_MAP_SIDE = 2048
# Recent means within this many events per pixel of the sensor; 8% of pure noise then has support.
_RECENT_PER_PIXEL = 0.02
_CELL_PX, _MOMENTS = 16, 4


def supported_events(events: Events, hot: np.ndarray, width: int, height: int) -> tuple[np.ndarray, float]:
    """Which events have support, and the share of pure noise that would.

    An event has support if a neighbouring pixel recently fired with the same polarity.
    """
    columns, rows = min(width, _MAP_SIDE), min(height, _MAP_SIDE)
    cell, stride, cells = _cells(events, width, height)
    recent = max(1, min(int(_RECENT_PER_PIXEL * columns * rows), len(events) // 2))
    supported = _supported(cell, events.p, hot, stride, recent, np.zeros((2, cells), np.int32))
    cool = max(1, len(events) - int(hot.sum()))
    on = np.count_nonzero(events.p.view(bool) & ~hot) / cool
    neighbours = ((3 * columns - 2) * (3 * rows - 2)) / (columns * rows) - 1
    return supported, float(-np.expm1(-neighbours * recent * (on**2 + (1 - on) ** 2) / (columns * rows)))


def _cells(events: Events, width: int, height: int) -> tuple[np.ndarray, int, int]:
    """Each event's place in a flattened map with a border, that map's row length, and its size."""
    stride = min(width, _MAP_SIDE) + 2
    cell = (events.y % _MAP_SIDE + 1).astype(np.int32) * stride + events.x % _MAP_SIDE + 1
    return cell, stride, (min(height, _MAP_SIDE) + 2) * stride


@kernel
def _supported(
    cell: np.ndarray, p: np.ndarray, hot: np.ndarray, stride: int, recent: int, expiry: np.ndarray
) -> np.ndarray:
    supported = np.zeros(len(cell), np.bool_)
    clock = 0
    for i, at in enumerate(cell):
        if not hot[i]:
            side = p[i]
            latest = max(expiry[side, at - 1], expiry[side, at + 1])
            for row in (at - stride, at + stride):
                latest = max(latest, expiry[side, row - 1], expiry[side, row], expiry[side, row + 1])
            supported[i] = latest > clock
            clock += 1
            expiry[side, at] = clock + recent
    return supported


def noise_density(events: Events) -> float:
    """A window's background, in events per pixel and polarity, from its quieter places and times.

    Noise is steady and everywhere, unlike a scene or flicker. Everywhere means the events' bounding box,
    as a sensor may be read only in part, but a small box is an object.
    """
    x, y = events.x - events.x.min(), events.y - events.y.min()
    columns, rows = (int(x.max()) + 1) // _CELL_PX, (int(y.max()) + 1) // _CELL_PX
    bins = 2 * _MOMENTS * columns * rows
    if min(columns, rows) < 3 or bins > len(events):
        return 0.0
    counts = _binned(events.t, x, y, events.p, columns, rows)
    quiet = float(np.partition(counts, bins // 5)[bins // 5])
    # A Poisson count's lowest fifth ends 0.84 standard deviations below its mean.
    return (quiet + 0.84 * quiet**0.5) * _MOMENTS / _CELL_PX**2


@kernel
def _binned(
    t: np.ndarray, x: np.ndarray, y: np.ndarray, p: np.ndarray, columns: int, rows: int
) -> np.ndarray:
    counts = np.zeros(2 * _MOMENTS * columns * rows, np.int32)
    per_us = _MOMENTS / (t[-1] - t[0] + 1)
    for i in range(len(t)):
        column, row = x[i] // _CELL_PX, y[i] // _CELL_PX
        if column < columns and row < rows:
            counts[((row * columns + column) * 2 + p[i]) * _MOMENTS + int((t[i] - t[0]) * per_us)] += 1
    return counts
