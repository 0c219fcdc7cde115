"""The Python API: `read`, `write` and one function per command. Each takes streams, arrays or paths."""

import os
from collections.abc import Callable, Iterable, Sequence
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

import numpy as np

from evsr import spatial, temporal
from evsr.errors import UsageError
from evsr.events import CHUNK_EVENTS
from evsr.events import Events as Events
from evsr.events import Stream as Stream
from evsr.filters.orientation import orient
from evsr.formats.base import ReadOptions
from evsr.formats.reading import Timing, open_stream
from evsr.formats.writing import write_stream
from evsr.maps import counting
from evsr.runtime.threads import set_threads as set_threads

Path = str | os.PathLike[str]
Recording = Stream | np.ndarray | Path

_Options = ParamSpec("_Options")
_Result = TypeVar("_Result")


def read(
    source: Path | np.ndarray,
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
    if sensor is not None and len(sensor) != 2:
        raise UsageError(f"sensor is (width, height), not {sensor!r}")
    size = None if sensor is None else (int(sensor[0]), int(sensor[1]))
    if start_us is None and (crop is not None or polarity or drop_hot_pixels or denoise_us):
        start_us = 0  # Count maps then keep the recording's grid, even if its first event is removed.
    timing = Timing(_whole_us(start_us), _whole_us(stop_us), bool(zero_time), disorder)
    options = ReadOptions(format, size, stream, columns, time_unit, salvage, chunk_size)
    events = open_stream(source, options, timing)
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


def _whole_us(time_us: float | None) -> int | None:
    if time_us is not None and time_us % 1 != 0:
        raise UsageError(f"start_us and stop_us are whole numbers of microseconds, not {time_us}")
    return None if time_us is None else int(time_us)


def write(
    events: Recording, target: Path, *, format: str | None = None, compression: str | None = None
) -> None:
    """Run a stream into a file, or `"-"` for stdout. The file appears whole or not at all."""
    write_stream(_stream(events), os.fspath(target), format, compression)


def write_count_maps(maps: counting.CountMaps, target: Path) -> None:
    """Run the result of `count_map` into a .npy, .h5 or .png file."""
    from evsr.maps import writing as count_maps

    count_maps.write_count_maps(maps, target)


def _stream(events: Recording) -> Stream:
    return events if isinstance(events, Stream) else read(events)


def _streams(recordings: Recording | Iterable[Recording]) -> Iterable[Stream]:
    one = isinstance(recordings, Stream | np.ndarray | str | os.PathLike)
    return map(_stream, [recordings] if one else recordings)  # type: ignore[arg-type]


def _for_any_recording(
    step: Callable[Concatenate[Stream, _Options], _Result],
) -> Callable[Concatenate[Recording, _Options], _Result]:
    @wraps(step)
    def apply(events: Recording, /, *arguments: _Options.args, **options: _Options.kwargs) -> _Result:
        return step(_stream(events), *arguments, **options)

    return apply


count_map = _for_any_recording(counting.count_map)
downscale = _for_any_recording(spatial.downscale)
upscale_spatial = _for_any_recording(spatial.upscale_spatial)
upsample_temporal = _for_any_recording(temporal.upsample_temporal)


def info(events: Recording) -> dict[str, Any]:
    """Read a recording through, and return what `evsr info --json` prints."""
    from evsr.metrics.summary import summarise

    stream = _stream(events)
    summary = summarise(stream)
    size = {"width": stream.width, "height": stream.height}
    return {"format": None, **size, **summary, **stream.report, "steps": list(stream.steps)}


def dfrf(reference: Recording, candidate: Recording, *, bin_us: int = 500, plot: Path | None = None) -> float:
    """The difference between two rate curves, in percent. With `plot`, also draw them in that PNG file."""
    if plot is not None:
        from evsr.pictures.rates import plot_dfrf

        return plot_dfrf(_stream(reference), _stream(candidate), plot, bin_us)
    from evsr.metrics import rates

    return rates.dfrf(_stream(reference), _stream(candidate), bin_us)


def compare(truth: Recording, candidate: Recording) -> dict[str, Any]:
    """Return what `evsr compare --json` prints: counts and distances, None where one is undefined."""
    from evsr.metrics import comparison

    return comparison.compare(_stream(truth), _stream(candidate))


def train(
    recordings: Recording | Iterable[Recording],
    target: Path,
    *,
    method: str = "learned",
    scale: int = 2,
    seed: int = 0,
) -> None:
    """Fit a model for `upscale_spatial(..., model=target)` to one recording or several."""
    from evsr import training

    training.train(_streams(recordings), target, method=method, scale=scale, seed=seed)


def render(
    recordings: Recording | Iterable[Recording],
    target: Path,
    *,
    view: str = "frames",
    window_us: int | None = None,
    labels: Sequence[str] | None = None,
    fps: float = 25,
) -> None:
    """Draw one recording, or several side by side, as a .png, .gif or .mp4. `view` may also be "xyt"."""
    from evsr.pictures import render as pictures

    pictures.render(
        list(_streams(recordings)), target, view=view, window_us=window_us, labels=labels, fps=fps
    )
