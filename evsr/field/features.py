"""What each event sees of its neighbours.

An event is described by how near in time the last and next few events of the pixels around it are. Times are
divided by a local tempo, and the patch is turned so that the motion lies in one octant, so that a network
need not learn each speed and direction apart.
"""

from typing import NamedTuple

import numpy as np

from evsr.field.tracks import BORDER, Tracks
from evsr.runtime.jit import kernel
from evsr.runtime.simd import WINDOW, copy_window, fill_window, least_gap

TURNS = 8
UNIT = 1024
"""Features and activations are int16 multiples of one over this."""
_FEATURE_FLOOR = -400
"""The feature of an event that is infinitely far away; that of a simultaneous one is 2040 more."""

MAX_SPAN_US = 1 << 30
"""Of the events that one `Describer` describes, so that their times fit 32 bits."""

_PATH_PX = np.array([sign * px for px in (2, 3, 4, 5, 6, 8, 10, 12) for sign in (-1, 1)], np.float32)
_PATH_FEATURES = len(_PATH_PX) + 4
_MIDDLE_TEMPO_US = 5000.0
_TEMPO_RANGE = 512.0  # Either way from the middle.
_BISECTIONS = 7
_MOST_TEMPO_PX = 3.0  # At a known velocity.
_GROUP = 32  # Events whose rows are turned into columns together.
_STRETCH = np.float32(5)
_NO_VELOCITIES = np.empty(0, np.complex64)


def turned(dx: np.ndarray, dy: np.ndarray, turn: int) -> tuple[np.ndarray, np.ndarray]:
    """Where on the sensor the offsets of a patch lie, under one of the square's symmetries."""
    dx, dy = (dy, dx) if turn & 4 else (dx, dy)
    return -dx if turn & 1 else dx, -dy if turn & 2 else dy


AXES = np.array([turned(np.array([1, 0]), np.array([0, 1]), turn) for turn in range(TURNS)], np.float32)
"""The same as matrices."""


class View:
    """Which neighbours describe an event.

    `depths` says, by squared distance, how many events each way are seen in the track of the same polarity
    and of the other. `near` does the same for those, all of its own polarity, that set its tempo and turn:
    at the tempo, their stretched gaps have a total nearness of `nearness`. With `ticks`, no tempo is
    shorter than a tick of the clock, within which a whole edge may fire. A view that `follows` also holds
    the event's velocity, and how punctually the pixels on its path fire.
    """

    def __init__(
        self,
        depths: dict[int, tuple[int, ...]],
        near: dict[int, int],
        nearness: float,
        *,
        ticks: bool = False,
        follows: bool = False,
    ) -> None:
        self.windows, self.near = _windows(depths), _windows({key: (n,) for key, n in near.items()})
        self.features = int(self.windows[:, 4].sum()) + 2 + follows * _PATH_FEATURES
        self.nearness, self.ticks, self.follows = nearness, ticks, follows
        self.depth = WINDOW if max(map(max, depths.values())) > WINDOW // 2 else WINDOW // 2
        self.moves = np.array([turned(self.windows[:, 0], self.windows[:, 1], turn) for turn in range(TURNS)])
        # A neighbour that is about to fire lies ahead of the motion, and one that just fired lies behind.
        dx, dy, sign = np.array(
            [(x, y, np.sign(first + n + 0.5)) for x, y, _, first, count in self.near for n in range(count)]
        ).T
        self.pull = (np.array([dx, dy]) * sign / np.maximum(1, dx**2 + dy**2)).astype(np.float32)


def _windows(depths: dict[int, tuple[int, ...]]) -> np.ndarray:
    """Rows of dx, dy, whether the polarity is the other, a first rank from now, and a count of events."""
    return np.array(
        [
            (dx, dy, other, first, min(WINDOW, depth - first))
            for dy in range(-BORDER, BORDER + 1)
            for dx in range(-BORDER, BORDER + 1)
            for other, depth in enumerate(depths.get(dx * dx + dy * dy, ()))
            for first in range(-depth, depth, WINDOW)
        ]
    )


class _Surface(NamedTuple):
    """A time surface that also looks ahead: each track's last and next `depth` times, from `origin_us`."""

    recent_us: np.ndarray
    depth: int
    origin_us: float
    cursors: np.ndarray
    """The index in `times` of each track's next event."""
    starts: np.ndarray
    times: np.ndarray
    pixels: np.ndarray


class _Reads(NamedTuple):
    """How to copy windows from a surface into one row."""

    moves: np.ndarray
    """By turn: from the event's place in `pixels` to the window's."""
    offsets: np.ndarray
    """By polarity: from the times of that pixel to the window."""
    targets: np.ndarray
    """Where in the row each goes, and last the row's length."""


