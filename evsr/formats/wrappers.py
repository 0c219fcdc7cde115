"""Recordings inside .gz, .zst, .bz2, .xz and .zip files, which codecs read and write as they do pipes."""

import io
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from os.path import basename
from typing import IO, TYPE_CHECKING, Any, BinaryIO, cast

from evsr.errors import DamageError
from evsr.formats.base import HEAD_BYTES, Replay, Source, Target
from evsr.formats.shared.compressors import BLOCK_BYTES, UnpackingError, packer, unpacked

if TYPE_CHECKING:
    from zipfile import ZipInfo

_STORED, _DEFLATED = 0, 8
_IS_ENCRYPTED = 1


class Unwrapped(Source):
    """What a compressed file, or one member of a zip archive, holds. It has no `path` and no `size`."""

    def __init__(self, outer: Source, wrapper: str, member: str | None, salvage: bool) -> None:
        super().__init__(None)
        self.name, self.is_pipe, self.origin = outer.name, outer.is_pipe, outer.origin
        self._outer, self._wrapper, self._member, self._salvage = outer, wrapper, member, salvage
        file: io.BufferedReader = io.BufferedReader(_Blocks(self._blocks))
        self.head = file.read(HEAD_BYTES)
        self._unread = [file]
        if not self.is_pipe:
            self._unread.pop().close()

    def open(self) -> io.BufferedReader:
        if self._unread:
            return io.BufferedReader(Replay(self.head, self._unread.pop()))
        return io.BufferedReader(_Blocks(self._blocks))

    def check_unchanged(self) -> None:
        self._outer.check_unchanged()

    def check_rest(self, file: BinaryIO) -> None:
        while file.read(BLOCK_BYTES):
            pass

    def _blocks(self) -> Generator[bytes]:
        size = 0
        try:
            with self._outer.open() as file:
                inner = _unzipped(file, self._member) if self._member else unpacked(self._wrapper[1:], file)
                for block in inner:
                    size += len(block)
                    yield block
        except UnpackingError as error:
            problem = f"its {self._wrapper} data {error}"
            if not self._salvage or not size:
                raise self.error(problem, DamageError) from None
            self.salvaged(f"{problem}; read the {size:,} bytes before that")


class _Blocks(io.RawIOBase):
    """Blocks of bytes as a file. Seeking reads on, or starts again."""

    def __init__(self, start: Callable[[], Generator[bytes]]) -> None:
        self._start, self._blocks = start, start()
        self._held, self._position = memoryview(b""), 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def _take(self, most: int) -> memoryview:
        held = self._held or memoryview(next(self._blocks, b""))
        taken, self._held = held[:most], held[most:]
        self._position += len(taken)
        return taken

    def readinto(self, buffer: Any) -> int:
        taken = self._take(len(buffer))
        buffer[: len(taken)] = taken
        return len(taken)

    def seek(self, position: int, whence: int = io.SEEK_SET) -> int:
        if whence == io.SEEK_END:
            raise io.UnsupportedOperation("the length is not known")
        position += self._position * (whence == io.SEEK_CUR)
        if position < self._position:
            self._blocks.close()
            self._blocks, self._held, self._position = self._start(), memoryview(b""), 0
        while self._position < position and self._take(position - self._position):
            pass
        self._position = position
        return position

    def close(self) -> None:
        self._blocks.close()
        super().close()


def zipped(source: Source) -> list[ZipInfo]:
    """The files in a zip archive, without those that macOS hides there."""
    from zipfile import ZipFile

    if source.is_pipe:
        raise source.error("a zip archive cannot be read from a pipe; save it to a file first")
    with source.open() as file:
        try:
            entries = ZipFile(file).infolist()
        except Exception as error:  # zipfile has no one exception for bad bytes.
            raise source.error("is a zip archive that is cut short or corrupt; copy it again") from error
    return [e for e in entries if basename(e.filename) and not basename(e.filename).startswith(".")]


def check_zipped(source: Source, entry: ZipInfo) -> None:
    """zipfile unpacks its other methods without bound."""
    if entry.flag_bits & _IS_ENCRYPTED or entry.compress_type not in (_STORED, _DEFLATED):
        raise source.error(
            f"{entry.filename[:100]} is encrypted, or packed by a method other than Deflate; unpack it first"
        )


def _unzipped(file: IO[bytes], member: str) -> Iterator[bytes]:
    from zipfile import ZipFile

    try:
        with ZipFile(file) as archive, archive.open(member) as inner:
            yield from iter(lambda: inner.read(BLOCK_BYTES // 4), b"")
    except Exception as error:
        raise UnpackingError("is corrupt") from error


@contextmanager
def wrapped(target: Target, wrapper: str, extension: str) -> Iterator[Target]:
    """A target whose bytes reach `target` compressed. A zip's one member has the `extension`."""
    if not wrapper:
        yield target
    elif wrapper == ".zip":
        from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

        # Neither a date nor the archive's name, so that the bytes repeat.
        entry = ZipInfo(f"events{extension}")
        entry.create_system, entry.external_attr, entry.compress_type = 3, 0o644 << 16, ZIP_DEFLATED
        entry._compresslevel = 1  # type: ignore[attr-defined]  # Public from Python 3.13.
        with (
            ZipFile(target.file, "w") as archive,
            archive.open(entry, "w", force_zip64=True) as member,
            _in_even_blocks(member.write) as file,
        ):
            yield Target(target.name, file, None)
    else:
        packing = packer(wrapper[1:])
        with _in_even_blocks(lambda block: target.file.write(packing.compress(block))) as file:
            yield Target(target.name, file, None)
        target.file.write(packing.flush())


class _Sink(io.RawIOBase):
    def __init__(self, send: Callable[[bytes], object]) -> None:
        self._send, self.held = send, bytearray()

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        view = memoryview(data)
        self.held += view.tobytes()
        while len(self.held) >= BLOCK_BYTES:
            self._send(bytes(self.held[:BLOCK_BYTES]))
            del self.held[:BLOCK_BYTES]
        return view.nbytes


@contextmanager
def _in_even_blocks(send: Callable[[bytes], object]) -> Iterator[BinaryIO]:
    """What a compressor makes depends on where its input is cut."""
    sink = _Sink(send)
    yield cast(BinaryIO, sink)
    send(bytes(sink.held))
