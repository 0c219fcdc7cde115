"""Getting rows out of HDF5 datasets: their filters, their chunks, and what was never written."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import h5py
import numpy as np

from evsr.formats.base import Source
from evsr.formats.codecs.hdf5 import ecf
from evsr.formats.codecs.hdf5.codec import can_decode, decode
from evsr.formats.codecs.hdf5.opening import FAILURES, MAX_CHUNK_BYTES, cause, failures, opened
from evsr.formats.shared.arrays import BLOCK_ROWS, Array, Column, Fetch, UnreadableError

_CODES = {b"deflate": 1, b"shuffle": 2, b"fletcher32": 3, b"lzf": 32000, b"blosc": 32001}
_MAX_BLOCK_ROWS = 1 << 19
_MOST_UNCOUNTED_CHUNKS = 1 << 15
_DIRECT_ROWS = range(1 << 12, _MAX_BLOCK_ROWS + 1)  # The library is quicker with many small chunks.


def _filters(dataset: h5py.Dataset) -> list[int]:
    properties = dataset.id.get_create_plist()
    return [properties.get_filter(at)[0] for at in range(properties.get_nfilters())]


def _is_ecf(dataset: h5py.Dataset) -> bool:
    fields = sorted(dataset.dtype.names or ())
    return _filters(dataset) == [ecf.FILTER] and dataset.ndim == 1 and fields == sorted("txyp")


def check_readable(source: Source, dataset: h5py.Dataset) -> None:
    """Load the filters that a dataset needs, and refuse one that would need unbounded memory."""
    if math.prod(dataset.chunks or (BLOCK_ROWS,)) * dataset.dtype.itemsize > MAX_CHUNK_BYTES:
        raise source.error(f"{dataset.name} has chunks of over 256 MiB; make them smaller with h5repack")
    if _is_ecf(dataset):
        return
    properties = dataset.id.get_create_plist()
    for code, _, settings, label in map(properties.get_filter, range(properties.get_nfilters())):
        if not h5py.h5z.filter_avail(code):
            import hdf5plugin  # noqa: F401  Importing it registers Blosc, Zstd, LZ4 and others.
        if not h5py.h5z.filter_avail(code):
            raise source.error(
                f"{dataset.name} needs HDF5 filter {code}, which is not installed; "
                "rewrite it with gzip, or set HDF5_PLUGIN_PATH to the plugin's folder"
            )
        # Plugins crash or print when given another's chunks, and Blosc's reads four settings unchecked.
        if _CODES.get(label, code) != code or (code == _CODES[b"blosc"] and len(settings) < 4):
            raise source.error(f"the compression settings of {dataset.name} are corrupt; copy the file again")


def stored_rows(dataset: h5py.Dataset, array: Array) -> int:
    """The rows before the first that was never written, which the library would fill with zeros."""
    if dataset.chunks is None:
        return array.length if dataset.is_virtual or dataset.id.get_storage_size() else 0
    across = -(-array.width // dataset.chunks[1 - array.axis]) if dataset.ndim == 2 else 1
    length = dataset.chunks[array.axis]
    found: dict[int, int] = {}

    def count(chunk: Any) -> None:
        at = chunk.chunk_offset[array.axis] // length
        found[at] = found.get(at, 0) + 1

    # A damaged index hides how many chunks there are; reading finds out, up to a limit.
    with suppress(*FAILURES):
        if dataset.id.get_num_chunks() < across * -(-array.length // length):
            dataset.id.chunk_iter(count)
            return length * next(at for at in range(len(found) + 1) if found.get(at) != across)
        return array.length
    return min(array.length, length * _MOST_UNCOUNTED_CHUNKS)


def block_and_piece(datasets: Sequence[h5py.Dataset], arrays: Sequence[Array]) -> tuple[int, int]:
    """Rows to read at once, in whole chunks, and the rows in the smallest chunk."""
    lengths = [d.chunks[a.axis] if d.chunks else BLOCK_ROWS for d, a in zip(datasets, arrays, strict=True)]
    longest = min(max(lengths), _MAX_BLOCK_ROWS)
    return longest * max(1, BLOCK_ROWS // longest), min(max(min(lengths), 256), longest)


class _Dataset:
    """Reads runs of rows, and leaves the inflating to other threads where it can."""

    def __init__(self, dataset: h5py.Dataset, array: Array) -> None:
        self.dataset, self.array, self.filters = dataset, array, _filters(dataset)
        self.length = dataset.chunks[0] if dataset.chunks else 0
        fields = [name for name in array.dtype.names or () if not array.dtype[name].hasobject]
        self.numbers = dataset.fields(fields) if array.dtype.hasobject else dataset
        self.direct = (
            dataset.ndim == 1
            and self.length in _DIRECT_ROWS
            and can_decode(self.filters)
            and not array.dtype.hasobject
            and dataset.id.get_type() == h5py.h5t.py_create(array.dtype, logical=True)
        )

    def read(self, start: int, stop: int) -> Callable[[], np.ndarray]:
        if self.direct:
            first = start - start % self.length
            chunks = [self.dataset.id.read_direct_chunk((at,)) for at in range(first, stop, self.length)]
            if not any(skipped_filters for skipped_filters, _ in chunks):
                return lambda: self._joined([stored for _, stored in chunks])[start - first : stop - first]
        rows = self.numbers[:, start:stop] if self.array.axis else self.numbers[start:stop]
        return lambda: rows

    def _joined(self, chunks: list[bytes]) -> np.ndarray:
        parts = [decode(stored, self.filters, self.array.dtype, self.length) for stored in chunks]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)


class _EcfDataset:
    """The same for Metavision's events, whose runs are dictionaries of columns."""

    def __init__(self, dataset: h5py.Dataset, _: Array) -> None:
        self.id, self.dtype, self.length, self.rows = (
            dataset.id,
            dataset.dtype,
            dataset.chunks[0],
            len(dataset),
        )

    def read(self, start: int, stop: int) -> Callable[[], Any]:
        first = start - start % self.length
        chunks = {at: self.id.read_direct_chunk((at,)) for at in range(first, stop, self.length)}

        def decoding() -> dict[str, np.ndarray]:
            parts = [self._decoded(at, *chunk) for at, chunk in chunks.items()]
            return {
                f: np.concatenate([part[f] for part in parts])[start - first : stop - first] for f in "txyp"
            }

        return decoding

    def _decoded(self, at: int, skipped_filters: int, stored: bytes) -> Any:
        if skipped_filters:
            columns: Any = np.frombuffer(stored, self.dtype, len(stored) // self.dtype.itemsize)
        else:
            columns = ecf.decode(stored)
        if not min(self.length, self.rows - at) <= len(columns["t"]) <= self.length:
            raise UnreadableError("a chunk has the wrong length")
        return columns


@contextmanager
def fetching(source: Source, salvage: bool, arrays: Sequence[Array]) -> Iterator[Fetch]:
    def fetch(columns: Sequence[Column], start: int, stop: int) -> Callable[[], list[np.ndarray]]:
        try:
            paths = dict.fromkeys(column.array.path for column in columns)
            pending = {path: datasets[path].read(start, stop) for path in paths}
        except FAILURES as error:
            raise UnreadableError(cause(error)) from error

        def decoding() -> list[np.ndarray]:
            runs = {path: finish() for path, finish in pending.items()}
            return [column.take(runs[column.array.path]) for column in columns]

        return decoding

    with opened(source, salvage) as file:
        with failures(source):
            stored = ((file[array.path], array) for array in arrays)
            datasets = {a.path: (_EcfDataset if _is_ecf(d) else _Dataset)(d, a) for d, a in stored}
        yield fetch
