"""Finding fields in FlatBuffers that may be corrupt. Whatever is wrong raises one of `CORRUPT`."""

import struct
from collections.abc import Sequence

import numpy as np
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


def columns(buffers: Sequence[Buffer], identifier: str, codes: Sequence[str]) -> list[np.ndarray]:
    """Each field, of the given type, of the tables in buffers whose root holds just a vector of tables."""
    starts = np.cumsum([0, *map(len, buffers)])
    positions, counts = np.array([vector(root(buffer, identifier), 0, 4) for buffer in buffers]).T
    low, high = np.repeat(starts[:-1], counts), np.repeat(starts[1:], counts)
    joined = b"".join(buffers)

    def at(places: np.ndarray, code: str, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        size = np.dtype(code).itemsize
        if ((places < low[rows]) | (places + size > high[rows])).any():
            raise ValueError("a table lies outside its buffer")
        return np.ndarray(len(joined) - size + 1, code, joined, strides=(1,))[places]

    slots = low + np.repeat(positions - 4 * (np.cumsum(counts) - counts), counts) + 4 * np.arange(len(low))
    tables = slots + at(slots, "<u4")
    vtables = tables - at(tables, "<i4")
    vtable_bytes = at(vtables, "<u2")
    found = [np.zeros(len(tables), code) for code in codes]
    for number, code in enumerate(codes):
        rows = np.flatnonzero(vtable_bytes > 4 + 2 * number)
        offsets = at(vtables[rows] + 4 + 2 * number, "<u2", rows)
        rows, offsets = rows[offsets > 0], offsets[offsets > 0]
        found[number][rows] = at(tables[rows] + offsets, code, rows)
    return found


def vector_of_tables(identifier: str, rows: np.ndarray) -> bytes:
    """A vector of offsets, one vtable that all share, and a table for each row of a structured array.

    A row is a multiple of eight bytes long, and its fields are aligned.
    """
    count, fields = len(rows), [place[1] for place in (rows.dtype.fields or {}).values()]
    tables = np.zeros((count, 2 + rows.itemsize // 4), "<i4")
    vtable_at = 32 + 4 * (count + count % 2)
    entries = [4 + 2 * len(fields), 8 + rows.itemsize, *(8 + offset for offset in fields)]
    vtable = struct.pack(f"<{len(entries)}H{-2 * len(entries) % 8}x", *entries)
    index = np.arange(count)
    tables[:, 0] = len(vtable) + (8 + rows.itemsize) * index
    tables[:, 2:] = rows.view("<i4").reshape(count, rows.itemsize // 4)
    slots = np.zeros(count + count % 2, "<u4")
    slots[:count] = tables[:, 0] + (vtable_at - 32) - 4 * index
    body = slots.tobytes() + vtable + tables.tobytes()
    return wrap_vector(identifier, count, 32 + len(body)) + body
