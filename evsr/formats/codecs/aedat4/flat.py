"""Finding fields in FlatBuffers that may be corrupt. Whatever is wrong raises one of `CORRUPT`."""

import struct

from flatbuffers.table import Table

CORRUPT = (ValueError, TypeError, IndexError, OverflowError, RuntimeError, struct.error)

Buffer = bytes | bytearray | memoryview


def root(buffer: Buffer, identifier: str) -> Table:
    """The root table of a size-prefixed buffer."""
    size, offset, found = struct.unpack_from("<II4s", buffer)
    if found != identifier.encode() or size + 4 > len(buffer):
        raise ValueError(f"not a whole {identifier} buffer")
    return Table(buffer, 4 + offset)


def field(table: Table, number: int) -> int | None:
    """The position of a field, or None where it has its default value."""
    offset = table.Offset(4 + 2 * number)
    return table.Pos + offset if offset else None


def scalar(table: Table, number: int, code: str, default: int = 0) -> int:
    position = field(table, number)
    return default if position is None else struct.unpack_from(code, table.Bytes, position)[0]


def vector(table: Table, number: int, item_bytes: int) -> tuple[int, int]:
    """The position of a vector's first item, and how many there are."""
    offset = table.Offset(4 + 2 * number)
    position, count = (table.Vector(offset), table.VectorLen(offset)) if offset else (0, 0)
    if position + count * item_bytes > len(table.Bytes):
        raise ValueError("a vector runs past the end of its buffer")
    return position, count


def wrap_vector(identifier: str, count: int, size: int) -> bytes:
    """The first 32 bytes of a `size`-byte buffer whose root holds just a vector, of `count` items."""
    # Size, root offset, identifier; padding and a vtable of one field; the table; the vector's length.
    return struct.pack("<II4s2xHHHiII", size - 4, 16, identifier.encode(), 6, 8, 4, 6, 4, count)
