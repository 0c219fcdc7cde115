"""The closing table, which lists every packet. An hour's recording has a million, so this is vectorised."""

import struct

import numpy as np

from evsr.formats.codecs.aedat4 import flat

ENTRY = np.dtype(
    [
        ("offset", "<i8"),
        ("number", "<i4"),
        ("size", "<i4"),
        ("count", "<i8"),
        ("first_us", "<i8"),
        ("last_us", "<i8"),
    ]
)
"""A table's five fields, of eight bytes each. `offset` is that of the payload."""

pack_entry = struct.Struct("<qiiqqq").pack

_FIELDS = 5


def parse_table(buffer: flat.Buffer) -> np.ndarray:
    """Raises one of `flat.CORRUPT` if the buffer is."""
    position, count = flat.vector(flat.root(buffer, "FTAB"), 0, 4)

    def at(positions: np.ndarray, code: str) -> np.ndarray:
        every = np.ndarray(len(buffer) - np.dtype(code).itemsize + 1, code, buffer, strides=(1,))
        return every[positions].astype(np.int64)

    slots = position + 4 * np.arange(count)
    tables = slots + at(slots, "<u4")
    vtables = tables - at(tables, "<i4")
    vtable_bytes = at(vtables, "<u2")
    values = np.zeros((count, _FIELDS), "<i8")
    for number in range(_FIELDS):
        rows = np.flatnonzero(vtable_bytes > 4 + 2 * number)
        offsets = at(vtables[rows] + 4 + 2 * number, "<u2")
        rows, offsets = rows[offsets > 0], offsets[offsets > 0]
        values[rows, number] = at(tables[rows] + offsets, "<i8")
    return values.view(ENTRY).ravel()


def table_buffer(entries: np.ndarray) -> bytes:
    """A vector of offsets, one vtable that all entries share, and the entries."""
    count = len(entries)
    tables = np.zeros(count, [("vtable", "<i4"), ("padding", "<i4"), ("entry", ENTRY)])
    vtable_at = 32 + 4 * (count + count % 2)
    vtable = struct.pack("<7H2x", 14, tables.itemsize, *range(8, tables.itemsize, 8))
    positions = vtable_at + len(vtable) + tables.itemsize * np.arange(count)
    tables["vtable"], tables["entry"] = positions - vtable_at, entries
    slots = np.zeros(count + count % 2, "<u4")
    slots[:count] = positions - (32 + 4 * np.arange(count))
    body = slots.tobytes() + vtable + tables.tobytes()
    return flat.wrap_vector("FTAB", count, 32 + len(body)) + body
