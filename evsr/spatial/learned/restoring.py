"""Gains up to 1: each event keeps its time, and moves to one of its pixel's new pixels.

The van Rossum error is a quadratic form, so its expectation depends only on the probability of each new
pixel. What is minimised is the norm of the residual: those probabilities, less the events as placed.
"""

from collections.abc import Iterable, Iterator
from functools import cache
from itertools import chain, groupby, pairwise
from typing import NamedTuple

import numpy as np

from evsr.events import Events, Stream, Tick
from evsr.field import pieces
from evsr.field.features import TURNS, UNIT, View, turned
from evsr.field.network import Head, Network, read_layers
from evsr.field.pacing import thinned
from evsr.field.tracks import Tracks
from evsr.models import Model
from evsr.runtime.jit import kernel
from evsr.runtime.threads import ordered_map
from evsr.windows import Padded

_GRID = 3  # The networks give log odds at this many points a side of the pixel.
_DEPTHS: dict[int, tuple[int, ...]] = {
    0: (8, 3),
    1: (6, 2),
    2: (4, 2),
    4: (3, 1),
    5: (2, 1),
    8: (1,),
    9: (2,),
    10: (1,),
}
VIEW = View(_DEPTHS, {0: 2, 1: 2, 2: 2}, 4.5)
_DY, _DX = np.indices((_GRID, _GRID)).reshape(2, -1) - 1
TURNED_POINTS = np.array(
    [(y + 1) * _GRID + x + 1 for x, y in (turned(_DX, _DY, turn) for turn in range(TURNS))]
)
"""For each turn and each output of a network, which point that is along the sensor's axes."""

_TIME_SCALES_US = (1e3, 1e4, 1e5)
_WEIGHTS = (np.float32(0.4), np.float32(0.35), np.float32(0.25))  # Of the time scales; they add up to 1.
_SLAB = 8192  # Events placed together.
_PARTNERS = 3  # How many earlier events of its track an event may trade places with.
_REACH = 24  # How many events each way learn of a trade.
_SWEEPS = 2
# Always taking the likeliest place would turn the slightest bias into a grid pattern. So a place loses this
# much of its appeal for each event that it has had beyond its share, over all pixels.
_FAIRNESS = 5e-3


class _Task(NamedTuple):
    block: int
    tracks: Tracks
    first: int
    last: int


def restoring_head(scale: int) -> Head:
    return Head("share-two" if scale == 2 else "share-more", VIEW, _GRID**2)


def restore(stream: Stream, scale: int, gain: float, model: Model, seed: int) -> Iterator[Events]:
    """Exactly `round(gain * events)` events."""
    head, size = restoring_head(scale), (stream.width, stream.height)
    network = Network(head, read_layers(model, head))

    def tasks(block: Padded) -> Iterator[_Task]:
        tracks = Tracks.of(block.events, *size)
        return (_Task(block.index, tracks, *span) for span in pairwise(pieces.cuts(block)))

    def predict(task: _Task) -> tuple[_Task, np.ndarray]:
        rng = np.random.default_rng([seed, task.block, task.first])
        outputs, turns, _ = network.predict(task.tracks, task.first, task.last, rng)
        return task, upright(outputs * np.float32(1 / UNIT), turns)

    done, rng = 0, np.random.default_rng([seed, 1])

    def place(predictions: Iterable[tuple[_Task, np.ndarray]]) -> Events:
        nonlocal done
        (task, *_), outputs = zip(*predictions, strict=True)
        placed = _placed(task.tracks, task.first, np.concatenate(outputs), scale)
        before, done = done, done + len(placed)
        return thinned(placed, round(done * gain) - round(before * gain), rng)

    if lag := stream.lag:
        blocks = pieces.live_blocks(stream, lag, lag.ahead_us)
        return (block if isinstance(block, Tick) else place(map(predict, tasks(block))) for block in blocks)
    predicted = ordered_map(predict, chain.from_iterable(map(tasks, pieces.blocks(stream, *size))))
    return (place(group) for _, group in groupby(predicted, lambda result: result[0].block))


@kernel
def upright(outputs: np.ndarray, turns: np.ndarray) -> np.ndarray:
    """A network's outputs along the sensor's axes."""
    found = np.empty_like(outputs)
    for i in range(len(outputs)):
        for k in range(outputs.shape[1]):
            found[i, TURNED_POINTS[turns[i], k]] = outputs[i, k]
    return found


@cache
def interpolation(scale: int) -> np.ndarray:
    """The matrix that takes a field from a network's points to the centres of a pixel's `scale²` new ones."""
    known, wanted = (np.vander((np.arange(n) + 0.5) / n - 0.5, _GRID) for n in (_GRID, scale))
    line = np.round(wanted @ np.linalg.inv(known), 9).T
    return np.ascontiguousarray(np.kron(line, line), np.float32)


