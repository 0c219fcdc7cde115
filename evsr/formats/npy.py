"""NumPy files."""

from collections.abc import Iterator

import numpy as np
from numpy.lib import format as npy_format

from evsr.events import EVENT_DTYPE, Events, Stream
from evsr.formats.base import ReadOptions, Recording, Source, Target, WriteOptions


def read(source: Source, options: ReadOptions) -> Recording:
    return recording_of(np.load(source.name, mmap_mode="r"), options)


def recording_of(array: np.ndarray, options: ReadOptions) -> Recording:
    def chunks(_: int | None) -> Iterator[Events]:
        for at in range(0, len(array), options.chunk_size):
            block = array[at : at + options.chunk_size]
            yield Events(block["t"], block["x"], block["y"], block["p"] > 0)

    return Recording("NumPy", chunks, total=len(array))


def write(stream: Stream, target: Target, options: WriteOptions) -> None:
    header = {"descr": EVENT_DTYPE.descr, "fortran_order": False, "shape": (0,)}
    npy_format.write_array_header_1_0(target.file, header)
    count = 0
    for chunk in stream:
        target.file.write(chunk.to_array().data)
        count += len(chunk)
    target.file.seek(0)
    npy_format.write_array_header_1_0(target.file, header | {"shape": (count,)})
