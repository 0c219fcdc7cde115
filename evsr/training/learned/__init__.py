"""Weights for `learned`: the shipped ones from the simulator, and users' from their own recordings."""

from collections.abc import Iterable
from functools import partial
from itertools import cycle
from pathlib import Path

import numpy as np

from evsr.errors import DataError
from evsr.events import Events, Stream
from evsr.models import save_model, shipped_model
from evsr.spatial.learned.network import (
    SPREAD,
    layer_arrays,
    read_layers,
)
from evsr.training.learned.descent import BATCH, Examples, descend, random_layers
from evsr.training.learned.examples import SharingExamples, SpreadingExamples
from evsr.training.learned.scenes import fine_recording, twin_recordings
from evsr.windows import batches

_FEWEST_EVENTS = 10_000
_EXCERPT_EVENTS = 1 << 18
_MOST_EVENTS = 4 * _EXCERPT_EVENTS
_MOST_EXAMPLES = 200_000
_PASSES = 6


def fit(streams: Iterable[Stream], scale: int, seed: int) -> dict[str, np.ndarray]:
    """The arrays of a model: the shipped ones, tuned to restore these recordings after shrinking them.

    Only a random sample of excerpts is used, so memory does not depend on the recordings' length.
    """
    rng = np.random.default_rng(seed)
    excerpts = _sample(streams, rng)
    count = sum(map(len, excerpts))
    if count < _FEWEST_EVENTS:
        raise DataError(f"{count:,} events are too few to train on; give at least {_FEWEST_EVENTS:,}")
    arrays = dict(shipped_model("learned").arrays)
    most_each = max(map(len, excerpts)) * _MOST_EXAMPLES // count + 1
    arrays |= _tuned(SharingExamples(((fine, scale) for fine in excerpts), most_each, rng), 1e-3, rng)
    pairs = [pair for pair in map(_centres_and_corners, excerpts) if len(pair[0])]
    # Corners lie a third of a pixel from the centre, and the network's points a quarter. Such pairs only
    # resemble a coarse and a fine sensor, and a higher rate does harm.
    if pairs and (spreading := SpreadingExamples(pairs, rng, reach=4 / 3)).usable.size:
        arrays |= _tuned(spreading, 5e-5, rng)
    return arrays


def _tuned(examples: Examples, rate: float, rng: np.random.Generator) -> dict[str, np.ndarray]:
    layers = read_layers(shipped_model("learned"), examples.head)
    steps = _PASSES * len(examples.turns) // BATCH + 1
    return layer_arrays(examples.head, descend(layers, [lambda: examples], steps, rate, rng))


def _centres_and_corners(events: Events) -> tuple[Events, Events]:
    """Of each 3x3 pixels, the centre stands for a coarse sensor's pixel, and the corners for its new ones."""
    centres = events[(events.x % 3 == 1) & (events.y % 3 == 1)]
    corners = events[(events.x % 3 != 1) & (events.y % 3 != 1)]
    coarse = Events(centres.t, centres.x // 3, centres.y // 3, centres.p)
    return coarse, Events(
        corners.t, corners.x - (corners.x + 1) // 3, corners.y - (corners.y + 1) // 3, corners.p
    )


def _sample(streams: Iterable[Stream], rng: np.random.Generator) -> list[Events]:
    kept: list[tuple[float, Events]] = []
    for stream in streams:
        for excerpt in batches(stream, _EXCERPT_EVENTS):
            kept = sorted([*kept, (rng.random(), excerpt)], key=lambda entry: entry[0])
            while sum(len(events) for _, events in kept) > _MOST_EVENTS:
                kept.pop()
    return [events for _, events in kept]


def build_shipped(folder: Path) -> None:
    """About a quarter of an hour on one core."""
    arrays = (
        _shipped_spreading() | _shipped_sharing((2,), 2000, 8000) | _shipped_sharing((3, 4, 6), 600, 4000)
    )
    save_model(folder / "learned.npz", "learned", arrays)


def _shipped_spreading() -> dict[str, np.ndarray]:
    rng = np.random.default_rng(0)

    def examples(first_seed: int) -> SpreadingExamples:
        pairs = (twin_recordings(seed, 48) for seed in range(first_seed, first_seed + 220))
        return SpreadingExamples((pair for pair in pairs if len(pair[0])), rng)

    layers = random_layers(SPREAD, (192, 128, 96), rng)
    layers[-1][-1, :8] = np.repeat([1.5, -1.5], 4)  # Start as copying: one event for each new pixel.
    rounds = [partial(examples, 1000 * n) for n in range(8)]
    return layer_arrays(SPREAD, descend(layers, rounds, 4000, 2.5e-3, rng))


def _shipped_sharing(scales: tuple[int, ...], scenes: int, steps: int) -> dict[str, np.ndarray]:
    rng = np.random.default_rng(0)
    recordings = (
        (fine_recording(seed, 20 * scale + 8), scale) for seed, scale in zip(range(scenes), cycle(scales))
    )
    examples = SharingExamples(((fine, scale) for fine, scale in recordings if len(fine)), 3000, rng)
    layers = random_layers(examples.head, (128, 64, 64), rng)
    return layer_arrays(examples.head, descend(layers, [lambda: examples], steps, 2e-3, rng))
