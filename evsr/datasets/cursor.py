"""Stretches of one pass over a stream, which may overlap."""

import pickle
import tempfile
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack
from typing import IO

from evsr.events import Events, Stream


class Cursor(ExitStack):
    """Holds one chunk. Earlier ones that will be asked for again wait in a temporary file."""

    def __init__(self, stream: Stream) -> None:
        super().__init__()
        self._source = iter(stream)
        self._chunk = next(self._source, None)
        self._file: IO[bytes] | None = None
        self._saved: deque[tuple[int, int]] = deque()  # The last time and the position of each.

    def first_us(self, start_us: int) -> int | None:
        """The time of the first event from `start_us` on. Earlier events are given up."""
        while self._saved and self._saved[0][0] < start_us:
            self._saved.popleft()
        if self._file and not self._saved:
            self._file.truncate(0)
        while self._chunk is not None and self._chunk.t[-1] < start_us:
            self._chunk = next(self._source, None)
        chunk = self._loaded(self._saved[0][1]) if self._saved else self._chunk
        return None if chunk is None else int(chunk.t[chunk.t.searchsorted(start_us)])

    def reaches(self, time_us: int) -> bool:
        """Whether there is an event from `time_us` on. Nothing is given up."""
        while self._chunk is not None and self._chunk.t[-1] < time_us:
            self._advance(self._chunk, keep=True)
        return self._chunk is not None

    def between(self, start_us: int, stop_us: int, again_us: int) -> Iterator[Events]:
        """The events of a half-open range. Those from `again_us` on can be asked for again."""
        for last_us, position in self._saved:
            yield _cut(self._loaded(position), start_us, stop_us)
            if last_us >= stop_us:
                return
        while (chunk := self._chunk) is not None:
            yield _cut(chunk, start_us, stop_us)
            if chunk.t[-1] >= stop_us:
                return
            self._advance(chunk, keep=chunk.t[-1] >= again_us)

    def _advance(self, chunk: Events, *, keep: bool) -> None:
        if keep:
            self._file = self._file or self.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            self._saved.append((int(chunk.t[-1]), self._file.seek(0, 2)))
            pickle.dump(chunk.columns, self._file, 5)
        self._chunk = next(self._source, None)

    def _loaded(self, position: int) -> Events:
        assert self._file
        self._file.seek(position)
        return Events(*pickle.load(self._file))


def _cut(chunk: Events, start_us: int, stop_us: int) -> Events:
    return chunk[chunk.t.searchsorted(start_us) : chunk.t.searchsorted(stop_us)]
