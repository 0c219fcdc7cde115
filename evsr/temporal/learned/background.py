"""The level of background noise."""

import numpy as np

from evsr.events import Events
from evsr.runtime.jit import kernel

_CELL_PX, _MOMENTS = 16, 4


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
