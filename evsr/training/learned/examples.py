"""Training examples for each kind of network, with the gradient of its loss."""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np

from evsr.events import Events
from evsr.runtime.jit import kernel
from evsr.spatial.learned.network import SPREAD, dither, interpolation, sharing_head
from evsr.spatial.learned.sharing import TIME_SCALES_US, probabilities
from evsr.spatial.learned.spreading import DELAY_TEMPOS
from evsr.spatial.learned.tracks import FEATURES, Tracks
from evsr.training.learned.descent import stored

Gradient = Callable[[np.ndarray], np.ndarray]

_DESCRIBED = 2000
_MOST_LEVER_US = 40_000  # Isolated events have tempos of seconds, and would swamp the gradient.
_LONGEST_TRACK = 64  # The loss takes time quadratic in this; longer tracks are mostly hot pixels.
_KERNEL_RATES = tuple(np.float32(1 / time_scale_us) for time_scale_us in TIME_SCALES_US)


def _described(events: Events, rng: np.random.Generator) -> tuple[Tracks, np.ndarray, np.ndarray, np.ndarray]:
    """The tracks, and each event's stored features, turn and tempo."""
    tracks = Tracks.of(events, int(events.x.max()) + 1, int(events.y.max()) + 1)
    cursors, noise = tracks.starts.copy(), dither(len(events), rng)
    room = np.empty((_DESCRIBED, FEATURES), np.int16)
    features = np.empty((len(events), FEATURES), np.uint8)
    turns, tempos_us = np.empty(len(events), np.uint8), np.empty(len(events), np.float32)
    for at in range(0, len(events), _DESCRIBED):
        span = slice(at, at + _DESCRIBED)
        turns[span], tempos_us[span] = tracks.describe(cursors, at, noise[span], room)
        features[span] = stored(room[: len(events) - at])
    return tracks, features, turns, tempos_us