class Describer:
    """Describes consecutive events of some tracks, from event `first` on."""

    def __init__(self, tracks: Tracks, view: View, first: int) -> None:
        self._tracks, self._view, self._next = tracks, view, first
        origin_us = float(tracks.times[tracks.places[first]]) if first < len(tracks.places) else 0.0
        recent_us = np.empty(len(tracks.starts) * 2 * view.depth, np.int32)
        lists = tracks.starts.copy(), tracks.starts, tracks.times, tracks.pixels.ravel()
        self._surface = _Surface(recent_us, view.depth, origin_us, *lists)
        _begin(self._surface, tracks.numbers[:first])
        self._near, self._all = (
            self._reads(view.near, view.near.T[None, :2]),
            self._reads(view.windows, view.moves),
        )

    def _reads(self, windows: np.ndarray, moves: np.ndarray) -> _Reads:
        _, _, other, first, count = windows.T
        offsets = (2 * (other ^ np.array([[0], [1]])) + 1) * self._view.depth + first
        row = self._tracks.pixels.shape[1]
        return _Reads(moves[:, 0] + row * moves[:, 1], offsets, np.concatenate([[0], count.cumsum()]))

    def describe(self, features: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Fill a row of `features` for each further event. Returns their turns, and their tempos in µs."""
        span = slice(self._next, self._next + len(features))
        self._next = span.stop
        tracks, view, row = self._tracks, self._view, self._tracks.pixels.shape[1]
        cells = (tracks.events.y[span] + np.int64(BORDER)) * row + tracks.events.x[span] + BORDER
        own = cells, tracks.numbers[span]
        # Without a little noise, one of two equally good turns would always win.
        dither = (rng.random((len(cells), 2), np.float32) - np.float32(0.5)) * np.float32(1e-3)
        turns, tempos_us = _orient(
            _near_gaps(self._surface, self._near, own), view.pull, view.nearness, dither
        )
        velocities = _NO_VELOCITIES
        if view.follows and tracks.velocities is not None:
            # Where events are sparse, neighbours alone give a tempo that is far too long.
            velocities = tracks.velocities[span]
            tempos_us /= 1 + tempos_us * np.abs(velocities) * np.float32(1 / _MOST_TEMPO_PX)
        if view.ticks:
            np.maximum(
                tempos_us, np.float32(min(tracks.tick_us, _MIDDLE_TEMPO_US * _TEMPO_RANGE)), out=tempos_us
            )
        _describe(self._surface, self._all, own, (turns, tempos_us, velocities, row), features)
        return turns, tempos_us


@kernel(inline="always")
def _move(surface: _Surface, track: int, step: int) -> None:
    """Move a track's cursor, and its part of the surface."""
    surface.cursors[track] += step
    first, low, high = (
        np.int64(surface.cursors[track]),
        np.int64(surface.starts[track]),
        np.int64(surface.starts[track + 1]),
    )
    for at in range(0, 2 * surface.depth, WINDOW):
        span = first - surface.depth + at, low, high
        fill_window(surface.times, span, surface.origin_us, surface.recent_us, track * 2 * surface.depth + at)


@kernel
def _begin(surface: _Surface, passed: np.ndarray) -> None:
    for track in passed:
        surface.cursors[track] += 1
    for track in range(len(surface.starts) - 1):
        _move(surface, track, 0)


@kernel(inline="always")
def _read(surface: _Surface, reads: _Reads, cell: int, track: int, turn: int, seen: np.ndarray) -> np.int32:
    """Copy an event's windows to `seen`, and return its own time."""
    (moves, offsets, targets), length = reads, 2 * surface.depth
    for k in range(len(targets) - 1):
        first = surface.pixels[np.uint64(cell + moves[turn, k])] * length + offsets[track & 1, k]
        copy_window(surface.recent_us, first, seen, targets[k])
    return surface.recent_us[np.uint64(track * length + surface.depth)]


@kernel
def _near_gaps(surface: _Surface, reads: _Reads, own: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    """A column for each event. Leaves the surface as it was."""
    cells, tracks = own
    gaps_us = np.empty((reads.targets[-1], len(cells)), np.float32)
    seen = np.empty((_GROUP, len(gaps_us) + WINDOW), np.int32)
    now_us = np.empty(_GROUP, np.int32)
    for first in range(0, len(cells), _GROUP):
        count = min(_GROUP, len(cells) - first)
        for n in range(count):
            now_us[n] = _read(surface, reads, cells[first + n], tracks[first + n], 0, seen[n])
            _move(surface, tracks[first + n], 1)
        for k in range(len(gaps_us)):
            for n in range(np.uint64(count)):
                gaps_us[k, np.uint64(first) + n] = abs(np.float32(np.int32(seen[n, k] - now_us[n])))
    for track in tracks:
        _move(surface, track, -1)
    return gaps_us


@kernel(fastmath=True)
def _orient(
    gaps_us: np.ndarray, pull: np.ndarray, enough: float, dither: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The tempo, about the time in which the scene moves by a pixel, is found by bisecting its logarithm."""
    count = len(dither)
    turns, tempos_us = np.empty(count, np.uint8), np.empty(count, np.float32)
    total, right, down = np.empty(count, np.float32), np.empty(count, np.float32), np.empty(count, np.float32)
    for i in range(count):
        tempos_us[i], total[i], right[i], down[i] = _MIDDLE_TEMPO_US, 0, dither[i, 0], dither[i, 1]
    for step in range(_BISECTIONS):
        factor = np.float32(_TEMPO_RANGE ** (0.5 ** (step + 1)))
        for k in range(len(gaps_us)):
            for i in range(count):
                total[i] += tempos_us[i] / (tempos_us[i] + _STRETCH * gaps_us[k, i])
        for i in range(count):
            tempos_us[i] *= factor if total[i] < enough else np.float32(1) / factor
            total[i] = 0
    for k in range(len(gaps_us)):
        pull_right, pull_down = pull[0, k], pull[1, k]
        for i in range(count):
            nearness = tempos_us[i] / (tempos_us[i] + gaps_us[k, i])
            right[i] += pull_right * nearness
            down[i] += pull_down * nearness
    for i in range(count):
        turns[i] = (right[i] < 0) + 2 * (down[i] < 0) + 4 * (abs(down[i]) > abs(right[i]))
    return turns, tempos_us


@kernel(fastmath=True)
def _describe(
    surface: _Surface,
    reads: _Reads,
    own: tuple[np.ndarray, np.ndarray],
    frames: tuple[np.ndarray, np.ndarray, np.ndarray, int],
    features: np.ndarray,
) -> None:
    (cells, tracks), (turns, tempos_us, velocities, row) = own, frames
    count = reads.targets[-1]
    seen, path = np.zeros(features.shape[1] + WINDOW, np.int32), np.empty((2, len(_PATH_PX)), np.int32)
    for i in range(len(cells)):
        now_us, tempo_us = _read(surface, reads, cells[i], tracks[i], turns[i], seen), tempos_us[i]
        for k in range(features.shape[1]):
            gap_us = abs(np.float32(np.int32(seen[k] - now_us)))
            features[i, k] = np.int32(np.float32(2040) * tempo_us / (tempo_us + gap_us)) + _FEATURE_FLOOR
        features[i, count], features[i, count + 1] = _FEATURE_FLOOR + 800 * (tracks[i] & 1), 0
        if len(velocities):
            speed = max(np.sqrt(velocities[i].real ** 2 + velocities[i].imag ** 2), np.float32(1e-7))
            dx, dy = velocities[i].real / speed, velocities[i].imag / speed
            _follow(surface, (cells[i], row, tracks[i] & 1, now_us), (dx, dy, np.float32(1) / speed), path)
            for k in range(len(_PATH_PX)):
                punctuality = np.float32(2040) / (np.float32(1) + np.float32(path[1, k]) * speed)
                features[i, np.uint64(count + 6 + k)] = np.int32(punctuality) + _FEATURE_FLOOR
            turn, haste = turns[i], speed * tempo_us
            features[i, count + 2] = UNIT * (AXES[turn, 0, 0] * dx + AXES[turn, 1, 0] * dy)
            features[i, count + 3] = UNIT * (AXES[turn, 0, 1] * dx + AXES[turn, 1, 1] * dy)
            features[i, count + 4] = UNIT * (2 * haste / (1 + haste) - 1)
            features[i, count + 5] = UNIT * (2 * haste / (4 + haste) - 1)
        _move(surface, tracks[i], 1)


@kernel(inline="always", fastmath=True)
def _follow(
    surface: _Surface, event: tuple[int, int, int, int], motion: tuple[float, float, float], path: np.ndarray
) -> None:
    """Put in `path[1]` by how many µs each pixel on the event's path misses the time when it is passed."""
    (cell, row, polarity, now_us), (dx, dy, step_us) = event, motion
    y, x = np.uint32(cell) // np.uint32(row), np.uint32(cell) % np.uint32(row)
    right, bottom = np.float32(row - 1), np.float32(np.uint32(len(surface.pixels)) // np.uint32(row) - 1)
    for k in range(len(_PATH_PX)):
        across = min(max(np.float32(x) + np.float32(0.5) + _PATH_PX[k] * dx, np.float32(0)), right)
        down = min(max(np.float32(y) + np.float32(0.5) + _PATH_PX[k] * dy, np.float32(0)), bottom)
        path[0, k], path[1, k] = (
            np.int32(down) * np.int32(row) + np.int32(across),
            np.int32(_PATH_PX[k] * step_us),
        )
    for k in range(len(_PATH_PX)):
        first = (2 * (surface.pixels[np.uint32(path[0, k])] + polarity) + 1) * surface.depth - WINDOW // 2
        path[1, k] = least_gap(surface.recent_us, first, now_us + path[1, k])
