"""Fit the temporal method's rate network on simulated scenes: thin each one, and predict what was dropped."""

from pathlib import Path

import numpy as np

from evsr.events import Events, Stream
from evsr.models import save_model
from evsr.temporal.flow.tracking import tracked_blocks
from evsr.temporal.learned.forecast import forecast
from evsr.temporal.learned.lanes import WIDTH
from evsr.temporal.learned.network import FEATURES, HIDDEN
from evsr.temporal.learned.paint import TILE
from evsr.temporal.settings import Settings
from evsr.training.scenes import Layer, Scene, disc, plain, texture
from evsr.training.simulator import Sensor, record

_SCENES = 80
_SIZE = (96, 96)
_STRIPS_PER_SCENE = 3000
_STEPS, _BATCH = 6000, 4096
_SETTINGS = Settings(4.0, "local", "diffusion", None, None, 2, False, 0)


def build_shipped(folder: Path) -> None:
    rng = np.random.default_rng(0)
    examples = np.concatenate([_examples(_recording(rng), rng) for _ in range(_SCENES)])
    save_model(folder / "temporal.npz", "diffusion", {"weights": _fit(rng.permutation(examples), rng)})


def _recording(rng: np.random.Generator) -> Stream:
    """Random objects over a plain or moving backdrop, through a random sensor, for some 25 px of travel."""

    def seed() -> int:
        return int(rng.integers(1 << 30))

    def velocity() -> tuple[float, float]:
        speed, angle = rng.uniform(60, 140), rng.uniform(0, 2 * np.pi)
        return speed * np.cos(angle), speed * np.sin(angle)

    picture = texture((192, 192), seed(), rng.uniform(2, 14), rng.uniform(0.8, 2.5), rng.uniform(0.2, 1.2))
    moving = rng.random() < 0.6
    layers = [Layer(picture, (48, 48), velocity(), rng.normal(0, 0.05)) if moving else plain()]
    for _ in range(rng.integers(0, 2) if moving else rng.integers(2, 5)):
        centre = (rng.uniform(20, 76), rng.uniform(20, 76))
        layers.append(
            disc(rng.uniform(8, 28), centre, velocity(), rng.normal(0, 0.4), seed(), rng.uniform(2, 8))
        )
    sensor = Sensor(
        contrast=rng.uniform(0.12, 0.4),
        off_ratio=rng.uniform(0.7, 1.4),
        mismatch=rng.uniform(0.03, 0.25),
        flutter=rng.uniform(0.02, 0.3),
        lag_us=rng.uniform(0, 80) ** 2,
        refractory_us=rng.uniform(10, 55) ** 2,
        jitter_us=rng.uniform(10, 55) ** 2,
        noise_hz=rng.uniform(0, 1.5) ** 2,
        settled=True,
    )
    return record(Scene(*_SIZE, tuple(layers)), 250_000, sensor, seed=seed())


def _examples(stream: Stream, rng: np.random.Generator) -> np.ndarray:
    """A row per pixel and slice: features, dropped events, and how many there would be at a rate of 1."""
    events, share = Events.join(stream), rng.uniform(0.15, 0.6)
    keep = rng.random(len(events)) < share
    sparse = Stream(*_SIZE, lambda: [events[keep]])
    block = next(tracked_blocks(sparse, _SETTINGS))
    everywhere = np.zeros((HIDDEN, FEATURES + 2), np.float32)
    everywhere[0, FEATURES:] = 1
    features = np.empty((1 << 18, FEATURES, WIDTH), np.float32)
    span = slice(0, len(block.events))
    found = forecast(block, span, _SIZE, 2, everywhere, features)
    strips = rng.integers(0, len(found.places), _STRIPS_PER_SCENE)
    of_strip = found.slices[found.slices["strips_end"].searchsorted(strips, "right"), None]
    left, top, start, length, reach = (of_strip[name] for name in ("left", "top", "start", "length", "reach"))
    pixel = found.places[strips, None].astype(int) * WIDTH + np.arange(WIDTH)
    wanted = _pixel_key(left + pixel % TILE, top + pixel // TILE % TILE, pixel // TILE**2) + start
    dropped = events[~keep & (events.t <= block.events.t[-1])]
    clock = np.interp(dropped.t, block.events.t, np.arange(len(block.events)))
    keys = np.sort(_pixel_key(dropped.x, dropped.y, dropped.p) + clock)
    counts = keys.searchsorted(wanted + length) - keys.searchsorted(wanted)
    exposure = np.broadcast_to(length / reach * (1 - share) / share, counts.shape)
    rows = np.dstack([features[strips].transpose(0, 2, 1), counts, exposure])
    return rows[found.levels.reshape(-1, WIDTH)[strips] > 0].astype(np.float32)


def _pixel_key(x: np.ndarray, y: np.ndarray, p: np.ndarray) -> np.ndarray:
    return 1e6 * ((y * 1.0 * _SIZE[0] + x) * 2 + p)


def _fit(examples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Adam on a softened Poisson loss. A row per hidden unit: input weights, bias and output weight."""
    scale = np.append(0.3 / examples[:, :FEATURES].std(axis=0), np.array([0.2, 1], np.float32))
    inputs = np.hstack([examples[:, :FEATURES], np.ones((len(examples), 1), np.float32)]) * scale[:-1]
    weights = rng.normal(0.05, 0.2, (HIDDEN, FEATURES + 2)).astype(np.float32)
    weights[:, -1] = np.resize([0.3, -0.1], HIDDEN)
    mean, square = np.zeros_like(weights), np.zeros_like(weights)
    for step in range(_STEPS):
        batch = slice(first := rng.integers(len(examples) - _BATCH), first + _BATCH)
        counts, exposure = examples[batch, FEATURES:].T
        hidden = np.maximum(inputs[batch] @ weights[:, :-1].T, 0)
        rate = hidden @ weights[:, -1]
        error = (np.maximum(rate, 0) * exposure - counts) / (np.maximum(rate, 0) + 0.15)
        inner = (error[:, None] * weights[:, -1] * (hidden > 0)).T @ inputs[batch]
        gradient = np.column_stack([inner, error @ hidden])
        mean += 0.1 * (gradient - mean)
        square += 0.01 * (gradient**2 - square)
        pace = 0.02 * (1 - step / _STEPS) * min(1, step / 50)
        weights -= pace * mean / (np.sqrt(square / (1 - 0.99 ** (step + 1))) + 1e-8)
    return weights * scale
