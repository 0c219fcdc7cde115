"""The Python API: `read`, `write`, the filters and the commands. Each takes streams, arrays or paths."""

# Or `inspect.signature` would fail on the names that are imported only for type checking.
from __future__ import annotations

import inspect
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import update_wrapper
from pathlib import Path
from typing import TYPE_CHECKING, Any, Concatenate, Protocol, cast

import numpy as np

from evsr import spatial, temporal
from evsr.choices import (
    POLARITIES,
    Compression,
    Disorder,
    Motion,
    Polarity,
    Test,
    TimeUnit,
    TrainableMethod,
    View,
)
from evsr.datasets import finding, splitting
from evsr.datasets.splitting import Clip as Clip
from evsr.errors import UsageError
from evsr.events import CHUNK_EVENTS, checked_duration
from evsr.events import Events as Events
from evsr.events import Stream as Stream
from evsr.filters import orientation
from evsr.formats import table
from evsr.formats.base import ReadOptions
from evsr.formats.reading import Timing, open_stream
from evsr.formats.writing import write_stream
from evsr.layouts import FileLayout
from evsr.maps import counting
from evsr.metrics.results import Comparison as Comparison
from evsr.metrics.results import Evaluation as Evaluation
from evsr.metrics.results import Info as Info
from evsr.runtime.atomic import refuse_overlap
from evsr.runtime.threads import set_threads as set_threads

if TYPE_CHECKING:
    from evsr.formats.memory import InMemory

FileName = str | os.PathLike[str]
StreamLike = Stream | np.ndarray | Mapping[str, Any] | FileName
Region = tuple[int, int, int, int]


def read(
    source: FileName | InMemory,
    *,
    format: str | None = None,
    sensor: tuple[int, int] | None = None,
    extent: tuple[int, int] | None = None,
    stream: str | None = None,
    columns: str | None = None,
    time_unit: TimeUnit | None = None,
    round_coordinates: bool = False,
    start_us: int | None = None,
    stop_us: int | None = None,
    absolute_time: bool = False,
    zero_time: bool = False,
    disorder: Disorder = "strays",
    salvage: bool = False,
    flip_x: bool = False,
    flip_y: bool = False,
    transpose: bool = False,
    invert_polarity: bool = False,
    crop: Region | None = None,
    polarity: Polarity | None = None,
    drop_hot_pixels: bool = False,
    denoise_us: int | None = None,
    lag_us: int | None = None,
    chunk_size: int = CHUNK_EVENTS,
) -> Stream:
    """Open a file, `"-"` for stdin, `"tcp://host:port"`, or events in memory, as a lazy stream.

    Those are a structured or N×4 array, a dict of columns, or a list or an iterator of such chunks.
    The keywords are the command line's reader options, and apply in the order listed. `sensor` is
    (width, height), `crop` is (x, y, width, height), and `polarity` is "on" or "off". `extent` is a size to
    assume only if the file stores none, as a folder run does. `lag_us` is the most recording time that
    reading, the later steps and `write` together may hold back.
    """
    if sensor is not None and len(sensor) != 2:
        raise UsageError(f"sensor is (width, height), not {sensor!r}")
    size = None if sensor is None else (int(sensor[0]), int(sensor[1]))
    cleans = crop is not None or polarity or drop_hot_pixels or denoise_us
    if start_us is None and cleans and not absolute_time:
        start_us = 0  # Count maps then keep the recording's grid, even if its first event is removed.
    lag_us = None if lag_us is None else checked_duration(lag_us, "the lag")
    timing = Timing(
        _whole_us(start_us), _whole_us(stop_us), bool(zero_time), disorder, bool(absolute_time), lag_us
    )
    options = ReadOptions(
        format,
        size,
        stream,
        columns,
        time_unit,
        salvage,
        chunk_size,
        extent,
        round_coordinates=round_coordinates,
    )
    events = open_stream(source, options, timing)
    events = orient(
        events, flip_x=flip_x, flip_y=flip_y, transpose=transpose, invert_polarity=invert_polarity
    )
    return cleaned(events, crop, polarity, drop_hot_pixels, denoise_us)


def cleaned(
    events: Stream, region: Region | None, polarity: Polarity | None, hot_pixels: bool, denoise_us: int | None
) -> Stream:
    """Apply the chosen filters in the order of the reading options."""
    events = events if region is None else crop(events, *region)
    events = events if polarity is None else keep_polarity(events, polarity)
    events = drop_hot_pixels(events) if hot_pixels else events
    return events if denoise_us is None else denoise(events, denoise_us)


