"""What `scipy.io` may safely be given of a version 5 file.

It trusts the sizes and type codes that it finds: a wrong one fills the memory or crashes the process. So it
gets one variable at a time, unpacked within a limit, and holding only real arrays, text and single structs.
"""

import math
import struct
from collections.abc import Iterator
from posixpath import join
from typing import IO

import numpy as np

from evsr.formats.shared.compressors import unpacked, unpacked_whole

HEADER_BYTES = 128
MAX_BYTES = 1 << 30
"""Of all the variables together, unpacked."""

_MATRIX, _COMPRESSED = 14, 15
_ITEM_BYTES = {1: 1, 2: 1, 3: 2, 4: 2, 5: 4, 6: 4, 7: 4, 9: 8, 12: 8, 13: 8}
_TEXT_TYPES = (1, 2, 4, 16)
_STRUCT, _TEXT, _OPAQUE = 2, 4, 17
_CLASSES = dict(enumerate(["f8", "f4", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"], 6))
_IS_COMPLEX, _IS_LOGICAL = 0x800, 0x200
_MOST_DEPTH, _MOST_ARRAYS = 16, 20_000

_Pieces = list[bytes | memoryview]


class TooLargeError(Exception):
    """The message says by what measure."""


class Screen:
    """Bad bytes raise ValueError, EOFError, UnpackingError or struct.error."""

    def __init__(self, file: IO[bytes], size: int) -> None:
        self._file, self._size, self._header = file, size, file.read(HEADER_BYTES)
        self._order = "<" if self._header.endswith(b"IM") else ">"
        self._arrays = 0
        self.classes: dict[str, np.dtype] = {}
        """By path, the type that MATLAB gives an array. It stores whole numbers in a smaller one."""
        self.emptied: list[str] = []

    def variables(self) -> Iterator[bytes]:
        """Each as a file of its own. Those before any damage come first, and then the error."""
        found, damage = [], None
        try:
            for place in self._places():
                found.append(place)
        except Exception as error:
            damage = error
        if (total := sum(size for *_, size in found)) > MAX_BYTES:
            raise TooLargeError(f"{total / (1 << 30):.1f} GiB of variables")
        for place in found:
            if variable := self._variable(*place):
                yield variable
        if damage:
            raise damage

    def _places(self) -> Iterator[tuple[int, int, bool, int]]:
        """Where each variable lies, its stored size, whether it is packed, and its unpacked size."""
        at = HEADER_BYTES
        while at < self._size:
            self._count()
            self._file.seek(at)
            kind, stored = struct.unpack(f"{self._order}II", self._file.read(8))
            if at + 8 + stored > self._size:
                raise EOFError
            if kind == _COMPRESSED:
                size = struct.unpack(f"{self._order}4xI", next(unpacked("zlib", self._file, 8), b""))[0]
                yield at + 8, stored, True, 8 + size
            elif kind == _MATRIX:
                yield at, 8 + stored, False, 8 + stored
            else:
                raise ValueError
            at += 8 + stored

    def _variable(self, at: int, stored: int, is_packed: bool, size: int) -> bytes | None:
        self._file.seek(at)
        data = self._file.read(stored)
        data = unpacked_whole("zlib", data, size) if is_packed else data
        pieces = self._matrix(next(self._elements(memoryview(data))), None, 0)
        return b"".join([self._header, *pieces]) if len(pieces) > 1 else None

    def _count(self) -> None:
        self._arrays += 1
        if self._arrays > _MOST_ARRAYS:
            raise TooLargeError(f"over {_MOST_ARRAYS:,} variables and fields")

    def _elements(self, data: memoryview) -> Iterator[tuple[int, memoryview]]:
        """Types and contents. Asking for one too many is an error."""
        at = 0
        while True:
            kind, size = struct.unpack_from(f"{self._order}II", data, at)
            start, stop = at + 8, at + 8 + size + -size % 8
            if kind >> 16:  # Up to four bytes lie in the tag itself.
                kind, size, start, stop = kind & 0xFFFF, kind >> 16, at + 4, at + 8
            if start + size > min(stop, len(data)):
                raise ValueError
            yield kind, data[start : start + size]
            at = stop

    def _element(self, kind: int, *contents: bytes | memoryview) -> _Pieces:
        size = sum(map(len, contents))
        tag = struct.pack(f"{self._order}II", kind, size)
        return [tag, *contents, bytes(-size % 8)] if contents else [tag]

    def _matrix(self, element: tuple[int, memoryview], path: str | None, depth: int) -> _Pieces:
        """A variable has its own name, and a field the `path` that its struct gives it."""
        if element[0] != _MATRIX:
            raise ValueError
        if not element[1]:
            return self._element(_MATRIX)
        parts = self._elements(element[1])
        flags = next(parts)[1]
        (word,) = struct.unpack(f"{self._order}I4x", flags)
        kind, sides = word & 0xFF, memoryview(b"") if word & 0xFF == _OPAQUE else next(parts)[1]
        shape, name = np.frombuffer(sides[:256], f"{self._order}u4").tolist(), next(parts)[1]
        path = str(name[:100], "latin-1") if path is None else path
        count, body = math.prod(shape), []
        if kind == _STRUCT and shape == [1, 1] and depth < _MOST_DEPTH:
            body = self._fields(parts, path, depth)
        elif len(shape) == 2 and (kind in _CLASSES or kind == _TEXT) and not word & _IS_COMPLEX:
            code, values = next(parts)
            if kind != _TEXT:
                if len(values) != count * _ITEM_BYTES.get(code, 0) or code not in _ITEM_BYTES:
                    raise ValueError
                self.classes[path] = np.dtype("?" if word & _IS_LOGICAL else _CLASSES[kind])
            if kind != _TEXT or (code in _TEXT_TYPES and shape[0] == 1 and 0 < count <= len(values)):
                body = self._element(code, values)
        elif len(shape) > 2 and kind in _CLASSES and count:
            self.emptied.append(f"{path} ({'x'.join(map(str, shape))})")
        elif path and count:
            self.emptied.append(path)
        if not body or not path:
            return self._element(_MATRIX)
        head = *self._element(6, flags), *self._element(5, sides), *self._element(1, name)
        return self._element(_MATRIX, *head, *body)

    def _fields(self, parts: Iterator[tuple[int, memoryview]], path: str, depth: int) -> _Pieces:
        (_, length), (_, names) = next(parts), next(parts)
        (step,) = struct.unpack(f"{self._order}I", length)
        if not names:
            return []
        if not step or len(names) % step:
            raise ValueError
        body = [*self._element(5, length), *self._element(1, names)]
        for at in range(0, len(names), step):
            self._count()
            name, is_ended, _ = bytes(names[at : at + step]).partition(b"\0")
            if not is_ended:
                raise ValueError
            body += self._matrix(next(parts), join(path, name.decode("latin-1")), depth + 1)
        return body
