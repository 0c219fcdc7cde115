"""Finding the events in an HDF5 tree, with the size and time offset that its layout keeps beside them."""

import re
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from posixpath import basename, dirname, join
from typing import Any

import h5py
import numpy as np

from evsr.events import MAX_TIME_US
from evsr.formats.base import ReadOptions, Recording, Source, steps_of
from evsr.formats.codecs.hdf5 import frames, storage
from evsr.formats.codecs.hdf5.opening import attribute, failures, opened
from evsr.formats.codecs.hdf5.virtual import check_sources
from evsr.formats.codecs.hdf5.writer import FORMAT_VERSION
from evsr.formats.shared.arrays import (
    PROVENANCE,
    Array,
    Rows,
    Table,
    find_table,
    left_out,
    read_rows,
    stored_size,
    td,
)
from evsr.formats.shared.arrays.notes import UNIT_NOTES, few, stated_unit
from evsr.formats.shared.arrays.rows import TableReader
from evsr.formats.shared.columns import choice_of
from evsr.layouts import FileLayout
from evsr.sides.streams import Sides

# A larger group holds frames or the like, and opening each would take seconds. `--stream` still enters it.
_MOST_MEMBERS = 256
_STACK = ("image_raw", "image_raw_ts", "image_raw_event_inds")  # MVSEC
_TIME_INDEXES = ("ms_to_idx", "ms_map_idx", "indexes")  # DSEC, M3ED and Prophesee.
_MAX_NOTE_VALUES = 4

_LAYOUTS = (
    # The first dataset's path, then the layout's name and its usual time unit.
    (r"events/t", "DSEC", "us"),
    (r"events/ts", "Monash", "s"),
    (r"davis/(left|right)/events", "MVSEC", "s"),
    (r"prophesee/(left|right)/t", "M3ED", "us"),
    (r"CD/events", "Prophesee", "us"),
)
_WRITTEN = (("DSEC", "txyp", "us", 4), ("Monash", "txyp", "s", 4), ("MVSEC", "xytp", "s", 1))
"""The layouts that evsr writes, with their order, unit and number of datasets."""


def read(source: Source, options: ReadOptions) -> Recording:
    with opened(source, options.salvage) as file, failures(source):
        version = _note(source, file, "", "evsr_format")
        if version is not None and not np.array_equal(version, FORMAT_VERSION):
            raise source.error(
                f"has evsr_format {str(version)[:20]!r}, which this evsr cannot read; upgrade it"
            )
        arrays, unopened = _walk(file, options)
        is_matlab = options.format == "mat"
        table = find_table(source, td.preferred(options, arrays) if is_matlab else options, arrays, unopened)
        name, unit = _layout(arrays, table)
        if name == "MVSEC" and len(table.columns) == 4 and not table.is_named:
            named = (replace(column, name=role) for column, role in zip(table.columns, "xytp", strict=True))
            table = Table(table.path, tuple(named))
        seeks = version is not None or any(basename(path) in _TIME_INDEXES for path in arrays)
        rows = _rows(source, options, file, table)
        rows = replace(
            rows, seeks=seeks, usual_unit=unit, unit=unit if version else _unit(source, file, table)
        )
        size = options.sensor or stored_size(source, options, *_size(source, file, arrays, table))
        steps = steps_of(_note(source, file, "", PROVENANCE))
    rows = td.lowered(rows, td.from_one(source, options, rows)) if is_matlab else rows
    reader = read_rows(source, options, rows)
    sides, others = _sides(source, options, arrays, unopened, reader)
    index = arrays["ms_to_idx"].shape if name == "DSEC" else ()
    found = name, reader.layout.spelled, reader.layout.unit, len(table.arrays)
    is_standard = found in _WRITTEN and (name != "MVSEC" or table.path == "davis/left/events")
    return Recording(
        f"{'MATLAB 7.3' if is_matlab else 'HDF5'} ({name})",
        reader.chunks,
        size,
        rows.stored,
        others,
        steps,
        sides,
        layout=FileLayout(name.lower()) if is_standard else None,
        indexed_us=(rows.offset_us, rows.offset_us + 1000 * (index[0] - 1)) if any(index[:1]) else None,
        assumed_unit=reader.layout.assumed_unit,
    )


def _sides(
    source: Source, options: ReadOptions, arrays: dict[str, Array], unopened: list[str], reader: TableReader
) -> tuple[Sides, tuple[str, ...]]:
    """The frames, whose times are in the events' unit, and what else the file holds."""
    table, unit, salvage = reader.rows.table, reader.layout.unit, options.salvage
    stack = [join(dirname(table.path), name) for name in _STACK]
    with opened(source, salvage) as file, failures(source):
        camera = frames.camera_of(source, file)
        found, others = frames.find_frames(source, file, unit, reader.rows.offset_us, salvage)
    if stacked := frames.find_stack(source, arrays.get(stack[0]), arrays.get(stack[1]), unit, salvage):
        arrays = {path: array for path, array in arrays.items() if path not in stack}
    return Sides(camera, found + stacked), (*others, *unopened, *left_out(arrays, table))


