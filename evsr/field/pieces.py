"""A stream in blocks that see their neighbours, and those in pieces, each one thread's job."""

from collections.abc import Iterable, Iterator

import numpy as np

from evsr.errors import notice
from evsr.events import MAX_TIME_US, Events, Lag, Stream, Tick
from evsr.field.features import MAX_SPAN_US
from evsr.windows import Padded, padded, slices

MOST_EVENTS = 1 << 13

_LEAST_LIVE_CONTEXT = 1 << 14  # Every slice pays for its context anew.


def context_events(width: int, height: int, least: int = 1 << 16) -> int:
    """How many events before and after a block are seen: about one for every two pixels."""
    return min(max(width * height // 2, least), 1 << 18)


def blocks(chunks: Iterable[Events], width: int, height: int) -> Iterator[Padded]:
    margin = context_events(width, height)
    return padded(chunks, max(2 * margin, 1 << 18), margin)


def live_blocks(stream: Stream, lag: Lag, ahead_us: int) -> Iterator[Padded | Tick]:
    """Under a lag, a block is a slice of time, which sees `ahead_us` past its end."""
    margin = context_events(stream.width, stream.height, _LEAST_LIVE_CONTEXT)
    return slices(_watched(stream, lag), 1 << 18, margin, lag.slice_us, ahead_us)


def _watched(stream: Stream, lag: Lag) -> Iterator[Events]:
    """A pause is taken for a silence in the recording. Say so, once, if it was none."""
    last_us = silent_us = -MAX_TIME_US
    told = False
    for chunk in stream.chunks():
        if len(chunk):
            if chunk.t[0] < silent_us and not told:
                notice(f"{stream.name}: paused while its clock did not, so the result differs from a file's")
                told = True
            last_us = int(chunk.t[-1])
        elif isinstance(chunk, Tick) and chunk.is_pause:
            silent_us = last_us + lag.slice_us + lag.ahead_us
        yield chunk


def cuts(block: Padded, most_events: int = MOST_EVENTS) -> list[int]:
    """Where to cut a block into about equal pieces, of at most that many events and `MAX_SPAN_US`."""
    count, t = block.last - block.first, block.events.t[block.first : block.last]
    parts = -(-count // most_events)
    edges = {count * n // parts for n in range(parts + 1)}
    if t[-1] - t[0] >= MAX_SPAN_US:
        edges.update((1 + np.flatnonzero(np.diff((t - t[0]) // MAX_SPAN_US))).tolist())
    return [block.first + edge for edge in sorted(edges)]
