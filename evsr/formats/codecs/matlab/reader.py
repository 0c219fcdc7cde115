"""Finding the events among a MATLAB file's variables. A struct's fields have paths, as in HDF5."""

import io
import warnings
from collections.abc import Iterator
from dataclasses import replace
from posixpath import join
from typing import Any

import numpy as np

from evsr.errors import DamageError, DataError
from evsr.formats.base import ReadOptions, Recording, Source, steps_of
from evsr.formats.codecs.matlab.library import scipy_io
from evsr.formats.codecs.matlab.screening import HEADER_BYTES, Screen, TooLargeError
from evsr.formats.shared.arrays import (
    PROVENANCE,
    Array,
    Table,
    find_table,
    left_out,
    read_rows,
    stored_size,
    td,
)
from evsr.formats.shared.arrays.notes import UNIT_NOTES, few, stated_unit
from evsr.formats.shared.arrays.rows import in_memory
from evsr.formats.shared.columns import Layout
from evsr.layouts import FileLayout

_VERSION_5 = (b"\0\1IM", b"\1\0MI")
_HDF5_AT = 512


def read(source: Source, options: ReadOptions) -> Recording:
    if source.head.startswith(b"\x89HDF", _HDF5_AT):
        from evsr.formats.codecs import hdf5

        return hdf5.read(source, options)
    if not source.head[:HEADER_BYTES].endswith(_VERSION_5) or len(source.head) < HEADER_BYTES:
        raise source.error("has no whole header of MATLAB 5 or later; copy it again, or save it with -v7")
    stored, screen = _load(source, options.salvage)
    notes = {path: value for path, value in stored.items() if value.size == 1}
    values = {
        path: value.reshape(-1) if 1 in value.shape or value.shape == (0, 0) else value
        for path, value in stored.items()
        if value.dtype.kind in "biuf" and path in screen.classes
    }
    arrays = {path: Array(path, value.shape, value.dtype) for path, value in values.items()}
    try:
        table = find_table(source, td.preferred(options, arrays), arrays)
    except DataError as error:
        if source.dropped:
            raise source.error("--salvage found no whole set of events in it") from None
        if screen.emptied and "found no events" in str(error):
            kinds = "cells, arrays of structs and objects are not searched"
            raise type(error)(f"{error}; {kinds}: {few(screen.emptied, 3)}") from None
        raise
    rows = in_memory(table, {array.path: values[array.path] for array in table.arrays})
    from_one = td.from_one(source, options, rows)
    unit = stated_unit(notes.get(name) for name in UNIT_NOTES)
    reader = read_rows(source, options, replace(td.lowered(rows, from_one), unit=unit))
    rest = {path: array for path, array in arrays.items() if path not in notes}
    return Recording(
        "MATLAB 5",
        reader.chunks,
        stored_size(source, options, notes.get("width"), notes.get("height")),
        rows.stored,
        (*left_out(rest, table), *([few(screen.emptied, 4)] if screen.emptied else [])),
        steps_of(notes[PROVENANCE].item() if PROVENANCE in notes else None),
        layout=_file_layout(table, reader.layout, screen, stored[table.arrays[0].path].shape, from_one),
        assumed_unit=reader.layout.assumed_unit,
    )


def _load(source: Source, salvage: bool) -> tuple[dict[str, np.ndarray], Screen]:
    loadmat = scipy_io().loadmat
    found: dict[str, np.ndarray] = {}
    with source.open() as file, warnings.catch_warnings(action="ignore"):
        screen = Screen(file, source.size or 0)
        try:
            for variable in map(io.BytesIO, screen.variables()):
                for name, value in loadmat(variable).items():
                    found.update(_leaves(name, value))
                variable.close()
        except TooLargeError as error:
            raise source.error(
                f"holds {error}, and MATLAB 5 is loaded whole, up to 1 GiB; save it with -v7.3"
            ) from None
        except MemoryError:
            raise
        except Exception as error:  # scipy has no one exception for bad bytes.
            if not salvage:
                raise source.error("is cut short or corrupt", DamageError if found else DataError) from error
            source.salvaged("is cut short or corrupt; read the variables before the damage")
    return found, screen


def _leaves(path: str, value: Any) -> Iterator[tuple[str, np.ndarray]]:
    if isinstance(value, np.ndarray) and value.dtype.names:
        for name in value.dtype.names:
            yield from _leaves(join(path, name), value[name].item())
    elif isinstance(value, np.ndarray):
        yield path, value


def _file_layout(
    table: Table, layout: Layout, screen: Screen, shape: tuple[int, ...], from_one: str
) -> FileLayout | None:
    if (columns := table.columns_as(layout)) is None:
        return None
    dtypes = tuple(screen.classes[column.array.path].str for column in table.columns)
    in_rows = columns.transposed or (bool(columns.names) and shape[0] == 1 != shape[1])
    return FileLayout("mat", replace(columns, dtypes=dtypes, transposed=in_rows, from_one=from_one))
