"""Chunks to batches and windows: the only code that knows about seams.

Every cut depends on event indices and timestamps alone, never on where the incoming chunks were cut.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np

from evsr.events import MAX_TIME_US, Events, Tick


@dataclass(frozen=True)
class Window:
    """Events in the half-open span from `start_us` to `stop_us`. `index` counts the windows yielded."""

    index: int
    start_us: int
    stop_us: int
    events: Events


@dataclass(frozen=True)
class Padded:
    """A batch, `events[first:last]`, with its neighbours in the stream on both sides for context."""

    index: int
    events: Events
    first: int
    last: int


def batches(chunks: Iterable[Events], size: int) -> Iterator[Events]:
    """Regroup into runs of exactly `size` events; only the last may be shorter."""
    parts: list[Events] = []
    room = size
    for chunk in chunks:
        at = 0
        while len(chunk) - at >= room:
            yield Events.join([*parts, chunk[at : at + room]])
            at, parts, room = at + room, [], size
        if at < len(chunk):
            parts.append(chunk[at:])
            room -= len(chunk) - at
    if parts:
        yield Events.join(parts)


def padded(chunks: Iterable[Events], size: int, margin: int) -> Iterator[Padded]:
    """Batches of `size` events, each with up to `margin` events before and after it."""
    held, first, index = Events.empty(), 0, 0
    source = batches(chunks, size)
    ended = False
    while True:
        parts = [held]
        while not ended and sum(map(len, parts)) < first + size + margin:
            batch = next(source, None)
            ended = batch is None
            parts += [] if batch is None else [batch]
        held = Events.join(parts)
        if first >= len(held):
            return
        last = min(first + size, len(held))
        yield Padded(index, held[: last + margin], first, last)
        dropped = max(0, last - margin)
        held, first, index = held[dropped:], last - dropped, index + 1


def slices(
    chunks: Iterable[Events], size: int, margin: int, slice_us: int, ahead_us: int = 0
) -> Iterator[Padded | Tick]:
    """`padded` for a stream with a lag: batches end on a grid of `slice_us`, and see `ahead_us` past that.

    Each comes as soon as the input's events or ticks show that it is whole. The ticks between them lie on
    the grid, and the last is a pause.
    """
    held, first, index = Events.empty(), 0, 0
    parts: list[Events] = []
    count, due_us = 0, -MAX_TIME_US
    for chunk in chain(chunks, [Tick()]):
        if len(chunk):
            parts.append(chunk)
            count, now_us = count + len(chunk), int(chunk.t[-1])
        elif isinstance(chunk, Tick):
            now_us = chunk.until_us
        else:
            continue
        if now_us < due_us and count <= margin:
            continue
        held, parts = Events.join([held, *parts]), []
        while count:
            stop_us = (int(held.t[first]) // slice_us + 1) * slice_us
            due_us = min(stop_us + ahead_us, MAX_TIME_US)
            last = min(int(held.t.searchsorted(stop_us)), first + size)
            if now_us < due_us and len(held) <= last + margin:
                yield Tick(stop_us - slice_us)
                break
            yield Padded(index, held[: min(int(held.t.searchsorted(due_us)), last + margin)], first, last)
            dropped = max(0, last - margin)
            held, count, first, index = held[dropped:], count - (last - first), last - dropped, index + 1
        else:
            due_us = -MAX_TIME_US
            yield Tick() if now_us == MAX_TIME_US else Tick(now_us - now_us % slice_us)


def delayed[A](
    items: Iterable[A | Tick], events_of: Callable[[A], Events], slice_us: int, count: int, most_events: int
) -> Iterator[tuple[A, A | None, list[A]] | Tick]:
    """Hold what was made of each slice until `count` more slices or `most_events` are in, or a pause.

    It comes with the next item, if that is among those, and with all that came in since the last one left.
    """
    waiting: deque[A] = deque()
    fresh: list[A] = []
    held = 0
    for item in items:
        now_us = item.until_us if isinstance(item, Tick) else int(events_of(item).t[0]) // slice_us * slice_us
        done_us = now_us if now_us == MAX_TIME_US else now_us - count * slice_us
        while (
            waiting
            and (own := events_of(waiting[0]))
            and (own.t[0] < done_us or held - len(own) > most_events)
        ):
            yield waiting.popleft(), waiting[0] if waiting else None, fresh
            fresh, held = [], held - len(own)
        if isinstance(item, Tick):
            yield Tick(done_us)
        else:
            waiting.append(item)
            fresh.append(item)
            held += len(events_of(item))


def windows(
    chunks: Iterable[Events], duration_us: int | None, max_events: int, origin_us: int | None = None
) -> Iterator[Window]:
    """Cut a stream into non-empty windows of at most `max_events` events.

    With a duration, windows lie on a grid that starts at `origin_us` or the first event, and empty cells
    are skipped. A window that fills up ends where the next begins, at its first event. If that splits one
    timestamp, both windows include that microsecond, so times drawn within them are still in order.
    The last window ends one microsecond after the last event.
    """
    parts: list[Events] = []
    held = index = start = 0
    limit = np.iinfo(np.int64).max
    cell_stop: int | None = None
    for chunk in chunks:
        at = 0
        while at < len(chunk):
            now = int(chunk.t[at])
            new_cell = cell_stop is None or now >= cell_stop
            if parts and (new_cell or held == max_events):
                assert cell_stop is not None
                stop = cell_stop if new_cell else max(now, int(parts[-1].t[-1]) + 1)
                yield Window(index, start, stop, Events.join(parts))
                parts, held, index, start = [], 0, index + 1, now
            if new_cell:
                origin_us = now if origin_us is None else origin_us
                start = now if duration_us is None else now - (now - origin_us) % duration_us
                cell_stop = limit if duration_us is None else min(start + duration_us, limit)
            assert cell_stop is not None
            end = min(int(chunk.t.searchsorted(cell_stop)), at + max_events - held)
            parts.append(chunk[at:end])
            held, at = held + end - at, end
    if parts:
        yield Window(index, start, int(parts[-1].t[-1]) + 1, Events.join(parts))