def _whole_us(time_us: float | None) -> int | None:
    if time_us is not None and time_us % 1 != 0:
        raise UsageError(f"start_us and stop_us are whole numbers of microseconds, not {time_us}")
    return None if time_us is None else int(time_us)


def write(
    events: StreamLike,
    target: FileName,
    *,
    format: str | FileLayout | None = None,
    compression: Compression | None = None,
) -> None:
    """Run a stream into a file, `"-"` for stdout, or `"tcp://:port"`. A file appears whole or not at all.

    `format` is a name from `evsr formats`, or a stream's `layout` to write as its input was written.
    """
    stream = _stream(events)
    refuse_overlap(stream.report.get("inputs", ()), [target])
    write_stream(stream, os.fspath(target), format, compression)


def write_count_maps(maps: counting.CountMaps, target: FileName) -> None:
    """Run the result of `count_map` into a .npy, .h5 or .png file."""
    from evsr.maps import writing as count_maps

    count_maps.write_count_maps(maps, target)


def write_companion(
    events: Stream, source: FileName, target: FileName, *, label_unit: TimeUnit | None = None
) -> None:
    """Write a file that goes with the input of `events` so that it goes with `events`.

    `NAME_bbox.npy`, `NAME_labels.csv` and `calib.txt` are mapped through every step. Others are copied.
    """
    from evsr.datasets import annotations

    refuse_overlap([source], [target])
    annotations.carry(Path(source), Path(target), annotations.Change.of(events), label_unit)


def _stream(events: StreamLike) -> Stream:
    return events if isinstance(events, Stream) else read(events)


def _streams(recordings: StreamLike | Iterable[StreamLike]) -> Iterator[Stream]:
    """A folder stands for its recordings, in natural order."""
    one = isinstance(recordings, Stream | np.ndarray | Mapping | str | os.PathLike)
    each: Any
    for each in [recordings] if one else recordings:  # type: ignore[union-attr]
        if isinstance(each, str | os.PathLike) and table.is_dataset(each):
            yield from map(read, finding.find_recordings([os.fspath(each)]))
        else:
            yield _stream(each)


def orient(
    events: StreamLike,
    *,
    flip_x: bool = False,
    flip_y: bool = False,
    transpose: bool = False,
    invert_polarity: bool = False,
) -> Stream:
    """Mirror along the input's axes, then swap x and y, then swap ON and OFF."""
    return orientation.orient(
        _stream(events), flip_x=flip_x, flip_y=flip_y, transpose=transpose, invert_polarity=invert_polarity
    )


def crop(events: StreamLike, x: int, y: int, width: int, height: int) -> Stream:
    """Keep the rectangle whose top left pixel is (`x`, `y`). It becomes the sensor."""
    from evsr.filters import selection

    return selection.crop(_stream(events), x, y, width, height)


def keep_polarity(events: StreamLike, polarity: Polarity) -> Stream:
    """Keep only the "on" events, or only the "off" events."""
    from evsr.filters import selection

    if polarity not in POLARITIES:
        raise UsageError(f"polarity is 'on' or 'off', not {polarity!r}")
    return selection.keep_polarity(_stream(events), polarity == "on")


def drop_hot_pixels(events: StreamLike) -> Stream:
    """Remove every event of the pixels that `info` counts as hot."""
    from evsr.filters import hot_pixels

    return hot_pixels.drop_hot_pixels(_stream(events))


def denoise(events: StreamLike, window_us: int) -> Stream:
    """Keep an event only if one of its eight neighbours fired less than `window_us` before it."""
    from evsr.filters import noise

    return noise.drop_noise(_stream(events), window_us)


class _Step[**Options, Result](Protocol):
    def __call__(self, events: StreamLike, *arguments: Options.args, **options: Options.kwargs) -> Result: ...


