"""The boundary: from any format's raw events to a stream that keeps the invariants."""

import os
from collections import ChainMap
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, dropwhile
from typing import TYPE_CHECKING, Any

from evsr.choices import DISORDERS, TIME_UNITS
from evsr.errors import DamageError, DataError, UsageError
from evsr.events import MAX_TIME_US, Events, Lag, Stream, Tick, check_size
from evsr.formats import ordering, plausibility, table
from evsr.formats.base import ReadOptions, Recording, Source
from evsr.formats.opening import open_recording
from evsr.formats.shared.room import FileChunks
from evsr.runtime.threads import with_pauses
from evsr.sides.mapping import TimeMap

if TYPE_CHECKING:
    from evsr.formats.memory import InMemory

MAX_CHUNK_EVENTS = 1 << 24


@dataclass(frozen=True)
class Timing:
    """Which part of a recording to read, and what to do about its clock."""

    start_us: int | None = None
    stop_us: int | None = None
    zero_time: bool = False
    disorder: str = DISORDERS[0]
    absolute_time: bool = False
    """Whether the range and window grids count from the clock's zero, not from the first event."""
    lag_us: int | None = None

    @property
    def lag(self) -> Lag | None:
        return None if self.lag_us is None else Lag(self.lag_us)


def check_options(options: ReadOptions, timing: Timing) -> None:
    if options.format is not None:
        table.named(options.format)
        if ":" in options.format:
            raise UsageError("--from takes only a format's name; give an input's order with --columns")
    if options.sensor is not None:
        check_size(*options.sensor)
    if options.time_unit not in (None, *TIME_UNITS):
        raise UsageError(f"the time unit is one of {', '.join(TIME_UNITS)}, not {options.time_unit!r}")
    if not 1 <= options.chunk_size <= MAX_CHUNK_EVENTS:
        raise UsageError(f"the chunk size is 1 to {MAX_CHUNK_EVENTS:,} events, not {options.chunk_size}")
    if timing.disorder not in DISORDERS:
        raise UsageError(f"disorder is one of {', '.join(DISORDERS)}, not {timing.disorder!r}")
    if timing.lag and timing.disorder != DISORDERS[0]:
        raise UsageError(f"--disorder {timing.disorder} cannot keep a --lag; leave one of them out")
    if timing.absolute_time:
        if timing.start_us is not None and timing.stop_us is not None and timing.stop_us <= timing.start_us:
            raise UsageError("--stop must be later than --start")
    elif (start_us := timing.start_us or 0) < 0 or (
        timing.stop_us is not None and timing.stop_us <= start_us
    ):
        raise UsageError("--start must be 0 or more, and --stop later than it")


def open_stream(origin: str | os.PathLike[str] | InMemory, options: ReadOptions, timing: Timing) -> Stream:
    """Read the header now, and the events when the stream is iterated."""
    check_options(options, timing)
    source, recording = _open(origin, replace(options, live=timing.lag is not None))
    reader = _Reader(source, recording, options, timing)
    chosen = {name: value for name, value in vars(timing).items() if value != getattr(Timing(), name)}
    # Joining moves each part of the recording by its own amount, and side streams cannot say which is theirs.
    joins = timing.disorder == "join"
    sides = replace(recording.sides, frames=(), imu=(), triggers=()) if joins else recording.sides
    total = None if timing.start_us or timing.stop_us else recording.total
    return Stream(
        *reader.size,
        FileChunks(reader.chunks, total) if total and source.origin else reader.chunks,
        name=source.name,
        total=total,
        origin_us=reader.origin_us,
        steps=recording.steps + (({"step": "read", **chosen},) if chosen else ()),
        report=ChainMap(reader.report),
        sides=sides.retimed(reader.time_map),
        time_map=None if joins else reader.time_map,
        absolute_time=timing.absolute_time,
        once=source.is_pipe,
        path=source.origin,
        size_assumed=not (options.sensor or recording.size),
        layout=recording.layout,
        indexed_us=reader.indexed_us,
        lag=timing.lag,
    )


