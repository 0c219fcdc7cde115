"""The default spatial method's networks, tuned to a user's own recordings."""

from collections.abc import Callable, Iterable

import numpy as np

from evsr.errors import DataError, notice
from evsr.events import Events, Stream
from evsr.field.network import Head, layer_arrays, read_layers
from evsr.metrics.pixels import hot_events
from evsr.models import shipped_model
from evsr.spatial.learned.finer import FINER
from evsr.spatial.learned.restoring import restoring_head
from evsr.training import fields, restoring
from evsr.training.descent import Batch, descend
from evsr.training.pairs import Pair, every_third_pixel
from evsr.windows import batches

_FEWEST_EVENTS = 10_000
_EXCERPT_EVENTS = 1 << 17
_MOST_EVENTS = 8 * _EXCERPT_EVENTS
_EVENTS_PER_STEP, _MOST_STEPS = 600, 250


def fit(streams: Iterable[Stream], scale: int, seed: int) -> dict[str, np.ndarray]:
    """The arrays of a model. Only a random sample of excerpts is used, so memory is bounded."""
    rng = np.random.default_rng(seed)
    excerpts = _sample(streams, rng)
    counts = np.array([len(events) for events in excerpts], float)
    if counts.sum() < _FEWEST_EVENTS:
        raise DataError(
            f"{counts.sum():,.0f} events are too few to train on; give at least {_FEWEST_EVENTS:,}"
        )
    steps = min(int(counts.sum()) // _EVENTS_PER_STEP, _MOST_STEPS)

    def excerpt() -> Events:
        return excerpts[rng.choice(len(excerpts), p=counts / counts.sum())]

    def pair() -> Pair:
        events = excerpt()
        return every_third_pixel(events, events, tuple(rng.integers(3, size=2).tolist()), rng)

    def tuned(head: Head, draw: Callable[[], Batch], rate: float) -> dict[str, np.ndarray]:
        return layer_arrays(head, descend(read_layers(shipped_model("learned"), head), draw, steps, rate))

    arrays = dict(shipped_model("learned").arrays)
    arrays |= tuned(restoring_head(scale), lambda: restoring.batch(excerpt, scale, rng), 1e-3)
    try:
        return arrays | tuned(FINER, lambda: fields.batch(FINER, pair, rng), 3e-3)
    except fields.NoExampleError:
        notice("too few pixels are active to train for gains above 1, so those stay as shipped")
        return arrays


def _sample(streams: Iterable[Stream], rng: np.random.Generator) -> list[Events]:
    """Without hot pixels, which no neighbour predicts."""
    kept: list[tuple[float, Events]] = []
    for stream in streams:
        for excerpt in batches(stream, _EXCERPT_EVENTS):
            events = excerpt[~hot_events(excerpt, stream.width, stream.height)]
            kept = sorted([*kept, (rng.random(), events)], key=lambda entry: entry[0])
            while sum(len(events) for _, events in kept) > _MOST_EVENTS:
                kept.pop()
    return [events for _, events in kept]