def _layout(arrays: dict[str, Array], table: Table) -> tuple[str, str | None]:
    for pattern, name, unit in _LAYOUTS:
        # Many trees have /events/t, in other units too.
        if re.fullmatch(pattern, table.arrays[0].path) and (name != "DSEC" or "ms_to_idx" in arrays):
            return name, unit
    return few([f"/{table.path}"]), None


def _walk(file: h5py.File, options: ReadOptions) -> tuple[dict[str, Array], list[str]]:
    """Describe every dataset, and the groups that were only counted. Links are not followed."""
    named = [name.strip("/") for name in (options.stream, *choice_of(options.columns).names) if name]
    arrays, unopened, seen = {}, [], set()
    groups = deque([("", file["/"])])
    while groups:
        path, group = groups.popleft()
        count = len(group)
        if path == frames.GROUP and not any(name.startswith(path) for name in named):
            continue
        members = list(group) if count <= _MOST_MEMBERS or not path or path in named else []
        if count and not members:
            members = [name[len(path) + 1 :].split("/")[0] for name in named if name.startswith(f"{path}/")]
            unopened.append(f"{count:,} items in /{path}")
        for member in members:
            if isinstance(member, str) and isinstance(group.get(member, getlink=True), h5py.HardLink):
                node, inner = group[member], join(path, member)
                if isinstance(node, h5py.Dataset) and node.shape is not None:
                    is_empty = options.format == "mat" and "MATLAB_empty" in node.attrs  # It holds its shape.
                    arrays[inner] = Array(inner, (0,) if is_empty else node.shape, node.dtype)
                elif isinstance(node, h5py.Group) and node.id not in seen:
                    seen.add(node.id)
                    groups.append((inner, node))
    return arrays, unopened


def _rows(source: Source, options: ReadOptions, file: h5py.File, table: Table) -> Rows:
    arrays = table.arrays
    datasets = [file[array.path] for array in arrays]
    for dataset in datasets:
        storage.check_readable(source, dataset)
        check_sources(source, dataset)
    return Rows(
        table,
        partial(storage.fetching, source, options.salvage, arrays),
        min(map(storage.stored_rows, datasets, arrays, strict=False)),
        *storage.block_and_piece(datasets, arrays),
        offset_us=_offset_us(source, file, table),
    )


def _upwards(path: str) -> Iterator[str]:
    yield path
    while path:
        path = dirname(path)
        yield path


def _note(source: Source, file: h5py.File, path: str, name: str) -> Any:
    """A small attribute of the node at `path`, or a small dataset in it; None if there is neither."""
    node = file[path or "/"]
    if name in node.attrs:
        return attribute(source, node, name)
    if isinstance(node, h5py.Group) and name in node:
        inner = node[name]
        if isinstance(inner, h5py.Dataset) and inner.size in range(1, _MAX_NOTE_VALUES + 1):
            return inner[()] if inner.dtype.kind in "iuf" else None
    return None


def _unit(source: Source, file: h5py.File, table: Table) -> str | None:
    """The time unit that an attribute states, on the times' dataset or on a group above it."""
    own = table.time.array.path if table.time else table.path
    names = ((path, name) for path in _upwards(own) for name in UNIT_NOTES)
    # Higher up, a bare `unit` may be that of anything.
    return stated_unit(
        _note(source, file, path, name) for path, name in names if path in (own, table.path) or "_" in name
    )


def _offset_us(source: Source, file: h5py.File, table: Table) -> int:
    for path in _upwards(table.path):
        if (offset := _note(source, file, path, "t_offset")) is not None:
            values = np.ravel(offset).tolist()
            is_number = len(values) == 1 and isinstance(values[0], int | float)
            if not (is_number and abs(values[0]) <= MAX_TIME_US and values[0] == int(values[0])):
                raise source.error("its t_offset is not a whole number of microseconds; correct or remove it")
            return int(values[0])
    return 0


def _size(source: Source, file: h5py.File, arrays: dict[str, Array], table: Table) -> tuple[Any, Any]:
    """The width and height nearest to the events, in any layout's spelling."""
    for path in _upwards(table.path):
        note = partial(_note, source, file, path)
        if (width := note("width")) is not None:
            return width, note("height")
        if np.shape(rows_first := note("sensor_resolution"))[:1] in ((2,), (3,)):  # Monash
            return rows_first[1], rows_first[0]
        if np.shape(resolution := note("calib/resolution")) == (2,):  # M3ED
            return resolution[0], resolution[1]
        if geometry := re.search(r"(\d{1,9})x(\d{1,9})", str(note("geometry"))):  # Prophesee
            return int(geometry[1]), int(geometry[2])
        if (stack := arrays.get(join(path, _STACK[0]))) and len(stack.shape) == 3:
            return stack.shape[2], stack.shape[1]
    return None, None
