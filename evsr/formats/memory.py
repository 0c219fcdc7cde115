"""Events that a program already holds: an array, a dictionary of columns, or chunks of either."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from evsr.errors import UsageError
from evsr.events import Events
from evsr.formats.base import ReadOptions, Recording, Source
from evsr.formats.codecs.npy.reader import only_table, recording_of
from evsr.formats.shared.arrays import Array, Rows, find_table, read_rows
from evsr.formats.shared.arrays.rows import in_memory

Chunk = np.ndarray | Events | Mapping[str, Any]
InMemory = Chunk | Iterable[Chunk]

_OWN_TYPES = (["int64", "uint16", "uint16", "uint8"], ["int64", "int16", "int16", "int8"])
"""Of `Events` and of `Stream.to_columns`, whose times are known to be microseconds."""


def open_memory(origin: InMemory, options: ReadOptions) -> tuple[Source, Recording]:
    source = Source(None)
    if isinstance(origin, np.ndarray | Events | Mapping):
        return source, recording_of("NumPy array", "npy", source, options, _rows(source, options, origin))
    if not isinstance(origin, Iterable):
        raise UsageError(f"events are a path, an array, columns or chunks, not {type(origin).__name__}")
    source.name, source.is_pipe = "chunks", isinstance(origin, Iterator)
    source.is_live = source.is_pipe and options.live
    if source.is_pipe and not (options.sensor or options.extent):
        raise UsageError("an iterator can be read only once, so give its size as sensor=(width, height)")

    def all_rows() -> Iterator[Rows]:
        every = (_rows(source, options, chunk) for chunk in origin)
        return (rows for rows in every if rows.stored)

    rest = all_rows()
    first = next(rest, None) or _rows(source, replace(options, columns=None), Events.empty())
    reader, unread = read_rows(source, options, first), [chain([first], rest)]

    def chunks(_: int | None) -> Iterator[Events]:
        """The first chunk decides the columns and the unit for all."""
        if source.is_pipe and not unread:
            raise source.error("an iterator can be read only once; give a list of its chunks")
        for rows in unread.pop() if unread else all_rows():
            if rows.table.names != first.table.names:
                raise source.error("a chunk has other columns than the first; give them all the same")
            columns = [rows.table.columns[at] for at in reader.layout.order]
            yield from replace(reader, rows=rows, columns=columns).chunks(None)

    return source, Recording("NumPy arrays", chunks, assumed_unit=reader.layout.assumed_unit)


def _rows(source: Source, options: ReadOptions, chunk: Chunk) -> Rows:
    if isinstance(chunk, Events):
        chunk = dict(zip("txyp", chunk.columns, strict=True))
    if not isinstance(chunk, Mapping):
        array = np.asarray(chunk)
        return in_memory(only_table(source, Array("", array.shape, array.dtype)), {"": array})
    values = {str(name): np.asarray(column) for name, column in chunk.items()}
    table = find_table(source, options, {name: Array(name, v.shape, v.dtype) for name, v in values.items()})
    if len({array.length for array in table.arrays}) > 1:
        raise source.error(f"the columns differ in length: {', '.join(map(str, table.arrays))}")
    is_own = table.names == [*"txyp"] and [column.dtype.name for column in table.columns] in _OWN_TYPES
    is_whole = table.time is not None and table.time.name == "t" and table.time.dtype.kind in "iu"
    return replace(
        in_memory(table, values), unit="us" if is_own else None, usual_unit="us" if is_whole else None
    )
