"""Finding the one table of events among a file's arrays, by shapes and names alone."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from posixpath import basename, commonprefix, dirname, join

import numpy as np

from evsr.errors import DataError, NotARecordingError
from evsr.formats.base import ReadOptions, Source
from evsr.formats.shared.arrays.notes import few
from evsr.formats.shared.arrays.tables import Array, Column, Table
from evsr.formats.shared.columns import choice_of, positions_of

_MOST_COLUMNS = 32


def _holds_numbers(dtype: np.dtype) -> bool:
    return dtype.kind in "biuf"


def table_of(array: Array) -> Table | None:
    """The table in one structured, N×4 or 4×N array. With more columns, `--columns` must pick four."""
    if array.dtype.names and array.is_vector:
        columns = [
            replace(_vector(array, name), field=name)
            for name in array.dtype.names
            if not array.dtype[name].hasobject
        ]
        usable = sum(_holds_numbers(column.dtype) for column in columns) >= 4
        return Table(array.path, tuple(columns)) if usable else None
    if _holds_numbers(array.dtype) and 4 <= array.width <= _MOST_COLUMNS:
        return Table(array.path, tuple(Column(array, "", None, index) for index in range(array.width)))
    return None


def _vector(array: Array, name: str) -> Column:
    return Column(replace(array, upright=len(array.shape) == 1 or array.shape[1] == 1), name)


def _group_tables(arrays: Iterable[Array], options: ReadOptions) -> list[Table]:
    groups: dict[str, list[Column]] = defaultdict(list)
    for array in sorted(arrays, key=lambda array: array.path):
        if array.is_vector and _holds_numbers(array.dtype):
            groups[dirname(array.path)].append(_vector(array, basename(array.path)))
    tables = []
    for path, columns in groups.items():
        named = positions_of([column.name for column in columns])
        if len(named) == 4:
            tables.append(Table(path, tuple(columns[named[role]] for role in "txyp")))
            continue
        longest = max(column.array.length for column in columns)
        columns = [column for column in columns if column.array.length == longest]
        if len(unprefixed := _without_prefix(columns)) == 4:
            tables.append(Table(path, unprefixed))
        elif 4 <= len(columns) <= _MOST_COLUMNS and (named or options.stream or options.columns):
            tables.append(Table(path, tuple(columns)))
    return tables


def _without_prefix(columns: Sequence[Column]) -> tuple[Column, ...]:
    """Those of t, x, y and p that are named after a prefix that all the columns share, such as `left_`."""
    start = commonprefix([column.name for column in columns]).rfind("_") + 1
    renamed = [replace(column, name=column.name[start:]) for column in columns]
    named = positions_of([column.name for column in renamed])
    return tuple(renamed[named[role]] for role in "txyp" if role in named)


def _named_tables(arrays: Mapping[str, Array], names: tuple[str, ...]) -> list[Table]:
    """The tables that `--columns t=NAME,...` describes. Names may be paths, from any group or the root."""
    tables = [table for array in arrays.values() if (table := table_of(array))]
    tables = [table for table in tables if set(names) <= set(table.names)]
    absolute = all(name.startswith("/") for name in names)
    for group in [""] if absolute else sorted({"", *map(dirname, arrays)}):
        found = [arrays.get(join("/", group, name)[1:]) for name in names]
        pairs = zip(found, names, strict=True)
        columns = [_vector(a, name) for a, name in pairs if a and a.is_vector and _holds_numbers(a.dtype)]
        if len(columns) == 4:
            tables.append(Table(dirname(columns[0].array.path), tuple(columns)))
    return tables


def _evidence(table: Table) -> int:
    """How plainly a table holds events, so that poses or a calibration matrix do not compete with them."""
    if table.is_named or (len(table.columns) == 4 and "event" in basename(table.path).lower()):
        return 2
    return int(len(table.columns) == 4 or "event" in table.path.lower())


def find_table(
    source: Source, options: ReadOptions, arrays: Mapping[str, Array], unopened: Sequence[str] = ()
) -> Table:
    """The table that `--stream` names, or the only evident one."""
    if names := choice_of(options.columns).names:
        tables = _named_tables(arrays, names)
    else:
        tables = [table for array in arrays.values() if (table := table_of(array))]
        tables += _group_tables(arrays.values(), options)
    exact = []
    if options.stream is not None:
        wanted = options.stream.strip("/")
        exact = [table for table in tables if table.path == wanted]
        tables = [table for table in tables if not wanted or f"/{wanted}/" in f"/{table.path}/"]
    if exact and (_evidence(exact[0]) == 2 or max(map(_evidence, tables)) < 2):
        return exact[0]
    best = max(map(_evidence, tables), default=0)
    tables = sorted((table for table in tables if _evidence(table) == best), key=lambda table: table.path)
    if len(tables) > 1:
        listed = few(f"/{table.path}" for table in tables)
        raise source.error(f"holds {len(tables)} sets of events: {listed}; choose one with --stream")
    if not tables:
        contents = few([*map(str, arrays.values()), *unopened]) or "its 0 arrays"
        where = "" if options.stream is None else f" at {options.stream!r}"
        raise source.error(
            f"found no events{where} among {contents}; give --stream "
            "PATH for an Nx4 or structured array, or --columns t=PATH,x=PATH,y=PATH,p=PATH for four arrays",
            DataError if options.stream or options.columns or unopened else NotARecordingError,
        )
    return tables[0]
