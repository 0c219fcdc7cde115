"""Drop pixels that fire by themselves."""

from collections.abc import Callable
from functools import cache

import numpy as np

from evsr.events import Events, Stream
from evsr.filters.removal import filtered
from evsr.metrics.pixels import PixelCounts, pixel_index
from evsr.runtime.spool import rereadable


def drop_hot_pixels(stream: Stream) -> Stream:
    """Remove every event of the pixels that `summarise` counts as hot.

    One mask serves the whole recording. Finding it takes an extra pass, so a pipe is copied to disk.
    """
    stream.refuse_lag("--drop-hot-pixels takes two passes, and so")
    stream = rereadable(stream)
    mask = cache(lambda: PixelCounts.of(stream).hot())

    def start_pass() -> Callable[[Events], Events]:
        hot = mask()
        return lambda chunk: chunk[np.flatnonzero(~hot[pixel_index(chunk, stream.width)])]

    def describe() -> str:
        count = np.count_nonzero(mask())
        return f"at {count:,} hot pixel{'' if count == 1 else 's'}"

    return filtered(stream, {"step": "drop_hot_pixels"}, start_pass, describe)
