"""What a format module receives and returns.

A format module has `read(source, options) -> Recording`, `write(stream, target, options)`, or both, and a
row in `table.py`. A writer that can hold side streams returns those it wrote. Readers only decode. Order,
sensor bounds, time ranges, flips and an unknown size are handled once for all of them, in `reading.py`.
"""

import io
import json
import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO, Protocol

from evsr.errors import DataError, notice
from evsr.events import CHUNK_EVENTS, Events
from evsr.formats import network
from evsr.layouts import FileLayout
from evsr.sides.streams import Sides
from evsr.version import __version__

MAX_HEADER_BYTES = 16 << 20
HEAD_BYTES = 4096


class Source:
    """A file, a folder or a pipe to read. `head` is a file's first 4 KiB; a pipe has no `path` or `size`."""

    def __init__(
        self, name: str | None, members: Iterable[Path] | None = None, *, live: bool = False
    ) -> None:
        """`name` is a path, an address, `-` for stdin, or None for an array. A folder has `members`."""
        self.name = "array" if name is None else "stdin" if name == "-" else name
        self.head = b""
        self.path: Path | None = None
        self.origin: Path | None = None
        """The path that the user named. Unlike `path`, it may hold the recording compressed."""
        self.size: int | None = None
        self._pipe: io.RawIOBase | None = None
        self._identities: dict[Path, tuple[int, ...]] = {}
        self._told: set[str] = set()
        self.left_out: dict[str, int] = {}
        """What the latest pass has met besides events, by plural noun, where no header lists it."""
        self.dropped = False
        """Whether `--salvage` has left anything out."""
        self.is_pipe = name is not None and members is None and (name == "-" or not os.path.isfile(name))
        self.is_live = live and self.is_pipe
        """Whether this is a pipe under a lag. Its reader must wait for no more bytes than it needs."""
        self.waited_s: Callable[[], float] = time.monotonic
        """A clock that tells a pause in the input from slow decoding, as it stops during that."""
        if name is None:
            return
        if self.is_pipe:
            self._open_pipe(name)
            return
        self.path = self.origin = Path(name).absolute()
        if members is not None:
            self._identities = {member.absolute(): _identity(member.stat()) for member in members}
            return
        with open(name, "rb") as file:
            status = os.fstat(file.fileno())
            self.head, self.size = file.read(HEAD_BYTES), status.st_size
        self._identities = {self.path: _identity(status)}

    def _open_pipe(self, name: str) -> None:
        pipe: io.RawIOBase
        if network.is_address(name):
            pipe, self.head = network.connect(name), network.UNSENT
        else:
            pipe = io.FileIO(0, closefd=False) if name == "-" else io.FileIO(name)
            while (
                len(self.head) < HEAD_BYTES
                and not (self.is_live and b"\n" in self.head)
                and (more := pipe.read(HEAD_BYTES - len(self.head)))
            ):
                self.head += more
        self._pipe = timed = _Timed(pipe)
        self.waited_s = timed.waited_s

    def open(self) -> io.BufferedReader:
        """Open at the first byte. A pipe opens once and cannot seek."""
        if self.path is not None:
            self.check_unchanged()
            return self.path.open("rb")
        if self._pipe is None:
            raise self.error("a pipe can be read only once; save it to a file first")
        pipe, self._pipe = self._pipe, None
        return io.BufferedReader(Replay(self.head, pipe))

    def check_unchanged(self) -> None:
        """Fail unless the path still leads to the files whose headers were read, as they were then."""
        with suppress(FileNotFoundError):
            if all(_identity(path.stat()) == before for path, before in self._identities.items()):
                return
        raise self.error(
            "was changed, replaced or removed after it was opened; read it again once it is whole"
        )

    def check_rest(self, file: BinaryIO) -> None:
        """For a reader that is done before the end of `file`, where a wrapper has its checksum."""

    def passes(self, file: io.BufferedReader) -> Callable[[], io.BufferedReader]:
        """Take over `file`, just past its header, and return what opens it there for each pass."""
        if self.is_pipe:
            unread = [file]
            return lambda: unread.pop() if unread else self.open()
        with file:
            position = file.tell()

        def reopen() -> io.BufferedReader:
            again = self.open()
            again.seek(position)
            return again

        return reopen

    def error(self, problem: str, kind: type[DataError] = DataError) -> DataError:
        """An error that names this input. For `DamageError`, the advice to use `--salvage` is added later."""
        return kind(f"{self.name}: {problem}")

    def notice(self, message: str) -> None:
        """Report one line that names this input, once however many passes are made."""
        if message not in self._told:
            self._told.add(message)
            notice(f"{self.name}: {message}")

    def salvaged(self, message: str) -> None:
        """Report what `--salvage` dropped."""
        self.dropped = True
        self.notice(message)


def _identity(status: os.stat_result) -> tuple[int, ...]:
    return status.st_size, status.st_mtime_ns, status.st_dev, status.st_ino


