"""More than one pass over a pipe."""

import pickle
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import IO

from evsr.errors import DataError
from evsr.events import Events, Stream


def rereadable(stream: Stream) -> Stream:
    """The stream itself, or for a pipe a copy in an unnamed temporary file, made when it is first read."""
    return replace(stream, chunks=_Spool(stream), once=False) if stream.once else stream


class _Spool:
    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._end: int | None = None
        weakref.finalize(self, _discard, self._file)

    def __call__(self) -> Iterator[Events]:
        if self._end is None:
            for chunk in self._stream:
                self._append(chunk)
            self._end = self._file.tell()
        position = 0
        while position < self._end:
            self._file.seek(position)
            columns, position = pickle.load(self._file), self._file.tell()
            yield Events(*columns)

    def _append(self, chunk: Events) -> None:
        try:
            pickle.dump(chunk.columns, self._file)
            self._file.flush()
        except OSError as error:
            raise DataError(
                f"{self._stream.name}: cannot keep a copy for a second pass in {tempfile.gettempdir()}: "
                f"{error.strerror}; set TMPDIR to a folder with space, or read from a file"
            ) from error


def _discard(file: IO[bytes]) -> None:
    with suppress(OSError):  # On a full disk, closing repeats the failure that was already reported.
        file.close()
