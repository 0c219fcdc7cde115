"""One recording to clips, in one pass: on a grid, or by labels."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from evsr.choices import TIME_UNITS, TimeUnit
from evsr.datasets import labels as label_files
from evsr.datasets.cursor import Cursor
from evsr.datasets.finding import name_parts
from evsr.datasets.labels import Label
from evsr.errors import DataError, UsageError, notice
from evsr.events import MAX_TIME_US, Events, Stream, checked_duration
from evsr.sides.mapping import PixelMap, TimeMap

Labels = str | os.PathLike[str] | Iterable[tuple[object, int, int]]


@dataclass(frozen=True)
class Clip:
    """The half-open span from `start_us` to `stop_us`. `number` is its place on the grid or in the labels."""

    number: int
    label: str | None
    start_us: int
    stop_us: int
    events: Stream


class _Span(NamedTuple):
    start_us: int
    stop_us: int
    number: int
    label: str | None = None


@dataclass(frozen=True)
class Clips:
    """Lazy clips: iterate for one `Clip` after another, in the order of their starts.

    Reading each clip's events before taking the next makes one pass in all. Reading them later, or twice,
    takes another pass each time.
    """

    stream: Stream
    every_us: int | None
    labels: list[Label] | None
    zero_time: bool
    steps: tuple[dict[str, Any], ...]

    @property
    def width(self) -> int:
        return self.stream.width

    @property
    def height(self) -> int:
        return self.stream.height

    @property
    def pixel_map(self) -> PixelMap:
        return self.stream.pixel_map

    def __iter__(self) -> Iterator[Clip]:
        with Cursor(self.stream) as cursor:
            spans = self._on_grid(cursor, self.every_us) if self.every_us else self._labelled(cursor)
            for span, kept, again_us in spans:
                turn = [cursor.between(span.start_us, span.stop_us, again_us)]
                try:
                    yield Clip(span.number, span.label, *span[:2], self._cut(span, kept, turn))
                finally:
                    turn.clear()

    def _on_grid(self, cursor: Cursor, every_us: int) -> Iterator[tuple[_Span, TimeMap, int]]:
        """What a silence holds besides events goes with the clip after it, or else with the last one."""
        first_us = cursor.first_us(-MAX_TIME_US)
        if first_us is None:
            notice(f"{self.stream.name}: has no events, so there are no clips")
            return
        origin_us, done_us = self.stream.grid_start_us(first_us, every_us), -MAX_TIME_US
        count = number = 0
        while first_us is not None:
            number = (first_us - origin_us) // every_us
            start_us = origin_us + number * every_us
            stop_us = min(start_us + every_us, MAX_TIME_US)
            if self.zero_time:
                kept = TimeMap(start_us, stop_us, -start_us)
            else:
                last = any(self.stream.sides) and not cursor.reaches(stop_us)
                kept = TimeMap(done_us, MAX_TIME_US if last else stop_us)
            yield _Span(start_us, stop_us, number), kept, stop_us
            count, done_us, first_us = count + 1, stop_us, cursor.first_us(stop_us)
        if count <= number:
            notice(f"{self.stream.name}: {number + 1 - count:,} windows have no events, and so no clip")

    def _labelled(self, cursor: Cursor) -> Iterator[tuple[_Span, TimeMap, int]]:
        shift_us = self.stream.time_map().shift_us if self.stream.time_map else 0
        spans = sorted(
            _Span(label.start_us + shift_us, label.stop_us + shift_us, number, label.name)
            for number, label in enumerate(self.labels or ())
        )
        begins_us, empty = cursor.first_us(-MAX_TIME_US), 0
        for span, again_us in zip(spans, [*(span.start_us for span in spans[1:]), MAX_TIME_US], strict=False):
            first_us = cursor.first_us(span.start_us)
            if first_us is None or first_us >= span.stop_us:
                empty += 1
            else:
                yield span, TimeMap(span.start_us, span.stop_us, -span.start_us * self.zero_time), again_us
        if spans and empty == len(spans) and begins_us is not None:
            raise DataError(
                f"{self.stream.name}: has no events in any label; they span {spans[0].start_us:,} to "
                f"{max(span.stop_us for span in spans):,} us of its own clock, and its events begin at "
                f"{begins_us:,} us; check the labels' clock and unit"
            )
        if empty or not spans:
            notice(f"{self.stream.name}: {empty:,} of {len(spans):,} labels have no events, and so no clip")

    def _cut(self, span: _Span, kept: TimeMap, turn: list[Iterator[Events]]) -> Stream:
        """`turn` holds the clip's share of the common pass, for as long as that can be read."""
        stream, shift_us, times = self.stream, kept.shift_us, self.stream.time_map
        own = TimeMap(span.start_us, span.stop_us, shift_us)
        started = False

        def alone() -> Iterator[Events]:
            with Cursor(stream) as cursor:
                yield from cursor.between(span.start_us, span.stop_us, MAX_TIME_US)

        def chunks() -> Iterator[Events]:
            nonlocal started
            shared, started = bool(turn) and not started, True
            for chunk in turn[0] if shared else alone():
                yield Events(chunk.t + shift_us, *chunk.columns[1:]) if shift_us else chunk
                if shared and not turn:
                    raise UsageError("a clip was begun before the next was taken; finish each clip in turn")

        return replace(
            stream.derive(chunks, {"step": "split", **own._asdict()}),
            total=None,
            origin_us=lambda: span.start_us + shift_us,
            indexed_us=lambda: None,
            sides=stream.sides.retimed(lambda: kept),
            time_map=times and (lambda: times().then(own)),
        )


