"""Gains up to 1: each event keeps its time, and moves to one of its pixel's new pixels.

The van Rossum error is a quadratic form, so its expectation depends only on the probability of each new
pixel. What is minimised is the norm of the residual: those probabilities, less the events as placed.
"""

import numpy as np

from evsr.events import Events
from evsr.runtime.jit import kernel
from evsr.spatial.learned.network import interpolation, sharing_head
from evsr.spatial.learned.tracks import Tracks

TIME_SCALES_US = (1e3, 1e4, 1e5)
_WEIGHTS = (np.float32(0.4), np.float32(0.35), np.float32(0.25))  # Of the time scales; they add up to 1.
_SLAB = 8192  # Events placed together.
_PARTNERS = 3  # How many earlier events of its track an event may trade places with.
_REACH = 24  # How many events each way learn of a trade.
_SWEEPS = 2
# Always taking the likeliest place would turn the slightest bias into a grid pattern. So a place loses this
# much of its appeal for each event that it has had beyond its share, over all pixels.
_FAIRNESS = 5e-3


def share(tracks: Tracks, first: int, outputs: np.ndarray, scale: int) -> Events:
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
        decays = np.exp(-gaps_us.astype(np.float32) / np.array(TIME_SCALES_US, np.float32)[:, None])
        decays[decays < 1e-3] = 0
        cells[slab] = _place(probabilities(outputs.take(slab, axis=0), scale).T.copy(), decays, debts)
    rows, columns = np.divmod(cells, scale)
    return Events(events.t, events.x * scale + columns, events.y * scale + rows, events.p)


def probabilities(outputs: np.ndarray, scale: int) -> np.ndarray:
    """The chance of each new pixel, `(scale², events)`."""
    logits = interpolation(sharing_head(scale).grid, scale).T @ outputs.T
    odds = np.exp(np.maximum(logits - logits.max(axis=0), -15))
    return odds / odds.sum(axis=0)


def thinned(events: Events, total: int, rng: np.random.Generator) -> Events:
    """One event at random from each of `total` equal runs."""
    if total == len(events):
        return events
    borders = np.arange(total + 1) * len(events) // max(total, 1)
    return events[rng.integers(borders[:-1], borders[1:])]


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