def _for_any_recording[**Options, Result](
    step: Callable[Concatenate[Stream, Options], Result],
) -> _Step[Options, Result]:
    """The same function, whose first parameter is `events` and takes paths and arrays too."""

    def apply(events: StreamLike, *arguments: Options.args, **options: Options.kwargs) -> Result:
        return step(_stream(events), *arguments, **options)

    signature = inspect.signature(step)
    first, *others = signature.parameters.values()
    parameters = [first.replace(name="events", annotation=StreamLike), *others]
    vars(apply)["__signature__"] = signature.replace(parameters=parameters)
    # With our own module's name left on it, pickle finds it here, and can send it to another process.
    update_wrapper(apply, step, ("__name__", "__qualname__", "__doc__"))
    return apply


count_map = _for_any_recording(counting.count_map)
downscale = _for_any_recording(spatial.downscale)
upscale_spatial = _for_any_recording(spatial.upscale_spatial)
upsample_temporal = _for_any_recording(temporal.upsample_temporal)
split = _for_any_recording(splitting.split)


def concat(recordings: StreamLike | Iterable[StreamLike], *, end_to_end: bool = False) -> Stream:
    """Join recordings of one sensor, or a folder's, by time. At equal times the earlier input comes first.

    With `end_to_end`, each is moved to begin 1 µs after the one before it instead.
    """
    from evsr.datasets import joining

    return joining.concat(list(_streams(recordings)), end_to_end)


def info(events: StreamLike) -> Info:
    """Read a recording through, and return what `evsr info --json` prints."""
    from evsr.metrics.summary import summarise

    stream = _stream(events)
    summary = summarise(stream)
    size = {"width": stream.width, "height": stream.height}
    return cast(Info, {"format": None, **size, **summary, **stream.report, "steps": list(stream.steps)})


def dfrf(
    reference: StreamLike, candidate: StreamLike, *, bin_us: int = 500, plot: FileName | None = None
) -> float:
    """The difference between two rate curves, in percent. With `plot`, also draw them in that PNG file."""
    if plot is not None:
        from evsr.pictures.rates import plot_dfrf

        return plot_dfrf(_stream(reference), _stream(candidate), plot, bin_us)
    from evsr.metrics import rates

    return rates.dfrf(_stream(reference), _stream(candidate), bin_us)


def compare(truth: StreamLike, candidate: StreamLike) -> Comparison:
    """Return what `evsr compare --json` prints: counts and distances, None where one is undefined."""
    from evsr.metrics import comparison

    return comparison.compare(_stream(truth), _stream(candidate))


def find_pairs(first: FileName, second: FileName) -> dict[str, tuple[str, str]]:
    """For `compare` and `dfrf`: two folders' recordings, by their common path without the extension."""
    return finding.find_pairs(os.fspath(first), os.fspath(second))


def evaluate(
    recordings: StreamLike | Iterable[StreamLike],
    *,
    tests: Sequence[Test] = (),
    methods: Sequence[str] = (),
    models: Sequence[FileName] = (),
    motion: Motion | None = None,
    seed: int = 0,
) -> dict[str, Evaluation]:
    """Return what `evsr evaluate --json` prints: by test, each method's scores beside the baseline's.

    By default the default methods take all tests. `motion` is that of the temporal methods.
    """
    from evsr.datasets.evaluation import Trials

    trials = Trials(_several(tests), _several(methods), _several(models), motion, seed)
    for stream in _streams(recordings):
        trials.add(stream)
    return trials.results()


def _several(names: Any) -> Sequence[Any]:
    return [names] if isinstance(names, str | os.PathLike) else names


def train(
    recordings: StreamLike | Iterable[StreamLike],
    target: FileName,
    *,
    method: TrainableMethod = "learned",
    scale: int = 2,
    seed: int = 0,
) -> None:
    """Fit a model for `upscale_spatial(..., model=target)` to one recording or several."""
    from evsr import training

    training.train(_streams(recordings), target, method=method, scale=scale, seed=seed)


def render(
    recordings: StreamLike | Iterable[StreamLike],
    target: FileName,
    *,
    view: View = "frames",
    window_us: int | None = None,
    labels: Sequence[str] | None = None,
    fps: float = 25,
    zoom: Region | None = None,
) -> None:
    """Draw one recording, or several side by side, as a .png, .pdf, .svg, .gif or .mp4, or as `%04d.png`.

    `view` may also be "xyt". `zoom` is (x, y, width, height) in the first one's pixels.
    """
    from evsr.pictures import render as pictures

    pictures.render(
        list(_streams(recordings)), target, view=view, window_us=window_us, labels=labels, fps=fps, zoom=zoom
    )
