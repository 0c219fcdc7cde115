"""A stream in blocks that see their neighbours, and those in pieces, each one thread's job."""

from collections.abc import Iterable, Iterator

import numpy as np

from evsr.events import Events
from evsr.field.features import MAX_SPAN_US
from evsr.windows import Padded, padded

MOST_EVENTS = 1 << 14


def context_events(width: int, height: int) -> int:
    """How many events before and after a block are seen: about one for every two pixels."""
    return min(max(width * height // 2, 1 << 16), 1 << 18)


def blocks(chunks: Iterable[Events], width: int, height: int) -> Iterator[Padded]:
    margin = context_events(width, height)
    return padded(chunks, max(2 * margin, 1 << 18), margin)


def cuts(block: Padded, most_events: int = MOST_EVENTS) -> list[int]:
    """Where to cut a block into about equal pieces, of at most that many events and `MAX_SPAN_US`."""
    count, t = block.last - block.first, block.events.t[block.first : block.last]
    parts = -(-count // most_events)
    edges = {count * n // parts for n in range(parts + 1)}
    if t[-1] - t[0] >= MAX_SPAN_US:
        edges.update((1 + np.flatnonzero(np.diff((t - t[0]) // MAX_SPAN_US))).tolist())
    return [block.first + edge for edge in sorted(edges)]
