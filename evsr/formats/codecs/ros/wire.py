"""The two ways in which ROS serialises a message: ROS 1's packed fields, and ROS 2's aligned CDR."""

import struct
from functools import cache
from typing import Any

_CDR_ORDERS = {b"\0\1": "<", b"\0\0": ">"}
_CDR_PREFIX = b"\0\1\0\0"


class MessageError(Exception):
    """A message does not have its type's layout. The text completes "message 7 of /topic ..."."""


class Fields:
    """Reads a message's fields in turn, from just after its header, which every event message has."""

    def __init__(self, data: bytes, cdr: bool) -> None:
        self.cdr, self._data, self._at = cdr, memoryview(data)[len(_CDR_PREFIX) * cdr :], 0
        self.order = _CDR_ORDERS.get(bytes(data[:2]), "") if cdr else "<"
        if not self.order:
            raise MessageError("is not in CDR")
        self.take(8 if cdr else 12)
        self.frame_id = self.text(*self.numbers("I"))

    def take(self, size: int) -> memoryview:
        start, self._at = self._at, self._at + size
        if self._at > len(self._data):
            raise MessageError("is shorter than it declares")
        return self._data[start : self._at]

    def numbers(self, codes: str) -> tuple[Any, ...]:
        """One for each of `struct`'s codes."""
        layout = _layout(self.order, codes, self._at % 8 if self.cdr else None)
        return layout.unpack(self.take(layout.size))

    def text(self, size: int) -> str:
        return str(self.take(size), errors="replace").rstrip("\0")

    def last(self, size: int) -> memoryview:
        """The message's final bytes. CDR may pad them to a multiple of four."""
        taken = self.take(size)
        if len(self._data) - self._at > 3 * self.cdr:
            raise MessageError("is longer than it declares")
        return taken


@cache
def _layout(order: str, codes: str, at: int | None) -> struct.Struct:
    """Packed, or with each number aligned to its size when the first byte lies `at` this offset."""
    format = order
    for code in codes:
        padding = 0 if at is None else -(at + struct.calcsize(format)) % struct.calcsize(order + code)
        format += "x" * padding + code
    return struct.Struct(format)


def header(number: int, t_us: int, frame_id: str, cdr: bool) -> bytes:
    """A message's start, up to a field of four bytes."""
    stamp, name = (t_us // 10**6, t_us % 10**6 * 1000), frame_id.encode() + b"\0" * cdr
    if cdr:
        return _CDR_PREFIX + struct.pack("<iII", *stamp, len(name)) + name + bytes(-len(name) % 4)
    return struct.pack("<IIII", number % (1 << 32), *stamp, len(name)) + name
