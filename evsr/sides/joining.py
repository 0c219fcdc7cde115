"""The side streams of several recordings as one recording's, merged by time."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from heapq import heapify, heappop, heappush
from itertools import chain

import numpy as np

from evsr.sides.items import Frame
from evsr.sides.streams import Sides, SideStream


def joined(parts: Sequence[Sides]) -> Sides:
    """Make one stream of those with the same kind, size and position in their recordings.

    At equal times the earlier recording comes first. Names and notes come from the first that has them.
    """
    return replace(
        next((part for part in parts if part.camera), parts[0]),
        frames=_joined([part.frames for part in parts], "frames"),
        imu=_joined([part.imu for part in parts], "IMU samples"),
        triggers=_joined([part.triggers for part in parts], "triggers"),
    )


def _joined[Item: (Frame, np.ndarray)](
    parts: list[tuple[SideStream[Item], ...]], noun: str
) -> tuple[SideStream[Item], ...]:
    groups: dict[object, list[SideStream[Item]]] = defaultdict(list)
    for position, side in chain.from_iterable(map(enumerate, parts)):
        groups[position, side.size].append(side)
    return tuple(
        replace(group[0], read=partial(_merged, group), described=_total(group, noun))
        for group in groups.values()
    )


def _total[Item: (Frame, np.ndarray)](group: list[SideStream[Item]], noun: str) -> str | None:
    counts = [re.fullmatch(rf"([\d,]+) {noun}", side.described) for side in group if side.described]
    if not all(counts):
        return f"any {noun}"
    return f"{sum(int(count[1].replace(',', '')) for count in counts if count):,} {noun}" if counts else None


def _merged[Item: (Frame, np.ndarray)](
    group: list[SideStream[Item]], start_us: int, stop_us: int
) -> Iterator[Item]:
    """A stream is opened to see when it begins, and again then. So only those that overlap stay open."""

    def items(side: SideStream[Item]) -> Iterator[Item]:
        yield from (item for item in side.read(start_us, stop_us) if isinstance(item, Frame) or len(item))

    firsts = (next(items(side), None) for side in group)
    queue = [(_first_us(item), at) for at, item in enumerate(firsts) if item is not None]
    heapify(queue)
    passes = [items(side) for side in group]
    held: dict[int, Item] = {}
    while queue:
        _, at = heappop(queue)
        item, rest = held.pop(at) if at in held else next(passes[at]), None
        if queue:
            following_us, other = queue[0]
            item, rest = _split(item, following_us + (at < other))
        yield item
        if (coming := next(passes[at], None) if rest is None else rest) is not None:
            held[at] = coming
            heappush(queue, (_first_us(coming), at))


def _split[Item: (Frame, np.ndarray)](item: Item, time_us: int) -> tuple[Item, Item | None]:
    """What precedes the first sample at or after `time_us`, and any rest."""
    if isinstance(item, Frame):
        return item, None
    later = np.flatnonzero(item["t"] >= time_us)
    return (item[: later[0]], item[later[0] :]) if len(later) else (item, None)


def _first_us(item: Frame | np.ndarray) -> int:
    return item.t_us if isinstance(item, Frame) else int(item["t"][0])
