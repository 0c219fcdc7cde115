"""Writing a structured .npy, or an .npz of columns with the sensor's size."""

from contextlib import ExitStack
from typing import IO

import numpy as np
from numpy.lib import format as npy_format

from evsr.events import CHUNK_EVENTS, EVENT_DTYPE, Stream
from evsr.formats.base import Target, WriteOptions, provenance
from evsr.formats.shared.arrays.notes import PROVENANCE
from evsr.windows import batches


def write(stream: Stream, target: Target, options: WriteOptions) -> None:
    if options.format == "npz":
        _write_archive(stream, target)
        return
    _write_header(target.file, EVENT_DTYPE, 0)
    count = 0
    for batch in batches(stream, CHUNK_EVENTS):
        target.file.write(batch.to_array().data)
        count += len(batch)
    target.file.seek(0)
    _write_header(target.file, EVENT_DTYPE, count)


def _write_header(file: IO[bytes], dtype: np.dtype, count: int) -> None:
    """numpy pads a header so that its length does not depend on the count."""
    header = {"descr": npy_format.dtype_to_descr(dtype), "fortran_order": False, "shape": (count,)}
    npy_format.write_array_header_1_0(file, header)


def _write_archive(stream: Stream, target: Target) -> None:
    """Members follow one another, so the columns wait in nameless files on the target's disk."""
    from shutil import copyfileobj
    from tempfile import TemporaryFile
    from zipfile import ZipFile, ZipInfo

    def member(name: str) -> IO[bytes]:
        entry = ZipInfo(f"{name}.npy")  # Dated 1980, so that the bytes repeat.
        entry.create_system = 3
        return archive.open(entry, "w", force_zip64=True)

    folder = target.path.parent if target.path is not None and target.path.is_file() else None
    with ExitStack() as stack:
        spools = [stack.enter_context(TemporaryFile(dir=folder)) for _ in "txyp"]
        count = 0
        for chunk in stream:
            count += len(chunk)
            for spool, column in zip(spools, chunk.columns, strict=True):
                spool.write(column.data)
        archive = stack.enter_context(ZipFile(target.file, "w"))
        for name, spool in zip("txyp", spools, strict=True):
            with spool, member(name) as file:
                _write_header(file, EVENT_DTYPE[name], count)
                spool.seek(0)
                copyfileobj(spool, file, 1 << 20)
        notes = {"width": stream.width, "height": stream.height, PROVENANCE: provenance(stream).encode()}
        for name, value in notes.items():
            with member(name) as file:
                npy_format.write_array(file, np.array(value))
