"""EVREAL's and EVIMO2's folders: one .npy file each for the times, the coordinates and the polarities."""

import json
import math
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from evsr.errors import DataError
from evsr.events import CHUNK_EVENTS, Stream
from evsr.formats import table
from evsr.formats.base import (
    MAX_HEADER_BYTES,
    ReadOptions,
    Recording,
    Source,
    Target,
    WriteOptions,
    provenance,
    steps_of,
)
from evsr.formats.codecs.npy.reader import Stored, failures, header_of, rows_of
from evsr.formats.codecs.npy.writer import write_header
from evsr.formats.shared.arrays import PROVENANCE, Column, Table, read_rows, stored_size
from evsr.formats.shared.arrays.notes import few
from evsr.formats.shared.arrays.stacks import Opened, stacked_frames
from evsr.formats.shared.loaders import EventCounter, aligned_frames, grey, seconds
from evsr.layouts import FileLayout
from evsr.sides.items import Frame
from evsr.sides.streams import Sides, SideStream
from evsr.windows import batches

_EVENTS = table.named("evreal").members
_IMAGES, _TIMES, _INDICES, _METADATA = (
    "images.npy",
    "images_ts.npy",
    "image_event_indices.npy",
    "metadata.json",
)

FILES = (*_EVENTS, _IMAGES, _TIMES, _INDICES, _METADATA)
"""All that the writer makes, and so all that it may replace."""


def read(source: Source, options: ReadOptions) -> Recording:
    folder, row = Path(str(source.path)), table.named(str(options.format))
    members = {name: _header(source, folder, name) for name in row.members}
    t, xy, p = (replace(member.array, upright=True) for member in members.values())
    for array, width in (t, 1), (xy, 2), (p, 1):
        if len(array.shape) not in (1, 2) or array.width != width or array.dtype.kind not in "biuf":
            raise source.error(f"{array} of {str(array.dtype)[:40]} is not Nx{width} numbers; save it again")
    columns = Column(t, "t"), Column(xy, "x"), Column(xy, "y", index=1), Column(p, "p")
    rows = rows_of(source, Table("", columns), members, lambda name: (folder / name).open("rb"))
    rows = replace(rows, unit="s" if t.dtype.kind == "f" else None)
    reader = read_rows(source, replace(options, columns=None), rows)
    is_evreal = row.name == "evreal"
    frames = _frames(source, folder, reader.layout.unit, options.salvage) if is_evreal else ()
    notes = _metadata(source, folder) if is_evreal else {}
    shape = notes.get("sensor_resolution") if is_evreal else _mask_shape(folder)
    size = frames[0].size if frames else None
    if isinstance(shape, list | tuple) and len(shape) >= 2 and all(type(side) is int for side in shape):
        size = stored_size(source, options, shape[1], shape[0])
    used = {*row.members, *([_METADATA] if notes else []), *([_IMAGES, _TIMES, _INDICES] if frames else [])}
    others = sorted(path.name for path in folder.glob("[!.]*") if path.name not in used)
    return Recording(
        f"{row.name.upper()} folder",
        reader.chunks,
        size,
        rows.stored,
        (few(others, 4),) if others else (),
        steps_of(notes.get(PROVENANCE)),
        Sides(frames=frames),
        FileLayout("evreal") if is_evreal else None,
        assumed_unit=reader.layout.assumed_unit,
    )


def _header(source: Source, folder: Path, name: str) -> Stored:
    with (folder / name).open("rb") as file, failures(source, DataError, name):
        return header_of(name, file, (folder / name).stat().st_size)


def _metadata(source: Source, folder: Path) -> dict[str, Any]:
    if not (folder / _METADATA).is_file():
        return {}
    with (folder / _METADATA).open("rb") as file:
        try:
            return dict(json.loads(file.read(MAX_HEADER_BYTES)))
        except ValueError, TypeError, RecursionError:
            raise source.error(f"its {_METADATA} is not a JSON object; correct or remove it") from None


def _mask_shape(folder: Path) -> tuple[int, ...] | None:
    """EVIMO2 states its size only in a pickle, but its masks have that size."""
    from zipfile import ZipFile

    with (
        suppress(Exception),
        ZipFile(folder / "dataset_mask.npz") as archive,
        archive.open(archive.infolist()[0]) as file,
    ):
        return header_of("", file, 0).array.shape
    return None


def _frames(source: Source, folder: Path, unit: str, salvage: bool) -> tuple[SideStream[Frame], ...]:
    if not ((folder / _IMAGES).is_file() and (folder / _TIMES).is_file()):
        return ()
    images, times = (_header(source, folder, name) for name in (_IMAGES, _TIMES))
    shape, dtype = images.array.shape[1:], images.array.dtype

    def picture(at: int) -> np.ndarray:
        offset = images.start + at * math.prod(shape) * dtype.itemsize
        return np.fromfile(folder / _IMAGES, dtype, math.prod(shape), offset=offset).reshape(shape)

    def opened() -> AbstractContextManager[Opened]:
        whole = min(images.array.shape[0], images.size // (math.prod(shape) * dtype.itemsize))
        return nullcontext(
            (np.fromfile(folder / _TIMES, times.array.dtype, whole, offset=times.start), picture)
        )

    return (
        () if images.fortran else stacked_frames(source, (images.array, times.array), opened, unit, salvage)
    )


class _Growing:
    """An .npy file to which rows are added."""

    def __init__(self, file: Any, dtype: str, *row: int) -> None:
        self._file, self._dtype, self._row, self._count = file, np.dtype(dtype), row, 0
        self.finish()

    def add(self, rows: np.ndarray) -> None:
        self._file.write(np.ascontiguousarray(rows, self._dtype).data)
        self._count += len(rows)

    def finish(self) -> None:
        self._file.seek(0)
        write_header(self._file, self._dtype, (self._count, *self._row))


def write(stream: Stream, target: Target, options: WriteOptions) -> list[SideStream[Frame]]:
    assert target.path is not None
    folder, sides, shape = target.path.parent, aligned_frames(stream), (stream.height, stream.width)
    with ExitStack() as stack:

        def growing(name: str, dtype: str, *row: int) -> _Growing:
            file = target.file if name == _EVENTS[0] else stack.enter_context((folder / name).open("wb"))
            stack.callback((array := _Growing(file, dtype, *row)).finish)
            return array

        times_us: list[int] = []
        for frame in (frame for side in sides for frame in side):
            if not times_us:
                images = growing(_IMAGES, "u1", *shape, 1)
            images.add(grey(frame, shape[::-1], target)[None])
            times_us.append(frame.t_us)
        counter = EventCounter(times_us)
        t, xy, p = growing(_EVENTS[0], "<f8"), growing(_EVENTS[1], "<i2", 2), growing(_EVENTS[2], "u1")
        for batch in counter.watch(batches(stream, CHUNK_EVENTS)):
            t.add(seconds(batch.t, target))
            xy.add(np.column_stack([batch.x, batch.y]).view(np.int16))
            p.add(batch.p)
        if times_us:
            growing(_TIMES, "<f8", 1).add(seconds(counter.times_us, target))
            growing(_INDICES, "<i8", 1).add(counter.latest())
    (folder / _METADATA).write_text(json.dumps({"sensor_resolution": shape, PROVENANCE: provenance(stream)}))
    return sides
