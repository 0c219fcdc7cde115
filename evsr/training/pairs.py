"""What the rate networks learn from: some events, and what a finer or a more sensitive sensor saw."""

from typing import NamedTuple

import numpy as np

from evsr.events import Events
from evsr.training.clips import PIXEL_US, SIDE, Clip, background, between
from evsr.training.likelihood import Points


class Pair(NamedTuple):
    inputs: Events
    noise: np.ndarray | None
    """Which inputs are noise. If that is known, the truth holds none."""
    truth: Points
    """At the centres of their pixels, which are `pitch` of an input pixel apart."""
    pitch: float
    margin: int
    """Inputs this near the border lack neighbours that they would have on a large sensor."""
    brief: bool = False
    """Whether this stands for a whole recording, so that its first and last moments count too."""


def finer_pair(clip: Clip, rng: np.random.Generator) -> Pair:
    signal = clip.events[np.flatnonzero(~clip.noise)]
    if clip.coarse is not None and rng.random() < 0.9:
        middle = (clip.pooled - 1) / 2
        truth = _points(signal, clip.pooled, middle, middle)
        return Pair(clip.coarse, np.zeros(len(clip.coarse), bool), truth, 1 / clip.pooled, 2)
    left, top = rng.integers(3, size=2).tolist()
    pair = every_third_pixel(clip.events, signal, (left, top), rng)
    pair = pair._replace(noise=clip.noise[_sampled(clip.events, left, top)])
    if clip.twin is not None:
        pair = pair._replace(truth=_points(clip.twin, 3, left, top))
    return _as_recorded(pair, rng) if rng.random() < 0.5 else pair


def every_third_pixel(
    events: Events, truth: Events, corner: tuple[int, int], rng: np.random.Generator
) -> Pair:
    """Photodiodes are small, so those pixels are a real coarse sensor, and the others a real finer one.

    A finer sensor would not repeat the coarse one's very events, so a pixel beside each stands in for it.
    """
    left, top = corner
    coarse = events[_sampled(events, left, top)]
    dx, dy = ((1, 0), (-1, 0), (0, 1), (0, -1))[rng.integers(4)]
    beside = _points(truth[_sampled(truth, left + dx, top + dy)], 3, left + dx, top + dy)
    others = _points(truth[~_sampled(truth, left, top)], 3, left, top)
    points = Points(*map(np.concatenate, zip(others, beside, strict=True)))
    return Pair(Events(coarse.t, coarse.x // 3, coarse.y // 3, coarse.p), None, points, 1 / 3, 2)


def denser_pair(clip: Clip, rng: np.random.Generator) -> Pair:
    """Thinned events and those withheld, or whole recordings and a more sensitive sensor's."""
    whole = clip.twin is not None and rng.random() < 0.8
    share = 1 if whole else between(rng, 0.1, 0.6) if rng.random() < 0.75 else between(rng, 0.01, 0.1)
    kept = rng.random(len(clip.events), np.float32) < share
    truth = clip.twin if whole and clip.twin is not None else clip.events[np.flatnonzero(~kept & ~clip.noise)]
    index = np.flatnonzero(kept)
    return _as_recorded(Pair(clip.events[index], clip.noise[index], _points(truth, 1, 0, 0), 1, 4), rng)


def _as_recorded(pair: Pair, rng: np.random.Generator) -> Pair:
    """Some recordings show nothing but noise, or much of it; some last a moment; some have a coarse clock."""
    inputs, noise, truth = pair.inputs, pair.noise, pair.truth
    assert noise is not None
    side, pixel_us, kind = round(SIDE * pair.pitch), round(PIXEL_US / pair.pitch), rng.random()
    if kind < 0.12 or not len(inputs):
        inputs = background(48, 50 * pixel_us, between(rng, 0.03, 6), rng)
        return pair._replace(
            inputs=inputs, noise=np.ones(len(inputs), bool), truth=truth.take(np.empty(0, int))
        )
    if kind < 0.27:
        middle_us, half_us = rng.choice(inputs.t), pixel_us * between(rng, 0.1, 4)
        kept = abs(inputs.t - middle_us) < half_us
        truth = truth.take(np.flatnonzero(abs(truth.t - middle_us) < half_us))
        return pair._replace(inputs=inputs[kept], noise=noise[kept], truth=truth, brief=True)
    if kind < 0.42:
        more = background(side, int(inputs.t[-1]) + 1, between(rng, 0.1, 1.5) * len(inputs) / side**2, rng)
        inputs = Events.join([inputs, more])
        order = np.argsort(inputs.t, kind="stable")
        inputs, noise = inputs[order], np.concatenate([noise, np.ones(len(more), bool)])[order]
    return pair._replace(inputs=sometimes_ticked(inputs, pixel_us, rng), noise=noise)


def sometimes_ticked(events: Events, pixel_us: int, rng: np.random.Generator) -> Events:
    tick_us = int(pixel_us * between(rng, 0.05, 3))
    if rng.random() < 0.82:
        return events
    return Events(events.t // tick_us * tick_us + tick_us // 2, events.x, events.y, events.p)


def _sampled(events: Events, left: int, top: int) -> np.ndarray:
    return (events.x // 3 * 3 + left % 3 == events.x) & (events.y // 3 * 3 + top % 3 == events.y)


def _points(events: Events, step: int, left: float, top: float) -> Points:
    x, y = ((column.astype(np.float32) - at) / step for column, at in ((events.x, left), (events.y, top)))
    return Points(events.t, x, y, events.p)