def split(
    stream: Stream,
    *,
    every_us: int | None = None,
    labels: Labels | None = None,
    label_unit: TimeUnit | None = None,
    zero_time: bool = False,
) -> Clips:
    """Cut a recording into clips of `every_us`, or into one for each label. A span without events gives none.

    `labels` is a table's file, a folder that holds `NAME_labels.csv`, or rows of (class, start_us, stop_us).
    By default it is the `NAME_labels.csv` beside the recording. Labels are on the recording's own clock, and
    may overlap. `label_unit` is for a table that does not state one. With `zero_time`, each clip's times
    count from its own start.
    """
    if label_unit not in (None, *TIME_UNITS):
        raise UsageError(f"the labels' unit is one of {', '.join(TIME_UNITS)}, not {label_unit!r}")
    rows = None
    if every_us is not None:
        if labels is not None:
            raise UsageError("cut either by --every or by --labels, not both")
        every_us = checked_duration(every_us, "--every")
    elif labels is None or isinstance(labels, str | os.PathLike):
        if (file := labels_file(stream.name if stream.path else None, labels)) is None:
            raise UsageError("say where to cut: give --every a duration, or --labels a file")
        if file != labels and not os.path.exists(file):
            raise DataError(f"{stream.name}: found no {file}; give --labels or --every")
        rows = label_files.read_labels(file, label_unit).labels
    else:
        rows = [Label(str(name), int(start_us), int(stop_us)) for name, start_us, stop_us in labels]
        if any(not -MAX_TIME_US < row.start_us < row.stop_us < MAX_TIME_US for row in rows):
            raise UsageError("each label is (class, start_us, stop_us), with its stop after its start")
    step = {"step": "split", "every_us": every_us, "zero_time": bool(zero_time)}
    return Clips(stream, every_us, rows, bool(zero_time), (*stream.steps, step))


def labels_file(
    recording: str | None, labels: str | os.PathLike[str] | None
) -> str | os.PathLike[str] | None:
    """The table that `split` reads for the recording of this name, if that can be known."""
    if labels is not None and not os.path.isdir(labels):
        return labels
    if recording is None:
        return None
    return str(Path(labels or Path(recording).parent, name_parts(recording)[0] + label_files.ENDING))
