"""Events regrouped into tracks, one for each pixel and polarity."""

from dataclasses import dataclass

import numpy as np

from evsr.events import Events
from evsr.runtime.jit import kernel
from evsr.runtime.simd import WINDOW

BORDER = 4
"""Of silent pixels around the sensor, so that every pixel has neighbours this far away."""


@dataclass(frozen=True)
class Tracks:
    """Track `k` is `times[starts[k] : starts[k + 1]]`, in microseconds from the first event."""

    events: Events
    starts: np.ndarray
    times: np.ndarray
    numbers: np.ndarray
    """Each event's track."""
    places: np.ndarray
    """Each event's index in `times`."""
    pixels: np.ndarray
    """The OFF track of each pixel, with the border; the ON track follows. Silent pixels share track 0."""
    velocities: np.ndarray | None
    """Each event's, as complex64 in px/µs, for views that follow the motion."""
    tick_us: int
    """The shortest step between timestamps, or 1 if there is none."""

    @classmethod
    def of(cls, events: Events, width: int, height: int, velocities: np.ndarray | None = None) -> Tracks:
        pixels = np.zeros((height + 2 * BORDER, width + 2 * BORDER), np.uint32)
        starts = np.zeros(2 * min(len(events), width * height) + 3, np.uint32)
        numbers, places = np.empty((2, len(events)), np.uint32)
        times = np.zeros(len(events) + 2 * WINDOW)  # Windows may be read past both ends.
        count = _regroup(events.columns, pixels, starts, numbers, places, times)
        return cls(events, starts[: count + 1], times, numbers, places, pixels, velocities, _tick(events.t))


@kernel
def _tick(t: np.ndarray) -> int:
    tick = t[-1] - t[0] if len(t) else 0
    for i in range(1, len(t)):
        tick = min(tick, t[i] - t[i - 1]) if t[i] > t[i - 1] else tick
    return max(tick, 1)


@kernel
def _regroup(
    events: tuple[np.ndarray, ...],
    pixels: np.ndarray,
    starts: np.ndarray,
    numbers: np.ndarray,
    places: np.ndarray,
    times: np.ndarray,
) -> int:
    t, x, y, p = events
    for i in range(len(t)):
        pixels[y[i] + BORDER, x[i] + BORDER] = 1
    count = 2
    for row in range(pixels.shape[0]):  # Numbering by rows keeps neighbours together in the cache.
        for column in range(pixels.shape[1]):
            if pixels[row, column]:
                pixels[row, column] = count
                count += 2
    for i in range(len(t)):
        numbers[i] = pixels[y[i] + BORDER, x[i] + BORDER] + p[i]
        places[i] = starts[numbers[i]]
        starts[numbers[i]] += 1
    start = WINDOW
    for track in range(count + 1):
        starts[track], start = start, start + starts[track]
    for i in range(len(t)):
        places[i] += starts[numbers[i]]
        times[places[i]] = t[i] - t[0]
    return count
