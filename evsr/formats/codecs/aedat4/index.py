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

_FIELDS = ["<i8"] * 5


def parse_table(buffer: flat.Buffer) -> np.ndarray:
    """Raises one of `flat.CORRUPT` if the buffer is."""
    return np.column_stack(flat.columns([buffer], "FTAB", _FIELDS)).view(ENTRY).ravel()


def table_buffer(entries: np.ndarray) -> bytes:
    return flat.vector_of_tables("FTAB", entries.view(",".join(_FIELDS)))