class SharingExamples:
    """Shrunk recordings, with the new pixel that each event came from. The loss is cross-entropy."""

    def __init__(
        self, recordings: Iterable[tuple[Events, int]], most_each: int, rng: np.random.Generator
    ) -> None:
        parts = []
        for fine, scale in recordings:
            self.head = sharing_head(scale)
            (x, column), (y, row) = np.divmod(fine.x, scale), np.divmod(fine.y, scale)
            _, features, turns, _ = _described(Events(fine.t, x, y, fine.p), rng)
            kept = rng.permutation(len(fine))[:most_each]
            parts.append(
                (features[kept], turns[kept], (row * scale + column)[kept], np.full(len(kept), scale))
            )
        self.features, self.turns, self._cells, self._scales = map(np.concatenate, zip(*parts, strict=True))

    def draw(self, count: int, progress: float, rng: np.random.Generator) -> tuple[np.ndarray, Gradient]:
        rows = rng.integers(0, len(self.turns), count)
        return rows, partial(self._gradient, self._cells[rows], self._scales[rows])

    def _gradient(self, cells: np.ndarray, scales: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        gradient = np.empty_like(outputs)
        for scale in np.unique(scales).tolist():
            rows = np.flatnonzero(scales == scale)
            errors = probabilities(outputs[rows], scale)
            errors[cells[rows], np.arange(len(rows))] -= 1
            gradient[rows] = (interpolation(self.head.grid, scale) @ errors).T
        return gradient


class SpreadingExamples:
    """Pairs of a coarse and a twice finer recording. The loss is the squared van Rossum distance.

    It is the expected distance if each proposal is kept with the logistic of its merit as its chance. Each
    recording has a price per event, which holds its gain at 4.
    """

    head = SPREAD

    def __init__(
        self, pairs: Iterable[tuple[Events, Events]], rng: np.random.Generator, reach: float = 1
    ) -> None:
        """`reach` is how far the fine pixels are from the coarse one's centre, in quarters of it."""
        self._delay_tempos = np.float32(reach * DELAY_TEMPOS)
        parts = [self._by_track(coarse, fine, rng) for coarse, fine in pairs]
        self._recordings = np.repeat(np.arange(len(parts)), [len(part[-2]) for part in parts])
        self._prices = np.zeros(len(parts))
        columns = map(np.concatenate, zip(*parts, strict=True))
        self.features, self.turns, self._tempos_us, self._t, self._true_t, self._counts, true_counts = columns
        self._starts, self._true_starts = (
            np.cumsum(np.r_[0, counts]) for counts in (self._counts, true_counts)
        )
        self.usable = np.flatnonzero((self._counts > 0) & (self._counts <= _LONGEST_TRACK))
        self._mean_count = self._counts[self.usable].mean() if len(self.usable) else 1.0

    @staticmethod
    def _by_track(coarse: Events, fine: Events, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
        tracks, features, turns, tempos_us = _described(coarse, rng)
        order = np.argsort(tracks.places)
        parents = tracks.numbers_of(fine.x // 2, fine.y // 2, fine.p).astype(np.int64)
        children = 4 * parents + 2 * (fine.y % 2) + fine.x % 2
        counts = np.diff(tracks.starts).astype(np.int64)
        true_t = fine.t[np.argsort(children, kind="stable")]
        true_counts = np.bincount(children, minlength=4 * len(counts))
        return features[order], turns[order], tempos_us[order], coarse.t[order], true_t, counts, true_counts

    def draw(self, count: int, progress: float, rng: np.random.Generator) -> tuple[np.ndarray, Gradient]:
        tracks = rng.choice(self.usable, max(1, round(count / self._mean_count)))
        counts = self._counts[tracks]
        rows = np.repeat(self._starts[tracks] + counts - counts.cumsum(), counts) + np.arange(counts.sum())
        blur = 1 + 2 * max(0.0, 1 - 5 * progress)  # A wider kernel at first pulls in the near misses.
        return rows, partial(self._gradient, tracks, rows, blur)

    def _gradient(self, tracks: np.ndarray, rows: np.ndarray, blur: float, outputs: np.ndarray) -> np.ndarray:
        merits, delays = outputs[:, :8], outputs[:, 8:]
        chances = 1 / (1 + np.exp(-np.clip(merits, -20, 20)))
        units_us = self._tempos_us[rows, None] * self._delay_tempos
        levels, slopes = np.empty_like(chances), np.empty_like(chances)
        truth = (self._true_t, self._true_starts)
        _residuals(tracks, self._starts, self._t, *truth, chances, delays * units_us, blur, levels, slopes)
        costs = 2 * (levels - chances) + 1 + self._repriced(tracks, chances)[:, None]
        # Beside the exact gradient, a weak pull towards minus the cost ranks even the certain proposals,
        # and unlikely ones still learn their time, or they could never become likely.
        by_merit = costs * chances * (1 - chances) + 0.05 * (costs + merits / 6)
        return np.hstack(
            [by_merit, 2 * np.maximum(chances, 0.15) * slopes * np.minimum(units_us, _MOST_LEVER_US)],
            dtype=np.float32,
        )

    def _repriced(self, tracks: np.ndarray, chances: np.ndarray) -> np.ndarray:
        """Raise the price in recordings that get more than four events for one. Returns each row's price."""
        recordings = np.repeat(self._recordings[tracks], self._counts[tracks])
        surplus = np.bincount(recordings, chances.sum(axis=1) - 4, len(self._prices))
        self._prices += 0.1 * surplus / np.maximum(np.bincount(recordings, None, len(self._prices)), 30)
        return self._prices[recordings]


@kernel(fastmath=True)
def _residuals(
    tracks: np.ndarray,
    starts: np.ndarray,
    t: np.ndarray,
    true_t: np.ndarray,
    true_starts: np.ndarray,
    chances: np.ndarray,
    delays_us: np.ndarray,
    blur: float,
    levels: np.ndarray,
    slopes: np.ndarray,
) -> None:
    """At each proposal, the smoothed proposals less the smoothed truth, and how fast that changes per µs."""
    times, weights = np.empty(8 * _LONGEST_TRACK, np.float32), np.empty(8 * _LONGEST_TRACK, np.float32)
    level, slope = np.empty(8 * _LONGEST_TRACK, np.float32), np.empty(8 * _LONGEST_TRACK, np.float32)
    rates = (np.float32(_KERNEL_RATES[0] / blur), _KERNEL_RATES[1], _KERNEL_RATES[2])
    row = 0
    for track in tracks:
        first, count = starts[track], starts[track + 1] - starts[track]
        for cell in range(4):
            for n in range(2 * count):
                i, k = n // 2, n % 2 * 4 + cell
                times[n], weights[n] = t[first + i] - t[first] + delays_us[row + i, k], chances[row + i, k]
            true_first = true_starts[4 * track + cell]
            total = min(2 * count + true_starts[4 * track + cell + 1] - true_first, len(times))
            for n in range(2 * count, total):
                times[n], weights[n] = true_t[true_first + n - 2 * count] - t[first], -1
            padded = (2 * count + 15) // 16 * 16
            for n in range(padded):
                level[n] = slope[n] = 0
            for other in range(total):
                time, weight = times[other], weights[other]
                for n in range(padded):
                    gap = times[n] - time
                    value = fall = np.float32(0)
                    for scale in range(3):
                        term = np.float32(1 / 3) * _decay(abs(gap) * rates[scale])
                        value, fall = value + term, fall + term * rates[scale]
                    level[n] += weight * value
                    slope[n] -= weight * fall * np.float32((gap > 0) - (gap < 0))
            for n in range(2 * count):
                levels[row + n // 2, n % 2 * 4 + cell], slopes[row + n // 2, n % 2 * 4 + cell] = (
                    level[n],
                    slope[n],
                )
        row += count


@kernel(inline="always", fastmath=True)
def _decay(x: np.float32) -> np.float32:
    """About `exp(-x)`, in a form that vectorises."""
    x = min(x, np.float32(30)) * np.float32(0.25)
    root = np.float32(1) / (np.float32(1) + x * (np.float32(1) + x * (np.float32(0.5) + x * np.float32(0.2))))
    return (root * root) * (root * root)
