"""Writing .npy and .npz: by default a structured array, and an archive of columns with the sensor's size."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from typing import IO

import numpy as np
from numpy.lib import format as npy_format

from evsr.events import CHUNK_EVENTS, Events, Stream
from evsr.formats.base import Target, WriteOptions, provenance
from evsr.formats.shared.arrays.notes import PROVENANCE, TIME_UNIT
from evsr.formats.shared.columns.storing import stored, tell_of_widening, widened
from evsr.layouts import Columns
from evsr.windows import batches


def write(stream: Stream, target: Target, options: WriteOptions) -> None:
    columns = options.layout.columns or Columns()
    if options.layout.format == "npy" and columns == Columns():
        _write_table(target.file, columns, 0, ())
        count = 0
        for batch in batches(stream, CHUNK_EVENTS):
            target.file.write(batch.to_array().data)
            count += len(batch)
        target.file.seek(0)
        _write_table(target.file, columns, count, ())
        return
    with _Spool(target) as spool:
        spool.fill(stream)
        columns = spool.fitted(columns)
        if options.layout.format == "npy":
            _write_table(target.file, columns, spool.count, spool.batches())
        else:
            _write_archive(stream, target, columns, spool)


class _Spool(ExitStack):
    """Types must be known first, and members follow one another, so events wait on the target's disk."""

    def __init__(self, target: Target) -> None:
        from tempfile import TemporaryFile

        super().__init__()
        folder = target.path.parent if target.path is not None and target.path.is_file() else None
        self._target, self.count = target, 0
        self._files = {role: self.enter_context(TemporaryFile(dir=folder)) for role in "txyp"}  # noqa: SIM115

    def fill(self, stream: Stream) -> None:
        for chunk in stream:
            self.count += len(chunk)
            for file, column in zip(self._files.values(), chunk.columns, strict=True):
                file.write(column.data)

    def fitted(self, wanted: Columns) -> Columns:
        columns, before = wanted, Columns()
        while columns != before:  # A type that suits later events may not suit earlier ones.
            before = columns
            for batch in self.batches():
                columns = widened(columns, batch, self._target)
        tell_of_widening(wanted, columns, self._target)
        return columns

    def batches(self, roles: str = "txyp") -> Iterator[Events]:
        """A pass over the events. Only the columns in `roles` are filled in."""
        for role in roles:
            self._files[role].seek(0)
        for start in range(0, self.count, CHUNK_EVENTS):
            batch = Events.empty(min(CHUNK_EVENTS, self.count - start))
            for role in roles:
                self._files[role].readinto(getattr(batch, role))
            yield batch

    def release(self, role: str) -> None:
        self._files[role].close()


def _write_table(file: IO[bytes], columns: Columns, count: int, events: Iterable[Events]) -> None:
    fields = [
        (alias, name) if alias else name
        for alias, name in zip(columns.aliases, columns.names or "txyp", strict=True)
    ]
    row = np.dtype(list(zip(fields, columns.dtypes, strict=True)))
    if columns.names:
        write_header(file, row, (count,))
    else:
        write_header(file, row[0], (4, count) if columns.transposed else (count, 4), columns.transposed)
    for batch in events:
        rows = np.empty(len(batch), row)
        for name, role in zip(row.names or (), columns.order, strict=True):
            rows[name] = stored(batch, columns, role)
        file.write(rows.data)


def write_header(file: IO[bytes], dtype: np.dtype, shape: tuple[int, ...], fortran: bool = False) -> None:
    """numpy pads a header so that its length does not depend on the count."""
    header = {"descr": npy_format.dtype_to_descr(dtype), "fortran_order": fortran, "shape": shape}
    npy_format.write_array_header_1_0(file, header)


def _write_archive(stream: Stream, target: Target, columns: Columns, spool: _Spool) -> None:
    from zipfile import ZipFile, ZipInfo

    def member(name: str) -> IO[bytes]:
        entry = ZipInfo(f"{name}.npy")  # Dated 1980, so that the bytes repeat.
        entry.create_system = 3
        return archive.open(entry, "w", force_zip64=True)

    with ZipFile(target.file, "w") as archive:
        if columns.array is not None:
            with member(columns.array) as file:
                _write_table(file, columns, spool.count, spool.batches())
        else:
            for role, name, dtype in zip(columns.order, columns.names, columns.dtypes, strict=True):
                with member(name) as file:
                    write_header(file, np.dtype(dtype), (spool.count,))
                    for batch in spool.batches(role):
                        file.write(stored(batch, columns, role).data)
                spool.release(role)
        notes = {"width": stream.width, "height": stream.height, PROVENANCE: provenance(stream).encode()}
        if columns.time_unit != "us":
            notes[TIME_UNIT] = columns.time_unit
        for name, value in notes.items():
            with member(name) as file:
                npy_format.write_array(file, np.array(value))
