"""Events held in arrays, as NumPy and HDF5 files hold them: finding them, and reading them in blocks."""

from evsr.formats.shared.arrays.notes import PROVENANCE, left_out, stored_size
from evsr.formats.shared.arrays.rows import BLOCK_ROWS, Fetch, Rows, UnreadableError, read_rows
from evsr.formats.shared.arrays.search import find_table, table_of
from evsr.formats.shared.arrays.tables import Array, Column, Table

__all__ = [
    "BLOCK_ROWS",
    "PROVENANCE",
    "Array",
    "Column",
    "Fetch",
    "Rows",
    "Table",
    "UnreadableError",
    "find_table",
    "left_out",
    "read_rows",
    "stored_size",
    "table_of",
]
