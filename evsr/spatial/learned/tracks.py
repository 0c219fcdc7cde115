"""Events regrouped into tracks, one for each pixel and polarity, and what each event sees of its neighbours.

An event is described by how near in time the last and next few events of the pixels around it are. Times are
divided by a local tempo, and the patch is turned so that the motion lies in one octant, so that a network
need not learn each speed and direction apart.
"""

from dataclasses import dataclass

import numpy as np

from evsr.events import Events
from evsr.runtime.jit import kernel
from evsr.runtime.simd import WINDOW, copy_window

TURNS = 8
UNIT = 1024
"""Features and activations are int16 multiples of one over this."""
FEATURE_FLOOR = -400
"""The feature of an event that is infinitely far away; that of a simultaneous one is 2040 more."""

_RADIUS = 3
# By squared distance: how many events each way are seen in the track of the same polarity, and of the other.
_DEPTHS = {0: (8, 3), 1: (6, 2), 2: (4, 2), 4: (3, 1), 5: (2, 1), 8: (1, 0), 9: (2, 0), 10: (1, 0)}
# Each row is dx, dy, whether the polarity is the other, a first rank from now, and a count of events.
_VIEW = np.array(
    [
        (dx, dy, other, first, min(WINDOW, depth - first))
        for dy in range(-_RADIUS, _RADIUS + 1)
        for dx in range(-_RADIUS, _RADIUS + 1)
        for other, depth in enumerate(_DEPTHS.get(dx * dx + dy * dy, ()))
        for first in range(-depth, depth, WINDOW)
    ]
)
FEATURES = int(_VIEW[:, 4].sum()) + 2

_MIDDLE_TEMPO_US = 5000.0
_TEMPO_RANGE = 512.0  # Either way from the middle.
_BISECTIONS = 7
_NEAR = 36  # Two events each way in 3x3 pixels set the tempo and the turn.
# At the tempo, their nearness adds up to this if their gaps are stretched so much. The sum is low enough for
# an edge that fires each pixel once.
_NEARNESS, _STRETCH = 4.5, np.float32(5)


def turned(dx: np.ndarray, dy: np.ndarray, turn: int) -> tuple[np.ndarray, np.ndarray]:
    """Where on the sensor the offsets of a patch lie, under one of the square's symmetries."""
    dx, dy = (dy, dx) if turn & 4 else (dx, dy)
    return -dx if turn & 1 else dx, -dy if turn & 2 else dy