def _open(origin: str | os.PathLike[str] | InMemory, options: ReadOptions) -> tuple[Source, Recording]:
    if not isinstance(origin, str | os.PathLike):
        from evsr.formats.memory import open_memory

        return open_memory(origin, options)
    try:
        return open_recording(os.fspath(origin), options)
    except DamageError as error:
        raise (error if options.salvage else _with_advice(error)) from None


def _with_advice(error: DamageError) -> DamageError:
    return error if "--salvage" in str(error) else DamageError(f"{error}; --salvage keeps what is readable")


class _Reader:
    """Makes the passes over one recording."""

    def __init__(self, source: Source, recording: Recording, options: ReadOptions, timing: Timing) -> None:
        self._source, self._recording, self._timing = source, recording, timing
        self._salvage = options.salvage
        self._doubted_unit = recording.assumed_unit
        self._first_us: int | None = None
        self._others = [*(side.described for side in recording.sides if side.described), *recording.others]
        self.report: dict[str, Any] = {"format": recording.format, "other_streams": self._others}
        self.size = options.sensor or recording.size or options.extent or self._extent()
        try:
            check_size(*self.size)
        except UsageError as error:
            raise source.error(f"{error}, with --sensor") from None
        if not (options.sensor or recording.size or options.extent):
            source.notice(
                "no sensor size is stored; assumed {}x{} from the events (--sensor sets it)".format(
                    *self.size
                )
            )

    def chunks(self) -> Iterator[Events]:
        chunks = self._ordered(None)
        head = next(chunks, None)
        if head is None:
            self._end_pass()
            if self._source.dropped:
                raise self._source.error("--salvage found no sound event in it; check the reading options")
            return
        self._first_us = int(head.t[0])
        start_us, stop_us, shift_us = self._span()
        if start_us > head.t[-1] and self._source.path and self._timing.disorder == "strays":
            chunks = self._sought(start_us)
        else:
            chunks = chain([head], chunks)
        for chunk in chunks:
            if isinstance(chunk, Tick):
                yield chunk if chunk.is_pause else Tick(chunk.until_us + shift_us)
                continue
            first, last = chunk.t.searchsorted([start_us, stop_us]).tolist()
            part = chunk if last - first == len(chunk) else chunk[first:last]
            yield Events(part.t + shift_us, part.x, part.y, part.p) if shift_us else part
            if last < len(chunk):
                break
        self._end_pass()

    def _end_pass(self) -> None:
        met = [f"{count:,} {noun}" for noun, count in self._source.left_out.items() if count]
        self.report["other_streams"] = [*self._others, *met]
        if late := self.report["late_events"]:
            self._source.notice(f"put {late:,} late events in order")
        if outside := self.report["outside_events"]:
            self._source.salvaged("dropped {:,} events outside the {}x{} sensor".format(outside, *self.size))

    def time_map(self) -> TimeMap:
        """From the file's clock to the stream's. On a pipe, it is known once the first chunk has arrived."""
        timing = self._timing
        counts_from_first = not timing.absolute_time and (timing.start_us or timing.stop_us)
        if self._first_us is None and (counts_from_first or timing.zero_time) and not self._source.is_pipe:
            self._first_us = next((int(chunk.t[0]) for chunk in self._ordered(None)), None)
        return self._span()

    def _span(self) -> TimeMap:
        first_us, timing = self._first_us or 0, self._timing

        def on_clock(time_us: int) -> int:
            return max(-MAX_TIME_US, min(time_us + (0 if timing.absolute_time else first_us), MAX_TIME_US))

        start_us = first_us if timing.start_us is None else on_clock(timing.start_us)
        cuts = timing.start_us is not None if timing.absolute_time else timing.start_us
        return TimeMap(
            start_us if cuts else -MAX_TIME_US,
            MAX_TIME_US if timing.stop_us is None else on_clock(timing.stop_us),
            -start_us if timing.zero_time else 0,
        )

    def origin_us(self) -> int | None:
        if self._first_us is None or (self._timing.start_us is None and not self._timing.absolute_time):
            return None
        start_us, _, shift_us = self._span()
        return (self._first_us if start_us == -MAX_TIME_US else start_us) + shift_us

    def indexed_us(self) -> tuple[int, int] | None:
        if self._recording.indexed_us is None:
            return None
        (first_us, last_us), (start_us, stop_us, shift_us) = self._recording.indexed_us, self._span()
        return (max(first_us, start_us) if shift_us else first_us) + shift_us, min(
            last_us, stop_us
        ) + shift_us

    def _sought(self, start_us: int) -> Iterator[Events]:
        try:
            yield from self._ordered(start_us)
        except DataError:
            # Only a pass from the top can give the index of the event at fault.
            for _ in self._ordered(None):
                pass
            raise

    def _ordered(self, from_us: int | None) -> Iterator[Events]:
        self.report.update(late_events=0, outside_events=0)

        def count(late: int) -> None:
            self.report["late_events"] += late

        chunks = self._on_sensor(self._decoded(from_us))
        if lag := self._timing.lag:
            if self._source.is_live:
                chunks = with_pauses(chunks, Tick(), lag.pause_s, self._source.waited_s)
            chunks = ordering.repaired_in_time(chunks, self._source, count, lag, self._salvage)
            return dropwhile(lambda chunk: not len(chunk), chunks)
        if self._timing.disorder == "join":
            chunks = ordering.joined(chunks, self._source)
        if self._timing.disorder == "sort":
            chunks = ordering.sorted_on_disk(chunks, count)
        else:
            chunks = ordering.repaired(chunks, self._source, count)
        return chunks

    def _decoded(self, from_us: int | None) -> Iterator[Events]:
        chunks = self._salvaged(from_us)
        if self._doubted_unit:
            chunks = plausibility.checked(chunks, self._source, self._doubted_unit)
            self._doubted_unit = None
        return chunks

    def _salvaged(self, from_us: int | None) -> Iterator[Events]:
        count = 0
        try:
            for chunk in self._unchanged(from_us):
                count += len(chunk)
                if len(chunk):
                    yield chunk
        except DamageError as error:
            if not self._salvage:
                raise _with_advice(error) from None
            problem = str(error).removeprefix(f"{self._source.name}: ")
            self._source.salvaged(
                f"{problem}; salvaged the {count:,} events before that and dropped the rest"
            )

    def _unchanged(self, from_us: int | None) -> Iterator[Events]:
        """The file's chunks. If it has changed, that is the error, whatever else it led to."""
        check = self._source.check_unchanged
        check()
        try:
            for chunk in self._recording.chunks(from_us):
                check()
                yield chunk
        except DataError, OSError:
            check()
            raise
        check()

    def _on_sensor(self, chunks: Iterator[Events]) -> Iterator[Events]:
        width, height = self.size
        seen = 0
        for chunk in chunks:
            t, x, y, p = chunk.columns
            earliest, latest = (t[0], t[-1]) if chunk.is_ordered else (t.min(), t.max())
            if x.max() >= width or y.max() >= height or latest >= MAX_TIME_US or earliest <= -MAX_TIME_US:
                bad = (x >= width) | (y >= height) | (t >= MAX_TIME_US) | (t <= -MAX_TIME_US)
                if not self._salvage:
                    at = int(bad.argmax())
                    where = (
                        "any clock" if x[at] < width and y[at] < height else f"the {width}x{height} sensor"
                    )
                    raise self._source.error(
                        f"event {seen + at} (t={t[at]}, x={x[at]}, y={y[at]}, p={p[at]}) is outside {where}; "
                        "give the right size with --sensor, or drop such events with --salvage"
                    )
                self.report["outside_events"] += int(bad.sum())
                chunk = chunk[~bad]
            seen += len(t)
            if len(chunk):
                yield chunk

    def _extent(self) -> tuple[int, int]:
        if self._source.is_pipe:
            raise self._source.error("this pipe does not carry the sensor size; give it with --sensor WxH")
        width = height = 1
        for chunk in self._decoded(None):
            width, height = max(width, int(chunk.x.max()) + 1), max(height, int(chunk.y.max()) + 1)
        return width, height
