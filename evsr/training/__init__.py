"""The simulator, and what fits models to recordings."""

import os
from collections.abc import Iterable
from importlib import import_module

from evsr.checks import checked_seed, either
from evsr.choices import TRAINABLE_METHODS, TrainableMethod
from evsr.errors import UsageError
from evsr.events import Stream
from evsr.models import model_bytes
from evsr.runtime.atomic import atomic
from evsr.spatial.options import checked_scale


def train(
    streams: Iterable[Stream],
    path: str | os.PathLike[str],
    *,
    method: TrainableMethod = "learned",
    scale: int = 2,
    seed: int = 0,
) -> None:
    """Fit `learned` or `ssr` to recordings, which are made coarser to show what a finer sensor adds."""
    scale, seed = checked_scale(scale), checked_seed(seed)
    if method not in TRAINABLE_METHODS:
        raise UsageError(f"the method to train must be {either(TRAINABLE_METHODS)}, not {method!r}")
    trainer = import_module("evsr.training.dictionary" if method == "ssr" else "evsr.training.learned")
    with atomic(path) as partial:  # First, so that a path that cannot be written costs no training.
        partial.write_bytes(model_bytes(method, trainer.fit(streams, scale, seed)))
