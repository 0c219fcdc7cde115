"""The simulator, and what fits models to recordings."""

import os
from collections.abc import Iterable

from evsr.choices import TRAINABLE_METHODS
from evsr.errors import UsageError
from evsr.events import Stream
from evsr.spatial.model_file import save_model
from evsr.spatial.options import checked_scale, checked_seed, either


def train(
    streams: Iterable[Stream],
    path: str | os.PathLike[str],
    *,
    method: str = "learned",
    scale: int = 2,
    seed: int = 0,
) -> None:
    """Fit `learned` or `ssr` to recordings, by shrinking them by `scale` and learning to restore them."""
    scale, seed = checked_scale(scale), checked_seed(seed)
    if method not in TRAINABLE_METHODS:
        raise UsageError(f"the method to train must be {either(TRAINABLE_METHODS)}, not {method!r}")
    if method == "ssr":
        from evsr.training.dictionary import fit
    else:
        from evsr.training.learned import fit
    save_model(path, method, fit(streams, scale, seed))
