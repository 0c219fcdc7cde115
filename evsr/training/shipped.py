"""The shipped networks, which learn from the simulator alone."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from evsr.events import Events
from evsr.field import kernels
from evsr.field.network import Head, layer_arrays
from evsr.models import save_model
from evsr.spatial.learned.finer import FINER
from evsr.spatial.learned.restoring import restoring_head
from evsr.temporal.learned import DENSER
from evsr.training import fields, restoring
from evsr.training.clips import PIXEL_US, Clip, clip
from evsr.training.descent import Batch, descend, random_layers
from evsr.training.pairs import Pair, denser_pair, finer_pair, sometimes_ticked

CLIPS = 2000


def build(folder: Path) -> None:
    clips = [clip(seed) for seed in range(CLIPS)]
    arrays = finer_network(clips) | restoring_network(clips, (2,)) | restoring_network(clips, (3, 4, 3, 4, 6))
    save_model(folder / "learned.npz", "learned", arrays)
    save_model(folder / "temporal.npz", "temporal", denser_network(clips))


def finer_network(clips: Sequence[Clip], steps: int = 16_000) -> dict[str, np.ndarray]:
    return layer_arrays(FINER, _rate_layers(FINER, (128, 96, 64), finer_pair, clips, steps))


def denser_network(clips: Sequence[Clip], steps: int = 10_000) -> dict[str, np.ndarray]:
    layers = _rate_layers(DENSER, (64, 64, 64), denser_pair, clips, steps)
    # The likeliest kernels hedge on where an edge is, which would thicken it. So they are made slimmer.
    kernels.raw_shapes(layers[-1][-1:])[0, :, kernels.ACROSS : kernels.ALONG + 1] += -0.2, 0.2
    return layer_arrays(DENSER, layers)


def restoring_network(
    clips: Sequence[Clip], scales: tuple[int, ...], steps: int = 5000
) -> dict[str, np.ndarray]:
    head, rng = restoring_head(scales[0]), np.random.default_rng(0)

    def recording() -> Events:
        return sometimes_ticked(clips[int(rng.integers(len(clips)))].events, PIXEL_US, rng)

    def draw() -> Batch:
        return restoring.batch(recording, int(rng.choice(scales)), rng)

    return layer_arrays(head, descend(random_layers(head, (128, 64, 64), rng), draw, steps, 2e-3))


def _rate_layers(
    head: Head,
    hidden: tuple[int, ...],
    pair: Callable[[Clip, np.random.Generator], Pair],
    clips: Sequence[Clip],
    steps: int,
) -> list[np.ndarray]:
    rng = np.random.default_rng(0)

    def draw() -> Batch:
        return fields.batch(head, lambda: pair(clips[int(rng.integers(len(clips)))], rng), rng)

    return descend(fields.first_layers(head, hidden, rng), draw, steps, 4e-3)
