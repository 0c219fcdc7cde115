"""Opening an HDF5 file that may be damaged, with one line for each of the library's failures."""

import io
import re
import struct
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import accumulate
from typing import Any

import h5py

from evsr.errors import DamageError, EvsrError
from evsr.formats.base import MAX_HEADER_BYTES, Source

MAX_CHUNK_BYTES = 1 << 28
FAILURES = (OSError, KeyError, ValueError, TypeError, RuntimeError, OverflowError, MemoryError)
"""h5py maps the library's errors onto all of these."""

# Room for one chunk of each column, however large, so that none is inflated twice.
_CACHE = {"rdcc_nslots": 5, "rdcc_nbytes": MAX_CHUNK_BYTES}
_HEAP_ENTRY = struct.Struct("<H6xQ")
_VARIABLE_LENGTH = 9
_MESSAGE_BYTES = 256  # A message can straddle two reads.


class _CutShort(io.FileIO):
    """A file that claims to be endless, since HDF5 opens nothing shorter than it declares."""

    def seek(self, position: int, whence: int = io.SEEK_SET) -> int:
        self._at_end = whence == io.SEEK_END
        return super().seek(position, whence)

    def tell(self) -> int:
        return 1 << 62 if self._at_end else super().tell()

    def readinto(self, buffer: Any) -> int:
        count = super().readinto(buffer)
        if count != len(memoryview(buffer)):
            raise OSError("the file is cut short")
        return count


class _CheckedText(_CutShort):
    """A file from which one attribute of variable-length text is read, checked as the library reads it.

    The library fills as much memory as the attribute's length says. The text lies in a global heap, where
    it loops forever on an entry of no size.
    """

    def __init__(self, path: str, attribute: str) -> None:
        super().__init__(path)
        name = attribute.encode() + b"\0"
        # The attribute's message: version, flags, the sizes of name, type and shape, and perhaps an encoding.
        parts = re.escape(struct.pack("<H", len(name))), re.escape(name)
        self._message = re.compile(rb"([\x01-\x03]).%b(....).?(%b)" % parts, re.DOTALL)

    def _check_length(self, block: bytes) -> None:
        for message in self._message.finditer(block):
            padding = 8 if message[1] == b"\x01" else 1
            sizes = len(message[3]), *struct.unpack("<HH", message[2])
            _, kind, _, value = accumulate((n + -n % padding for n in sizes), initial=message.start(3))
            is_variable = int.from_bytes(block[kind : kind + 1]) & 0xF == _VARIABLE_LENGTH
            if is_variable and int.from_bytes(block[value : value + 4], "little") > MAX_HEADER_BYTES:
                raise OSError("a text attribute is corrupt")

    def readinto(self, buffer: Any) -> int:
        start = io.FileIO.tell(self)
        count = super().readinto(buffer)
        self.seek(start)
        self._check_length(self.read(count + _MESSAGE_BYTES))
        if bytes(memoryview(buffer)[:4]) == b"GCOL":
            self.seek(start)
            _, size = _HEAP_ENTRY.unpack(self.read(_HEAP_ENTRY.size))
            heap, at = self.read(min(size, MAX_HEADER_BYTES)), 0
            while at + 2 * _HEAP_ENTRY.size <= size:
                index, length = (
                    _HEAP_ENTRY.unpack_from(heap, at) if at + _HEAP_ENTRY.size <= len(heap) else (0, 0)
                )
                step = _HEAP_ENTRY.size + (length + 7) // 8 * 8 if index else length
                if not _HEAP_ENTRY.size <= step <= size - _HEAP_ENTRY.size - at:
                    raise OSError("a text attribute is corrupt")
                at += step
        return count


def attribute(source: Source, node: h5py.HLObject, name: str) -> Any:
    """An attribute that is numbers or text. Reading any other kind, if it is corrupt, can crash."""
    stored = node.attrs.get_id(name)
    kind = stored.get_type()
    if isinstance(kind, h5py.h5t.TypeStringID) and kind.is_variable_str():
        if stored.get_space().get_simple_extent_npoints() != 1:
            return None
        with _CheckedText(str(source.path), name) as raw, h5py.File(raw) as file:
            return file[node.name].attrs[name]
    is_plain = isinstance(kind, h5py.h5t.TypeIntegerID | h5py.h5t.TypeFloatID | h5py.h5t.TypeStringID)
    return node.attrs[name] if is_plain else None


def cause(error: Exception) -> str:
    """The reason that the library gives in brackets, without its addresses."""
    text = " ".join(str(error).split())
    inner = re.search(r"\(([^:,()]*)", text)
    return (inner[1] if inner else text)[:120]


@contextmanager
def failures(source: Source) -> Iterator[None]:
    try:
        yield
    except EvsrError:
        raise
    except FAILURES as error:
        raise source.error(
            f"cannot be read as HDF5 ({cause(error)}); check that it is whole and no program is writing it"
        ) from error


@contextmanager
def opened(source: Source, salvage: bool) -> Iterator[h5py.File]:
    with ExitStack() as stack:
        with failures(source):
            try:
                file = h5py.File(source.path, **_CACHE)
            except OSError as error:
                if "truncated file" not in str(error):
                    raise
                if not salvage:
                    raise source.error("is shorter than its HDF5 header declares", DamageError) from None
                file = h5py.File(stack.enter_context(_CutShort(str(source.path))), **_CACHE)
        with file:
            yield file