def _placed(tracks: Tracks, first: int, outputs: np.ndarray, scale: int) -> Events:
    """Place the events from `first` on, for which the network gave `outputs`."""
    span = slice(first, first + len(outputs))
    events = tracks.events[span]
    by_place = np.full(len(tracks.times), -1, np.int32)
    by_place[tracks.places[span]] = np.arange(len(events))
    order = by_place[by_place >= 0]
    cells, debts = np.empty(len(events), np.uint8), np.zeros(scale * scale, np.float32)
    for at in range(0, len(order), _SLAB):
        slab = order[at : at + _SLAB]
        t, numbers = events.t[slab], tracks.numbers[span][slab]
        gaps_us = np.where(np.diff(numbers, prepend=0) == 0, np.diff(t, prepend=t[0]), np.inf)
        # Flushing to zero also ends each track, and keeps denormal numbers out of the loops.
        decays = np.exp(-gaps_us.astype(np.float32) / np.array(_TIME_SCALES_US, np.float32)[:, None])
        decays[decays < 1e-3] = 0
        cells[slab] = _place(probabilities(outputs.take(slab, axis=0), scale).T.copy(), decays, debts)
    rows, columns = np.divmod(cells, scale)
    return Events(events.t, events.x * scale + columns, events.y * scale + rows, events.p)


def probabilities(outputs: np.ndarray, scale: int) -> np.ndarray:
    """The probability of each new pixel, `(scale², events)`."""
    logits = interpolation(scale).T @ outputs.T
    odds = np.exp(np.maximum(logits - logits.max(axis=0), -15))
    return odds / odds.sum(axis=0)


def _place(residuals: np.ndarray, decays: np.ndarray, debts: np.ndarray) -> np.ndarray:
    cells, field = np.empty(len(residuals), np.uint8), np.empty_like(residuals)
    _diffuse(residuals, decays, debts, cells, field)
    for _ in range(_SWEEPS):
        _trade(decays, cells, field)
    return cells


@kernel(fastmath=True)
def _diffuse(
    residuals: np.ndarray, decays: np.ndarray, debts: np.ndarray, cells: np.ndarray, field: np.ndarray
) -> None:
    """Error diffusion along each track. Probabilities become `residuals`, and `field` is those smoothed."""
    count = residuals.shape[1]
    credit = np.float32(_FAIRNESS / count)
    traces = np.zeros((3, count), np.float32)
    for i in range(len(cells)):
        best, most = 0, -np.inf
        for k in range(count):
            need = residuals[i, k]
            for n in range(3):
                past = traces[n, k] * decays[n, i]
                need += _WEIGHTS[n] * past
                traces[n, k] = past + residuals[i, k]
            field[i, k] = need
            debts[k] += credit
            need += debts[k]
            best, most = k if need > most else best, max(most, need)
        cells[i] = best
        debts[best] -= credit * count
        residuals[i, best] -= 1
        field[i, best] -= 1
        for n in range(3):
            traces[n, best] -= 1
    traces = np.zeros((3, count), np.float32)
    for i in range(len(cells) - 1, -1, -1):
        for k in range(count):
            for n in range(3):
                field[i, k] += _WEIGHTS[n] * traces[n, k]
                traces[n, k] = (traces[n, k] + residuals[i, k]) * decays[n, i]


@kernel(fastmath=True)
def _trade(decays: np.ndarray, cells: np.ndarray, field: np.ndarray) -> None:
    """Swap the places of near events wherever that shrinks the residual, now that the future is known."""
    for i in range(len(cells)):
        fast, middle, slow = _WEIGHTS
        for j in range(i - 1, max(i - _PARTNERS, 0) - 1, -1):
            fast, middle, slow = fast * decays[0, j + 1], middle * decays[1, j + 1], slow * decays[2, j + 1]
            if slow == 0:
                break
            u, v = cells[i], cells[j]
            change = field[i, u] - field[i, v] - field[j, u] + field[j, v] + 2 * (1 - fast - middle - slow)
            if change < -1e-3:
                cells[i], cells[j] = v, u
                _move(decays, field, i, u, v)
                _move(decays, field, j, v, u)


@kernel(fastmath=True)
def _move(decays: np.ndarray, field: np.ndarray, i: int, source: int, target: int) -> None:
    field[i, source] += 1
    field[i, target] -= 1
    for step in (-1, 1):
        fast, middle, slow = _WEIGHTS
        for j in range(i + step, min(max(i + step * _REACH, -1), len(field)), step):
            gap = max(j, j - step)
            fast, middle, slow = fast * decays[0, gap], middle * decays[1, gap], slow * decays[2, gap]
            if slow == 0:
                break
            field[j, source] += fast + middle + slow
            field[j, target] -= fast + middle + slow
