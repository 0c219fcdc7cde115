"""Writing count maps, one at a time: as .npy, as HDF5, or as a picture."""

import os
from array import array
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib import format as npy_format

from evsr.errors import UsageError
from evsr.formats.base import provenance
from evsr.runtime.atomic import atomic, refuse_overlap
from evsr.runtime.threads import ordered_map

if TYPE_CHECKING:
    import h5py

    from evsr.maps.counting import CountMaps

FORMAT_VERSION = 1

_DTYPE = np.dtype("<i8")
_CHUNK_COUNTS = 1 << 18


def check_name(path: str | os.PathLike[str]) -> str:
    """The extension, which names the format."""
    extension = Path(path).suffix.lower()
    if extension not in (".npy", ".h5", ".hdf5", ".png") or Path(path).is_fifo():
        raise UsageError(f"{path}: count maps go to a .npy, .h5 or .png file; name one of those")
    return extension


def write_count_maps(maps: CountMaps, path: str | os.PathLike[str]) -> None:
    extension = check_name(path)
    refuse_overlap([maps.stream.name], [path])
    if extension == ".png":
        from evsr.maps.drawing import draw_count_maps

        draw_count_maps(maps, path)
        return
    with atomic(path) as partial:
        (_write_npy if extension == ".npy" else _write_hdf5)(maps, partial)


def _write_npy(maps: CountMaps, path: Path) -> None:
    """numpy pads a header so that its length does not depend on the first dimension."""

    def write_header(count: int) -> None:
        shape = count, 2, maps.height, maps.width
        npy_format.write_array_header_1_0(file, {"descr": _DTYPE.str, "fortran_order": False, "shape": shape})

    with path.open("r+b") as file:
        write_header(0)
        count = 0
        for each in maps:
            count += 1
            if each.empty:  # A hole reads as zeros, and costs neither time nor space.
                file.truncate(file.seek(each.counts.nbytes, os.SEEK_CUR))
            else:
                file.write(each.counts.astype(_DTYPE, copy=False).data)
        file.seek(0)
        write_header(count)


def _write_hdf5(maps: CountMaps, path: Path) -> None:
    """Chunks of empty windows are not stored; HDF5 reads them as zeros."""
    from evsr.formats.codecs.hdf5.codec import encode
    from evsr.formats.codecs.hdf5.output import created
    from evsr.formats.shared.arrays import PROVENANCE

    rows = min(maps.height, _CHUNK_COUNTS // maps.width)
    edges_us = array("q", [0])

    def strips() -> Iterator[tuple[tuple[int, ...], np.ndarray]]:
        for index, each in enumerate(maps):
            edges_us[-1:] = array("q", [each.start_us, each.stop_us])
            if not each.empty:
                for p in range(2):
                    for y in range(0, maps.height, rows):
                        yield (index, p, y, 0), each.counts[p, y : y + rows].astype(_DTYPE).ravel()

    with created(path) as run:
        counts = run(_create, "counts", (0, 2, maps.height, maps.width), (1, 1, rows, maps.width))
        for corner, chunk in ordered_map(
            lambda strip: (strip[0], encode(strip[1], rows * maps.width)), strips()
        ):
            run(_store_chunk, counts, corner, chunk)
        size = {"width": maps.width, "height": maps.height}
        notes = {
            **size,
            "evsr_format": FORMAT_VERSION,
            PROVENANCE: np.bytes_(provenance(maps)),
        }
        run(_finish, counts, np.asarray(edges_us), notes)


def _create(file: h5py.File, name: str, shape: tuple[int, ...], chunks: tuple[int, ...]) -> h5py.Dataset:
    from evsr.formats.codecs.hdf5.codec import FILTERS

    growing = {"maxshape": (None, *shape[1:]), "chunks": chunks, "track_times": False}
    return file.create_dataset(name, shape, _DTYPE, **growing, **FILTERS)


def _store_chunk(_: h5py.File, counts: h5py.Dataset, corner: tuple[int, ...], chunk: bytes) -> None:
    counts.resize(corner[0] + 1, 0)
    counts.id.write_direct_chunk(corner, chunk)


def _finish(file: h5py.File, counts: h5py.Dataset, edges_us: np.ndarray, notes: dict[str, Any]) -> None:
    counts.resize(len(edges_us) - 1, 0)
    _create(file, "t_edges_us", edges_us.shape, (min(len(edges_us), _CHUNK_COUNTS),))[:] = edges_us
    file.attrs.update(notes)
