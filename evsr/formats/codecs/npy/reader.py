"""Reading .npy files and .npz archives."""

import io
import math
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import IO

import numpy as np
from numpy.lib import format as npy_format

from evsr.errors import DamageError, DataError, NotARecordingError
from evsr.formats.base import MAX_HEADER_BYTES, ReadOptions, Recording, Source, steps_of
from evsr.formats.shared.arrays import (
    PROVENANCE,
    Array,
    Column,
    Fetch,
    Rows,
    Table,
    find_table,
    left_out,
    read_rows,
    stored_size,
    table_of,
)
from evsr.formats.shared.arrays.notes import UNIT_NOTES, stated_unit
from evsr.layouts import FileLayout

_MAX_ITEM_BYTES = 256
_SKIP_BYTES = 1 << 20


@dataclass(frozen=True)
class Stored:
    """An array in a file, or in a member of an archive."""

    array: Array
    fortran: bool
    start: int
    """Where its values begin."""
    size: int
    """How many bytes follow."""

    @property
    def by_column(self) -> bool:
        """Whether each column lies in one piece, as in a C-ordered 4×N array."""
        return len(self.array.shape) == 2 and self.fortran != bool(self.array.axis)

    @property
    def rows(self) -> int:
        """How many whole rows are really there."""
        values, length, width = self.size // self.array.dtype.itemsize, self.array.length, self.array.width
        return max(0, min(length, values - (width - 1) * length if self.by_column else values // width))


def read(source: Source, options: ReadOptions) -> Recording:
    if options.format == "npz":
        return _read_archive(source, options)
    with source.open() as file, failures(source, DataError):
        stored = header_of("", file, source.size or 0)
    rows = rows_of(source, only_table(source, stored.array), {"": stored}, lambda _: source.open())
    if (spare := stored.size - math.prod(stored.array.shape) * stored.array.dtype.itemsize) > 0:
        problem = f"has {spare:,} bytes after its array, as when several are saved to one file"
        if not options.salvage:
            raise source.error(f"{problem}; save them as one, or read the first with --salvage")
        source.notice(f"{problem}; left them out")
    return recording_of("NumPy .npy", "npy", source, options, rows)


def recording_of(title: str, format: str, source: Source, options: ReadOptions, rows: Rows) -> Recording:
    reader = read_rows(source, options, rows)
    columns = rows.table.columns_as(reader.layout)
    layout = None if columns is None else FileLayout(format, columns)
    return Recording(
        title, reader.chunks, total=rows.stored, layout=layout, assumed_unit=reader.layout.assumed_unit
    )


def _read_archive(source: Source, options: ReadOptions) -> Recording:
    from zipfile import ZipFile

    def open_member(path: str) -> IO[bytes]:
        with ZipFile(str(source.path)) as again:
            return again.open(f"{path}.npy")

    members: dict[str, Stored] = {}
    notes = {}
    with failures(source, DataError), ZipFile(str(source.path)) as archive:
        for entry in archive.infolist():
            if entry.filename.endswith(".npy"):
                path = entry.filename.removesuffix(".npy")
                with archive.open(entry) as file:
                    members[path] = header_of(path, file, entry.file_size)
                    array = members[path].array
                    is_note = (
                        path in ("width", "height", PROVENANCE, *UNIT_NOTES) and not array.dtype.hasobject
                    )
                    if is_note and math.prod(array.shape) == 1 and entry.file_size < MAX_HEADER_BYTES:
                        notes[path] = np.frombuffer(file.read(), array.dtype, 1)[0]
    arrays = {path: member.array for path, member in members.items()}
    _refuse_pickles(source, arrays)
    table = find_table(source, options, arrays)
    unit = stated_unit(map(notes.get, UNIT_NOTES)) or ("us" if PROVENANCE in notes else None)
    rows = replace(rows_of(source, table, members, open_member), unit=unit)
    return replace(
        recording_of("NumPy .npz", "npz", source, options, rows),
        size=stored_size(source, options, notes.get("width"), notes.get("height")),
        others=left_out(arrays, table),
        steps=steps_of(notes.get(PROVENANCE)),
    )


def _seek(file: IO[bytes], offset: int) -> None:
    """An archive's member is read through, since seeking ahead in it turns its CRC check off."""
    while not isinstance(file, io.BufferedReader) and (ahead := offset - file.tell()) > 0:
        if not file.read(min(ahead, _SKIP_BYTES)):
            break
    file.seek(offset)


def _refuse_pickles(source: Source, arrays: Mapping[str, Array]) -> None:
    if arrays and all(array.dtype.hasobject for array in arrays.values()):
        raise source.error(
            "holds Python objects, which are unsafe to unpickle; save the events as arrays of numbers"
        )


def only_table(source: Source, array: Array) -> Table:
    _refuse_pickles(source, {"": array})
    table = table_of(array)
    if table is None:
        raise source.error(
            f"an array of shape {array.shape} and type {str(array.dtype)[:200]} is not events; "
            "they need fields t, x, y and p, or the shape Nx4",
            NotARecordingError,
        )
    return table


@contextmanager
def failures(source: Source, kind: type[DataError], member: str = "") -> Iterator[None]:
    """numpy's header parser, zipfile and its decompressors have no common exception for bad bytes."""
    try:
        yield
    except Exception as error:
        cause = " ".join(str(error).split())[:120] or "it ends early"
        advice = "" if kind is DamageError else "; check that it is whole"
        raise source.error(
            f"{member} cannot be read as NumPy data ({cause}){advice}".lstrip(), kind
        ) from error


def header_of(path: str, file: IO[bytes], size: int) -> Stored:
    major, _ = npy_format.read_magic(file)
    length_at = file.tell()
    if major > 1 and int.from_bytes(file.read(4), "little") > MAX_HEADER_BYTES:
        raise ValueError("its header is longer than 16 MiB")
    file.seek(length_at)
    with warnings.catch_warnings(action="ignore"):  # About headers from Python 2, which parse well.
        parse = npy_format.read_array_header_1_0 if major == 1 else npy_format.read_array_header_2_0
        shape, fortran, dtype = parse(file)
    if min(shape, default=0) < 0:
        raise ValueError(f"its shape is {shape}")
    return Stored(Array(path, shape, dtype), fortran, file.tell(), size - file.tell())


def rows_of(
    source: Source, table: Table, members: Mapping[str, Stored], open_array: Callable[[str], IO[bytes]]
) -> Rows:
    for array in table.arrays:
        _refuse_pickles(source, {"": array})
        if array.dtype.itemsize > _MAX_ITEM_BYTES:
            raise source.error(f"has rows of {array.dtype.itemsize:,} bytes; save only t, x, y and p")
    members = {array.path: replace(members[array.path], array=array) for array in table.arrays}
    stored = min(members[array.path].rows for array in table.arrays)
    return Rows(table, partial(_opened, source, members, open_array), stored)


@contextmanager
def _opened(
    source: Source, members: Mapping[str, Stored], open_array: Callable[[str], IO[bytes]]
) -> Iterator[Fetch]:
    """One handle for each run of bytes, because a compressed member can only be read forwards."""
    handles: dict[tuple[str, int], IO[bytes]] = {}

    def lane_of(column: Column) -> tuple[str, int]:
        return column.array.path, column.index if members[column.array.path].by_column else 0

    def read_lane(path: str, index: int, start: int, stop: int) -> np.ndarray:
        stored = members[path]
        array = stored.array
        width = 1 if stored.by_column else array.width
        if (path, index) not in handles:
            handles[path, index] = stack.enter_context(open_array(path))
        file = handles[path, index]
        _seek(file, stored.start + (index * array.length + start * width) * array.dtype.itemsize)
        count = (stop - start) * width
        values = np.frombuffer(file.read(count * array.dtype.itemsize), array.dtype, count)
        if width == 1:
            return values
        return values.reshape(-1, width).T if array.axis else values.reshape(-1, width)

    def fetch(columns: Sequence[Column], start: int, stop: int) -> Callable[[], list[np.ndarray]]:
        with failures(source, DamageError):
            runs = {lane: read_lane(*lane, start, stop) for lane in dict.fromkeys(map(lane_of, columns))}
        return lambda: [column.take(runs[lane_of(column)]) for column in columns]

    with ExitStack() as stack:
        yield fetch
