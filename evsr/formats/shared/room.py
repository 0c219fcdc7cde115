"""Where decoders put events. While a whole file is loaded, that is in the columns which the caller gets."""

from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from functools import partial
from itertools import accumulate

import numpy as np

from evsr.events import Chunks, Events
from evsr.runtime.threads import ordered_map

_TOUCHED_BYTES = 2048  # Under a page, and so many that numpy releases the GIL for the narrowest column.
_MAPPED_EVENTS = 1 << 20
_LOADED_BLOCKS = 4
_TOTAL_MARGIN = 4  # A total may be a guess. Pages that no event reaches take no memory.

_FINAL: ContextVar[list[Room] | None] = ContextVar("final_room", default=None)


class Room:
    """Hands out the chunks of one pass, each directly after the one before it for as long as they fit."""

    def __init__(self, capacity: int = 0) -> None:
        self._slab, self._used, self._mapped = Events.empty(capacity), 0, 0
        self._mapping = ordered_map(partial(_map_pages, self._slab), range(0, capacity, _MAPPED_EVENTS))
        self._is_final = capacity > 0

    @staticmethod
    def for_pass() -> Room:
        """The room that `load` has made ready, if it is waiting for a decoder."""
        final = _FINAL.get()
        return final.pop() if final else Room()

    def block_size(self, streamed: int) -> int:
        """How much to decode at a time. If all of it will be kept anyway, more costs nothing."""
        return streamed * _LOADED_BLOCKS if self._is_final else streamed

    def map[A, B](self, fill: Callable[[A], B], items: Iterable[A]) -> Iterator[B]:
        """On threads while loading. In a pipeline, later stages make better use of them."""
        return ordered_map(fill, items) if self._is_final else map(fill, items)

    def ahead(self, count: int) -> Events:
        """Uninitialised columns for the next `count` events. They stay free until they are taken."""
        if self._used + count > len(self._slab):
            self._slab, self._used, self._mapped = Events.empty(2 * count), 0, 2 * count
        while self._mapped < self._used + count:
            self._mapped = next(self._mapping)
        return self._slab[self._used : self._used + count]

    def take(self, count: int) -> Events:
        """The next `count` events of those ahead, written or not."""
        chunk = self.ahead(count)
        self._used += count
        return chunk

    def load(self, chunks: Callable[[], Iterable[Events]]) -> Events:
        """Make a pass in this room. Only what a later stage has moved or replaced is copied."""
        final, context = self._slab, copy_context()
        context.run(_FINAL.set, [self])
        parts = context.run(lambda: [chunk.columns for chunk in chunks() if len(chunk)])
        taken = final[: self._used if self._slab is final else 0]
        return Events(*(_joined(whole, [part[n] for part in parts]) for n, whole in enumerate(taken.columns)))


@dataclass(frozen=True)
class FileChunks(Chunks):
    """A reader's chunks, which it decodes anew for each pass and does not keep. `total` is a rough count."""

    total: int

    def load(self) -> Events:
        if self.total < _MAPPED_EVENTS:
            return super().load()
        try:
            room = Room(_TOTAL_MARGIN * self.total)
        except MemoryError, ValueError:  # A damaged header can state any total.
            return super().load()
        return room.load(self)


def _map_pages(slab: Events, start: int) -> int:
    """A third of a load can go on the system's clearing of new pages. Other threads bear that."""
    for column in slab.columns:
        column[start : start + _MAPPED_EVENTS : _TOUCHED_BYTES // column.itemsize] = 0
    return start + _MAPPED_EVENTS


def _joined(whole: np.ndarray, parts: list[np.ndarray]) -> np.ndarray:
    """`parts` end to end, in `whole` if they fit and none that lies there would be overwritten first."""
    *places, count = accumulate(map(len, parts), initial=0)
    origin = whole.ctypes.data
    moves = [
        (part, at, (part.ctypes.data - origin) // whole.itemsize if part.base is whole.base else len(whole))
        for part, at in zip(parts, places, strict=True)
    ]
    if count > len(whole) or any(now < at for _, at, now in moves):
        return np.concatenate(parts)
    for part, at, now in moves:
        if now != at:
            whole[at : at + len(part)] = part
    return whole[:count]
