"""Batches for the rate networks: boxes in space and time, cut from pairs of recordings."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from evsr.events import Events, Stream
from evsr.field import kernels
from evsr.field.features import UNIT
from evsr.field.network import Head
from evsr.field.tracks import Tracks
from evsr.temporal.flow.tracking import tracked_blocks
from evsr.temporal.settings import Settings
from evsr.training.descent import Batch, described, random_layers
from evsr.training.likelihood import Example, Points, gradient
from evsr.training.pairs import Pair

_BATCH_EVENTS = 5000
_EXAMPLE_EVENTS = 1200
_FEWEST_EVENTS = 20
_MOST_PAIRS = 64  # For one batch.
_TRUTH_PER_INPUT = 2
_SETTINGS = Settings(4.0, "local", "diffusion", None, None, 2, False, 0)


class NoExampleError(Exception):
    """The pairs hold too little to learn from."""


class _Box(NamedTuple):
    left: int
    top: int
    width: int
    height: int
    start_us: int
    span_us: int

    def holds(self, points: Events | Points, margin: float, time_margin: float) -> np.ndarray:
        """Which points lie this many pixels, and this share of the time, from its sides."""
        x, y = points.x - np.float32(self.left), points.y - np.float32(self.top)
        placed = (
            (x >= margin) & (x <= self.width - 1 - margin) & (y >= margin) & (y <= self.height - 1 - margin)
        )
        edge_us = int(time_margin * self.span_us)
        return (
            placed
            & (points.t >= self.start_us + edge_us)
            & (points.t <= self.start_us + self.span_us - edge_us)
        )

    def local(self, points: Events | Points, shifts: np.ndarray | tuple[int, int] = (0, 0)) -> Points:
        x, y = points.x + np.float32(shifts[0]) - self.left, points.y + np.float32(shifts[1]) - self.top
        return Points((points.t - self.start_us).astype(np.float32), x, y, points.p)


def first_layers(head: Head, hidden: tuple[int, ...], rng: np.random.Generator) -> list[np.ndarray]:
    """A narrow kernel, a wide one and a faint one of the other polarity, whatever the event sees."""
    layers = random_layers(head, hidden, rng)
    biases = kernels.raw_shapes(layers[-1][-1:])[0]
    starts = [(-1, 0.2, 0.2, -1), (-1, 1, 1, -0.3), (-3, 0.2, 0.2, -1), (-1.3, 0.2, 1.3, -1)]
    biases[:, [kernels.MASS, kernels.ACROSS, kernels.ALONG, kernels.SPREAD]] = starts[: len(biases)]
    return layers


def batch(head: Head, pair: Callable[[], Pair], rng: np.random.Generator) -> Batch:
    parts: list[tuple[np.ndarray, Example]] = []
    for _ in range(_MOST_PAIRS):
        parts += _examples(head, pair(), rng)
        if sum(len(features) for features, _ in parts) >= _BATCH_EVENTS:
            break
    if not parts:
        raise NoExampleError
    return _joined(parts)


def _joined(parts: Sequence[tuple[np.ndarray, Example]]) -> Batch:
    """Every example's core comes first, since only those rows have a gradient."""
    rows = [f[: e.core] for f, e in parts] + [f[e.core :] for f, e in parts]
    edges = np.cumsum([len(part) for part in rows])[:-1]

    def slopes(outputs: np.ndarray) -> np.ndarray:
        own = np.split(outputs, edges)
        # Sparse examples count for more than their few events.
        return np.vstack(
            [
                gradient(example, np.vstack(own[n :: len(parts)]))[0] * min((500 / example.core) ** 0.4, 2.5)
                for n, (_, example) in enumerate(parts)
            ]
        )

    return Batch(np.concatenate(rows, dtype=np.float32) * np.float32(1 / UNIT), slopes)


def _random_box(pair: Pair, size: np.ndarray, rng: np.random.Generator) -> _Box:
    """Around a random event. A busy pair is cut down in time first, and then in space."""
    events = pair.inputs
    share = min(1.0, _EXAMPLE_EVENTS / len(events))
    lasting = 1.0 if pair.brief else max(share, min(0.45, share**0.5))
    sides = np.minimum(
        np.maximum(size * (share / lasting) ** 0.5, 6 * pair.margin), np.minimum(size, 250)
    ).astype(int)
    at = rng.integers(len(events))
    left, top = (np.array([events.x[at], events.y[at]], int) - sides // 2).clip(0, size - sides).tolist()
    first_us, last_us = int(events.t[0]), int(events.t[-1])
    span_us = max(int(lasting * (last_us - first_us)), 1)
    start_us = max(min(int(events.t[at]) - span_us // 2, last_us - span_us), first_us)
    return _Box(left, top, int(sides[0]), int(sides[1]), start_us, span_us)


def _velocities(events: Events, size: np.ndarray) -> np.ndarray:
    stream = Stream(int(size[0]), int(size[1]), lambda: [events])
    return np.concatenate([block.velocities() for block in tracked_blocks(stream, _SETTINGS)])


def _examples(head: Head, pair: Pair, rng: np.random.Generator) -> list[tuple[np.ndarray, Example]]:
    """A random box of the pair, if it holds enough, with the features of its inputs."""
    events, truth = pair.inputs, pair.truth
    signal = len(events) - (0 if pair.noise is None else np.count_nonzero(pair.noise))
    if (min(signal, len(truth.t)) if signal else len(events)) < _FEWEST_EVENTS:
        return []
    size = np.array([events.x.max(), events.y.max()], int) + 1
    box = _random_box(pair, size, rng)
    seen = np.flatnonzero(box.holds(events, -5, -1))
    tracks = Tracks.of(
        events[seen], size[0], size[1], _velocities(events, size)[seen] if head.view.follows else None
    )
    first, last = tracks.events.t.searchsorted([box.start_us, box.start_us + box.span_us + 1])
    events = tracks.events[first:last]
    core = box.holds(events, pair.margin, 0 if pair.brief else 0.08)
    order = np.concatenate([np.flatnonzero(core), np.flatnonzero(box.holds(events, 0, 0) & ~core)])
    found = np.flatnonzero(box.holds(truth, -0.5, 0))
    chosen = truth.take(found[rng.random(len(found)) * len(found) < _TRUTH_PER_INPUT * len(order)])
    if not core.any() or (signal and not len(chosen.t)):
        return []
    features, turns, tempos_us = described(tracks, head.view, first, last, rng)
    cores = int(np.count_nonzero(core))
    example = Example(
        inputs=box.local(events[order]),
        turns=turns[order],
        tempos_us=tempos_us[order],
        velocities=None if tracks.velocities is None else tracks.velocities[first + order],
        core=cores,
        noise=None if pair.noise is None else pair.noise[seen[first + order[:cores]]],
        truth=box.local(chosen, (rng.random((2, len(chosen.t)), np.float32) - 0.5) * pair.pitch),
        weight=signal * len(found) / max(len(truth.t) * len(chosen.t), 1),
        volume=float(box.width * box.height * box.span_us),
    )
    return [(features[order], example)]