class Replay(io.RawIOBase):
    """A pipe, with the bytes that identified it put back in front."""

    def __init__(self, head: bytes, pipe: io.RawIOBase | io.BufferedReader) -> None:
        self._head, self._pipe = io.BytesIO(head), pipe

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int | None:
        return self._head.readinto(buffer) or self._pipe.readinto(buffer)

    def close(self) -> None:
        self._pipe.close()
        super().close()


class _Timed(io.RawIOBase):
    """A pipe that adds up the time spent waiting for it. Another thread may ask for that."""

    def __init__(self, pipe: io.RawIOBase) -> None:
        self._pipe = pipe
        self._waits: tuple[float, float | None] = 0.0, None  # Those that are over, and this one's start.

    def waited_s(self) -> float:
        total, since = self._waits
        return total if since is None else total + time.monotonic() - since

    def readinto(self, buffer: Any) -> int | None:
        self._waits = self._waits[0], time.monotonic()
        count = self._pipe.readinto(buffer)
        self._waits = self.waited_s(), None
        return count

    def close(self) -> None:
        self._pipe.close()
        super().close()


@dataclass(frozen=True)
class ReadOptions:
    format: str | None = None
    """The name of the table row in use."""
    sensor: tuple[int, int] | None = None
    stream: str | None = None
    """Which camera, dataset path or array to read."""
    columns: str | None = None
    """Column order, such as `x,y,p,t`."""
    time_unit: str | None = None
    """One of s, ms, us and ns."""
    salvage: bool = False
    chunk_size: int = CHUNK_EVENTS
    """Roughly how many events to decode at a time."""
    extent: tuple[int, int] | None = None
    """The size to assume if the file stores none, in place of its own extent. A data set shares one."""
    detected: bool = False
    """Whether `format` was found from the file, not named by the user."""
    round_coordinates: bool = False
    live: bool = False
    """Whether there is a lag to keep."""


@dataclass(frozen=True)
class Recording:
    """What a reader finds in a header, and the way to its events."""

    format: str
    """For `info`, such as `AEDAT 2.0`."""
    chunks: Callable[[int | None], Iterable[Events]]
    """Starts a pass, in file order. Given a time, it may use an index to skip events before it.

    `p` must be 0 or 1, and no value may wrap when cast into `Events`. At damage, yield what came before,
    then raise `DamageError`; with `salvage`, a reader that can find its way again may go on instead.
    """
    size: tuple[int, int] | None = None
    total: int | None = None
    """The number of events, or an estimate, for progress bars."""
    others: tuple[str, ...] = ()
    """What else the header lists, such as `59 frames`, for `info` and the line on what was left out."""
    steps: tuple[dict[str, Any], ...] = ()
    """The steps recorded in a file that evsr wrote."""
    sides: Sides = field(default_factory=Sides)
    """On the file's own clock. `others` does not repeat them."""
    layout: FileLayout | None = None
    """How to write a file like this one, if evsr can."""
    indexed_us: tuple[int, int] | None = None
    """The times of the first and last entries of an index such as DSEC's."""
    assumed_unit: str | None = None
    """The time unit, if nothing states it. The events must then be plausible."""


@dataclass(frozen=True)
class Target:
    """Where a writer puts its bytes: `file`, open and empty, which the caller closes.

    `path` is that file's temporary name, or None for a pipe, which cannot seek. A writer refuses a size it
    cannot hold before it iterates, and a time range at the first event past it. For a format that is a
    folder, the file is its first member, and the others go beside it.
    """

    name: str
    file: BinaryIO
    path: Path | None
    _told: set[str] = field(default_factory=set, repr=False)

    def error(self, problem: str) -> DataError:
        return DataError(f"{self.name}: {problem}")

    def notice(self, message: str) -> None:
        """Report one line that names this output, once."""
        if message not in self._told:
            self._told.add(message)
            notice(f"{self.name}: {message}")


@dataclass(frozen=True)
class WriteOptions:
    layout: FileLayout
    """Its `format` is the name of the table row in use."""
    compression: str | None = None


class _Made(Protocol):
    @property
    def steps(self) -> tuple[dict[str, Any], ...]: ...


def provenance(made: _Made) -> str:
    """One line of ASCII JSON for a header: the version and what affects the result, nothing else."""
    return json.dumps({"version": __version__, "steps": made.steps}, sort_keys=True)


def steps_of(text: Any) -> tuple[dict[str, Any], ...]:
    """The steps in such a line. They only inform, so one that is absent or was edited gives none."""
    try:
        return tuple(dict(step) for step in json.loads(text)["steps"])
    except TypeError, ValueError, KeyError, RecursionError:
        return ()


def records(source: Source, file: io.BufferedReader, size: int, count: int) -> Iterator[bytes]:
    """Read `count` records of `size` bytes at a time, to the end of a file with no declared length."""
    with file:
        while block := file.read(size * count):
            if spare := len(block) % size:
                source.notice(f"ends in the middle of a record; left out the last {spare} bytes")
                block = block[:-spare]
            if block:
                yield block
