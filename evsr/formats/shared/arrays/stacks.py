"""Frames as EVREAL and MVSEC keep them: one array of pictures, and one of their times."""

import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager

import numpy as np

from evsr.errors import DamageError
from evsr.events import MAX_PIXELS, MAX_TIME_US
from evsr.formats.base import Source
from evsr.formats.shared.arrays.rows import UnreadableError
from evsr.formats.shared.arrays.tables import Array
from evsr.formats.shared.columns.conversion import microseconds
from evsr.sides.items import Frame
from evsr.sides.streams import SideStream

_MOST_FRAMES = 1 << 24
_MOST_CHANNELS = 4

Opened = tuple[np.ndarray, Callable[[int], np.ndarray]]
"""The times of the frames that are stored, and what reads a picture by its index."""


def stacked_frames(
    source: Source,
    arrays: tuple[Array, Array],
    open_stack: Callable[[], AbstractContextManager[Opened]],
    unit: str,
    salvage: bool,
) -> tuple[SideStream[Frame], ...]:
    """Nothing, unless the `arrays` are pictures and a time for each. Reading may raise `UnreadableError`."""
    pictures, times = arrays
    if len(pictures.shape) not in (3, 4) or any(array.dtype.kind not in "iuf" for array in arrays):
        return ()
    count, height, width, channels = (*pictures.shape, 1)[:4]
    fits = 0 < height * width <= MAX_PIXELS and 0 < channels <= _MOST_CHANNELS
    if not (fits and 0 < count == math.prod(times.shape) <= _MOST_FRAMES):
        return ()

    def damaged(problem: str) -> None:
        if not salvage:
            raise source.error(f"{problem}; --salvage leaves those frames out", DamageError)
        source.notice(f"{problem}; left those frames out")

    def frames(start_us: int, stop_us: int) -> Iterator[Frame]:
        source.check_unchanged()
        try:
            with open_stack() as (stamps, picture):
                t_us = microseconds(stamps.ravel(), unit)
                is_sound = np.isfinite(stamps.ravel()) & (t_us > -MAX_TIME_US) & (t_us < MAX_TIME_US)
                if lost := count - int(is_sound.sum()):
                    damaged(f"{lost:,} frames of {pictures.path} are cut off or have no time")
                for at in np.flatnonzero(is_sound & (t_us >= start_us) & (t_us < stop_us)).tolist():
                    pixels = picture(at).astype(pictures.dtype.newbyteorder("="), copy=False)
                    yield Frame(int(t_us[at]), pixels.reshape(height, width) if channels == 1 else pixels)
        except UnreadableError as error:
            damaged(f"{pictures.path} cannot be read to its end ({error})")

    return (SideStream("frames", frames, f"{count:,} frames", (width, height)),)