def _pull() -> np.ndarray:
    """A neighbour that is about to fire lies ahead of the motion, and one that just fired lies behind."""
    pixel, rank = np.divmod(np.arange(_NEAR), 4)
    offsets = np.array([pixel % 3 - 1, pixel // 3 - 1])
    return (offsets * np.sign(rank - 1.5) / np.maximum(1, (offsets**2).sum(axis=0))).astype(np.float32)


_PULL = _pull()
_MOVES = np.array([turned(_VIEW[:, 0], _VIEW[:, 1], turn) for turn in range(TURNS)])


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
    """The OFF track of each pixel, with a border; the ON track follows. Silent pixels share track 0."""

    @classmethod
    def of(cls, events: Events, width: int, height: int) -> Tracks:
        pixels = np.zeros((height + 2 * _RADIUS, width + 2 * _RADIUS), np.uint32)
        starts = np.zeros(2 * min(len(events), width * height) + 3, np.uint32)
        numbers, places = np.empty((2, len(events)), np.uint32)
        times = np.zeros(len(events) + 2 * WINDOW)  # Windows may be read past both ends.
        count = _regroup(*events.columns, pixels, starts, numbers, places, times)
        return cls(events, starts[: count + 1], times, numbers, places, pixels)

    def numbers_of(self, x: np.ndarray, y: np.ndarray, p: np.ndarray) -> np.ndarray:
        """The tracks of any pixels; those of pixels that never fire are empty."""
        rows, columns = self.pixels.shape
        return self.pixels[np.minimum(y + _RADIUS, rows - 1), np.minimum(x + _RADIUS, columns - 1)] + p

    def advance(self, cursors: np.ndarray, first: int, last: int) -> None:
        """Move `cursors`, which point at each track's next event, past events `first` to `last`."""
        _advance(self.numbers[first:last], cursors)

    def describe(
        self, cursors: np.ndarray, first: int, dither: np.ndarray, features: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Fill rows of `features` for the events from `first` on, and move `cursors` past those events.

        `dither` has two small numbers for each, which choose among equally good turns. Returns their turns,
        and their tempos in microseconds.
        """
        events = self.events[first : first + len(dither)]
        row = self.pixels.shape[1]
        cells = (events.y + np.int64(_RADIUS)) * row + events.x + _RADIUS
        tracks = (cells, events.p, self.pixels.ravel(), self.starts, self.times, cursors)
        gaps_us = np.empty((_NEAR, len(events)), np.float32)
        _near_gaps(*tracks, row, gaps_us)
        turns, tempos_us = _orient(gaps_us, dither)
        _describe(*tracks, _MOVES[:, 0] + row * _MOVES[:, 1], turns, tempos_us, features)
        return turns, tempos_us


@kernel
def _regroup(
    t: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    p: np.ndarray,
    pixels: np.ndarray,
    starts: np.ndarray,
    numbers: np.ndarray,
    places: np.ndarray,
    times: np.ndarray,
) -> int:
    for i in range(len(t)):
        pixels[y[i] + _RADIUS, x[i] + _RADIUS] = 1
    count = 2
    for row in range(pixels.shape[0]):  # Numbering by rows keeps neighbours together in the cache.
        for column in range(pixels.shape[1]):
            if pixels[row, column]:
                pixels[row, column] = count
                count += 2
    for i in range(len(t)):
        numbers[i] = pixels[y[i] + _RADIUS, x[i] + _RADIUS] + p[i]
        places[i] = starts[numbers[i]]
        starts[numbers[i]] += 1
    start = WINDOW
    for track in range(count + 1):
        starts[track], start = start, start + starts[track]
    for i in range(len(t)):
        places[i] += starts[numbers[i]]
        times[places[i]] = t[i] - t[0]
    return count


@kernel
def _advance(numbers: np.ndarray, cursors: np.ndarray) -> None:
    for track in numbers:
        cursors[track] += 1


@kernel
def _near_gaps(
    cells: np.ndarray,
    p: np.ndarray,
    pixels: np.ndarray,
    starts: np.ndarray,
    times: np.ndarray,
    cursors: np.ndarray,
    row: int,
    gaps_us: np.ndarray,
) -> None:
    """Leaves `cursors` as they were."""
    near = np.empty(_NEAR + WINDOW)
    for i in range(len(cells)):
        for k in range(9):
            track = pixels[np.uint64(cells[i] + (k // 3 - 1) * row + k % 3 - 1)] + p[i]
            copy_window(times, cursors[track] - 2, starts[track], starts[np.uint64(track + 1)], near, 4 * k)
        own = pixels[np.uint64(cells[i])] + p[i]
        now = times[cursors[own]]
        for k in range(_NEAR):
            gaps_us[k, i] = abs(near[k] - now)
        cursors[own] += 1
    for i in range(len(cells)):
        cursors[pixels[np.uint64(cells[i])] + p[i]] -= 1


@kernel(fastmath=True)
def _orient(gaps_us: np.ndarray, dither: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The tempo, about the time in which the scene moves by a pixel, is found by bisecting its logarithm."""
    count = len(dither)
    turns, tempos_us = np.empty(count, np.uint8), np.empty(count, np.float32)
    total, right, down = np.empty(count, np.float32), np.empty(count, np.float32), np.empty(count, np.float32)
    for i in range(count):
        tempos_us[i], total[i], right[i], down[i] = _MIDDLE_TEMPO_US, 0, dither[i, 0], dither[i, 1]
    for step in range(_BISECTIONS):
        factor = np.float32(_TEMPO_RANGE ** (0.5 ** (step + 1)))
        for k in range(_NEAR):
            for i in range(count):
                total[i] += tempos_us[i] / (tempos_us[i] + _STRETCH * gaps_us[k, i])
        for i in range(count):
            tempos_us[i] *= factor if total[i] < _NEARNESS else np.float32(1) / factor
            total[i] = 0
    for k in range(_NEAR):
        pull_right, pull_down = _PULL[0, k], _PULL[1, k]
        for i in range(count):
            nearness = tempos_us[i] / (tempos_us[i] + gaps_us[k, i])
            right[i] += pull_right * nearness
            down[i] += pull_down * nearness
    for i in range(count):
        turns[i] = (right[i] < 0) + 2 * (down[i] < 0) + 4 * (abs(down[i]) > abs(right[i]))
    return turns, tempos_us


@kernel(fastmath=True)
def _describe(
    cells: np.ndarray,
    p: np.ndarray,
    pixels: np.ndarray,
    starts: np.ndarray,
    times: np.ndarray,
    cursors: np.ndarray,
    moves: np.ndarray,
    turns: np.ndarray,
    tempos_us: np.ndarray,
    features: np.ndarray,
) -> None:
    seen = np.zeros(FEATURES + WINDOW)
    for i in range(len(cells)):
        cell, polarity, turn, tempo = cells[i], p[i], turns[i], tempos_us[i]
        at = 0
        for k in range(len(_VIEW)):
            track = pixels[np.uint64(cell + moves[turn, k])] + np.uint8(polarity ^ _VIEW[k, 2])
            first = cursors[track] + _VIEW[k, 3]
            copy_window(times, first, starts[track], starts[np.uint64(track + 1)], seen, at)
            at += _VIEW[k, 4]
        own = pixels[np.uint64(cell)] + polarity
        now = times[cursors[own]]
        for k in range(features.shape[1]):
            nearness = np.float32(2040) * tempo / (tempo + np.float32(abs(seen[k] - now)))
            features[i, k] = np.int32(nearness) + FEATURE_FLOOR
        features[i, FEATURES - 2] = FEATURE_FLOOR + 800 * polarity
        features[i, FEATURES - 1] = 0
        cursors[own] += 1
