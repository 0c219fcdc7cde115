"""Batches for the restoring networks: shrunk recordings, with the new pixel that each event came from."""

from collections.abc import Callable

import numpy as np

from evsr.events import Events
from evsr.field.features import UNIT
from evsr.field.tracks import Tracks
from evsr.spatial.learned.restoring import TURNED_POINTS, VIEW, interpolation, probabilities, upright
from evsr.training.descent import Batch, described

_EXAMPLES = 6
_EXAMPLE_EVENTS = 500
_CONTEXT_EVENTS = 20_000


def batch(recording: Callable[[], Events], scale: int, rng: np.random.Generator) -> Batch:
    """The loss is cross-entropy."""
    parts = [_example(recording(), scale, rng) for _ in range(_EXAMPLES)]
    features, turns, cells = map(np.concatenate, zip(*parts, strict=True))

    def slopes(outputs: np.ndarray) -> np.ndarray:
        errors = probabilities(upright(outputs, turns), scale)
        errors[cells, np.arange(len(cells))] -= 1
        return np.take_along_axis((interpolation(scale) @ errors).T, TURNED_POINTS[turns], 1)

    return Batch(features * np.float32(1 / UNIT), slopes)


def _example(fine: Events, scale: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    at = int(rng.integers(max(len(fine) - _EXAMPLE_EVENTS, 0) + 1))
    first = min(at, _CONTEXT_EVENTS)
    fine = fine[at - first : at + _EXAMPLE_EVENTS + _CONTEXT_EVENTS]
    last = min(first + _EXAMPLE_EVENTS, len(fine))
    coarse = Events(fine.t, fine.x // scale, fine.y // scale, fine.p)
    tracks = Tracks.of(coarse, int(coarse.x.max(initial=0)) + 1, int(coarse.y.max(initial=0)) + 1)
    features, turns, _ = described(tracks, VIEW, first, last, rng)
    return features, turns, fine.y[first:last] % scale * scale + fine.x[first:last] % scale
