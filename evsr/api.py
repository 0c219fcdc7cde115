"""`read` and `write`: the two ends of every pipeline."""

import os

import numpy as np

from evsr.errors import UsageError
from evsr.events import CHUNK_EVENTS, Stream
from evsr.formats.base import ReadOptions
from evsr.formats.reading import Timing, open_stream
from evsr.formats.writing import write_stream
from evsr.orientation import orient
from evsr.parallel import set_threads as set_threads


def read(
    source: str | os.PathLike[str] | np.ndarray,
    *,
    format: str | None = None,
    sensor: tuple[int, int] | None = None,
    stream: str | None = None,
    columns: str | None = None,
    time_unit: str | None = None,
    start_us: int | None = None,
    stop_us: int | None = None,
    zero_time: bool = False,
    disorder: str = "strays",
    salvage: bool = False,
    flip_x: bool = False,
    flip_y: bool = False,
    transpose: bool = False,
    invert_polarity: bool = False,
    crop: tuple[int, int, int, int] | None = None,
    polarity: str | None = None,
    drop_hot_pixels: bool = False,
    denoise_us: int | None = None,
    chunk_size: int = CHUNK_EVENTS,
) -> Stream:
    """Open a file, `"-"` for stdin, or a structured or N×4 array, as a lazy stream.

    The keywords are the command line's reader options, and apply in the order listed. `sensor` is
    (width, height), `crop` is (x, y, width, height), and `polarity` is "on" or "off".
    """
    if polarity not in (None, "on", "off"):
        raise UsageError(f"polarity is 'on' or 'off', not {polarity!r}")
    size = None if sensor is None else (int(sensor[0]), int(sensor[1]))
    options = ReadOptions(format, size, stream, columns, time_unit, salvage, chunk_size)
    events = open_stream(source, options, Timing(start_us, stop_us, zero_time, disorder))
    events = orient(
        events, flip_x=flip_x, flip_y=flip_y, transpose=transpose, invert_polarity=invert_polarity
    )
    if crop is not None or polarity is not None:
        from evsr.filters import selection

        events = events if crop is None else selection.crop(events, *crop)
        events = events if polarity is None else selection.keep_polarity(events, polarity == "on")
    if drop_hot_pixels:
        from evsr.filters import hot_pixels

        events = hot_pixels.drop_hot_pixels(events)
    if denoise_us is not None:
        from evsr.filters import noise

        events = noise.drop_noise(events, denoise_us)
    return events


def write(
    events: Stream | np.ndarray,
    target: str | os.PathLike[str],
    *,
    format: str | None = None,
    compression: str | None = None,
) -> None:
    """Run a stream into a file, or `"-"` for stdout. The file appears whole or not at all."""
    write_stream(as_stream(events), os.fspath(target), format, compression)


def as_stream(events: Stream | np.ndarray | str | os.PathLike[str]) -> Stream:
    return events if isinstance(events, Stream) else read(events)
