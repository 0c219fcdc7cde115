"""Weights for `learned`: the shipped ones from the simulator, and users' from their own recordings."""

from collections.abc import Iterable
from functools import partial
from itertools import cycle
from pathlib import Path

import numpy as np

from evsr.errors import DataError
from evsr.events import Events, Stream
from evsr.jit import kernel
from evsr.spatial.learned.network import (
    SHARE_MORE,
    SHARE_TWO,
    SPREAD,
    layer_arrays,
    read_layers,
    sharing_head,
)
from evsr.spatial.model_file import save_model, shipped_model
from evsr.training.learned_descent import BATCH, descend, random_layers
from evsr.training.learned_examples import SharingExamples, SpreadingExamples
from evsr.training.learned_scenes import fine_recording, twin_recordings
from evsr.windows import batches

_FEWEST_EVENTS = 10_000
_MOST_EVENTS = 300_000
_EXCERPT_EVENTS = 150_000


def fit(streams: Iterable[Stream], scale: int, seed: int) -> dict[str, np.ndarray]:
    """The arrays of a model: the shipped ones, tuned to restore these recordings after shrinking them.

    Time and memory are bounded, since only a random sample of excerpts is used.
    """
    rng = np.random.default_rng(seed)
    excerpts = _sample(streams, rng)
    count = sum(map(len, excerpts))
    if count < _FEWEST_EVENTS:
        raise DataError(f"{count:,} events are too few to train on; give at least {_FEWEST_EVENTS:,}")
    shipped = shipped_model("learned")
    arrays = dict(shipped.arrays)
    sharing = SharingExamples(((fine, scale) for fine in excerpts), _EXCERPT_EVENTS, rng)
    layers = read_layers(shipped, sharing_head(scale))
    arrays |= layer_arrays(sharing.head, descend(layers, [lambda: sharing], 4 * count // BATCH, 3e-4, rng))
    return arrays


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
