"""Several recordings of one sensor as one: merged by time, or end to end."""

from collections import ChainMap, Counter, deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain, takewhile
from typing import Any

from evsr.errors import DataError, UsageError, notice
from evsr.events import MAX_TIME_US, Events, Stream
from evsr.runtime.spool import rereadable
from evsr.sides.joining import joined
from evsr.sides.mapping import TimeMap

_KEPT_EVENTS = 1 << 21  # Short recordings are read once, not twice, until they hold this many together.


def concat(streams: Sequence[Stream], end_to_end: bool) -> Stream:
    if not streams:
        raise UsageError("there is nothing to join; give at least one recording")
    size = _common_size(streams)
    sides = [stream.sides for stream in streams]
    if end_to_end and any(map(any, sides)):
        streams = list(map(rereadable, streams))
        shifts_us = cache(lambda: [shift_us for shift_us, _ in _in_turn(streams)])
        sides = [each.retimed(partial(_shifted, shifts_us, at)) for at, each in enumerate(sides)]

    def chunks() -> Iterator[Events]:
        yield from chain.from_iterable(c for _, c in _in_turn(streams)) if end_to_end else _merged(streams)
        result.report.update(_report(streams, result))

    first, totals = streams[0], [stream.total for stream in streams]
    shared = takewhile(lambda steps: steps.count(steps[0]) == len(steps), zip(*(s.steps for s in streams)))  # noqa: B905
    step = {"step": "concat", "recordings": len(streams), "end_to_end": bool(end_to_end)}
    result = Stream(
        *size,
        chunks,
        name=first.name + f" and {len(streams) - 1:,} more" * (len(streams) > 1),
        total=None if None in totals else sum(filter(None, totals)),
        steps=(*(steps[0] for steps in shared), step),
        report=ChainMap({"inputs": [str(stream.path) for stream in streams if stream.path]}),
        sides=joined(sides),
        pixel_map=first.pixel_map,
        time_map=TimeMap if not end_to_end and not any(map(_is_shifted, streams)) else None,
        absolute_time=first.absolute_time,
        once=any(stream.once for stream in streams),
        size_assumed=all(stream.size_assumed for stream in streams),
        layout=first.layout,
    )
    return result


def _is_shifted(stream: Stream) -> bool:
    return stream.time_map is None or any(step.get("zero_time") for step in stream.steps)


def _common_size(streams: Sequence[Stream]) -> tuple[int, int]:
    """An assumed size is only the extent of some events, so it need only fit."""
    known = next((stream for stream in streams if not stream.size_assumed), None)
    if known is None:
        return max(stream.width for stream in streams), max(stream.height for stream in streams)
    for other in streams:
        fits = other.size_assumed and other.width <= known.width and other.height <= known.height
        if not fits and (other.width, other.height) != (known.width, known.height):
            raise DataError(
                f"{other.name}: is {other.width}x{other.height} but {known.name} is "
                f"{known.width}x{known.height}; join recordings of one sensor, or resize them first"
            )
    return known.width, known.height


def _report(streams: Sequence[Stream], result: Stream) -> dict[str, Any]:
    others: list[str] = []
    removed: Counter[str] = Counter()
    for stream in streams:
        joined_sides = {side.described for side in stream.sides}
        others += [other for other in stream.report.get("other_streams", ()) if other not in joined_sides]
        removed.update(stream.report.get("removed_events", {}))
    counted = [other + f" ({times:,} times)" * (times > 1) for other, times in Counter(others).items()]
    return {
        "other_streams": [*(side.described for side in result.sides if side.described), *counted],
        **{key: sum(s.report.get(key, 0) for s in streams) for key in ("late_events", "outside_events")},
        **({"removed_events": dict(removed)} if removed else {}),
    }


def _shifted(shifts_us: Callable[[], list[int]], at: int) -> TimeMap:
    return TimeMap(shift_us=shifts_us()[at])


def _in_turn(streams: Sequence[Stream]) -> Iterator[tuple[int, Iterator[Events]]]:
    """What is added to each recording's times so that it begins 1 µs after the one before, and its chunks."""
    due_us: int | None = None

    def moved(stream: Stream, chunks: Iterator[Events], shift_us: int) -> Iterator[Events]:
        nonlocal due_us
        for chunk in chunks:
            due_us = int(chunk.t[-1]) + shift_us + 1
            if due_us > MAX_TIME_US:
                raise DataError(f"{stream.name}: would end after 2^62 us; check the recordings' times")
            yield Events(chunk.t + shift_us, *chunk.columns[1:])

    for stream in streams:
        chunks = iter(stream)
        head = next(chunks, None)
        shift_us = 0 if head is None or due_us is None else due_us - int(head.t[0])
        chunks = moved(stream, chain([] if head is None else [head], chunks), shift_us)
        yield shift_us, chunks
        deque(chunks, 0)


@dataclass
class _Input:
    number: int
    chunk: Events
    rest: Iterator[Events]


def _merged(streams: Sequence[Stream]) -> Iterator[Events]:
    """At equal times the earlier input comes first. Only inputs that overlap are open together."""
    waiting = deque(sorted(_beginnings(streams), key=lambda entry: entry[:2]))
    active: list[_Input] = []
    overlapping, done_us = 0, -MAX_TIME_US
    while waiting or active:
        # No event that is still unread comes before this time and input.
        horizon = min(((int(each.chunk.t[-1]), each.number) for each in active), default=None)
        if waiting and (horizon is None or waiting[0][0] <= horizon[0]):
            first_us, number, chunks = waiting.popleft()
            overlapping += first_us < max([done_us, *(each.chunk.t[-1] for each in active)])
            active = sorted([*active, _Input(number, next(chunks), chunks)], key=lambda each: each.number)
            continue
        assert horizon
        parts = []
        for each in active:
            cut = each.chunk.t.searchsorted(horizon[0], "right" if each.number <= horizon[1] else "left")
            if cut:
                parts.append(each.chunk[:cut])
                each.chunk = each.chunk[cut:] if cut < len(each.chunk) else next(each.rest, Events.empty())
        active, done_us = [each for each in active if len(each.chunk)], horizon[0]
        yield parts[0] if len(parts) == 1 else Events.join(parts).in_time_order()
    if overlapping:
        notice(
            f"{overlapping:,} of {len(streams):,} recordings began before another had ended, so their events "
            "are interleaved; --end-to-end puts them one after another"
        )


def _beginnings(streams: Sequence[Stream]) -> Iterator[tuple[int, int, Iterator[Events]]]:
    """The first time, number and chunks of each recording that has events. No file is left open."""
    room = _KEPT_EVENTS
    for number, stream in enumerate(streams):
        chunks = iter(stream)
        if (head := next(chunks, None)) is None:
            continue
        if stream.once:
            chunks = chain([head], chunks)
        elif len(head) <= room and next(chunks, None) is None:
            chunks, room = iter([head]), room - len(head)
        else:
            chunks = _later(stream)
        yield int(head.t[0]), number, chunks


def _later(stream: Stream) -> Iterator[Events]:
    yield from stream
