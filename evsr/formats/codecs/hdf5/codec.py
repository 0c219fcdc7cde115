"""HDF5's shuffle, gzip and Fletcher-32 filters, run outside the library: faster, and on several threads."""

from collections.abc import Sequence

import numpy as np
from h5py.h5z import FILTER_DEFLATE, FILTER_FLETCHER32, FILTER_SHUFFLE
from isal import isal_zlib

from evsr.formats.shared.arrays import UnreadableError

FILTERS = {"shuffle": True, "compression": "gzip", "compression_opts": 1, "fletcher32": True}
"""What a dataset must be created with to hold the chunks that `encode` makes."""

_ROW_WORDS = 1024


def encode(values: np.ndarray, length: int) -> bytes:
    """One chunk of `length` elements, zero past `values`, as all three filters leave it."""
    planes = np.zeros((values.itemsize, length), np.uint8)
    planes[:, : len(values)] = values.view(np.uint8).reshape(-1, values.itemsize).T
    packed = isal_zlib.compress(planes.data, 1)
    return packed + _fletcher32(packed)


def can_decode(filters: Sequence[int]) -> bool:
    deflated = [FILTER_DEFLATE], [FILTER_SHUFFLE, FILTER_DEFLATE]
    return list(filters) in [*deflated, *([*known, FILTER_FLETCHER32] for known in deflated)]


def decode(stored: bytes, filters: Sequence[int], dtype: np.dtype, length: int) -> np.ndarray:
    packed = memoryview(stored)
    if FILTER_FLETCHER32 in filters:
        packed = packed[:-4]
        if _fletcher32(packed) != stored[-4:]:
            raise UnreadableError("a checksum does not match")
    inflater = isal_zlib.decompressobj()
    try:
        plain = inflater.decompress(packed, length * dtype.itemsize + 1)
    except isal_zlib.error:  # type: ignore[misc]  # Its stub declares an instance.
        raise UnreadableError("a chunk is corrupt") from None
    if len(plain) != length * dtype.itemsize or not inflater.eof:
        raise UnreadableError("a chunk has the wrong length")
    if FILTER_SHUFFLE not in filters or dtype.itemsize == 1:
        return np.frombuffer(plain, dtype)
    values = np.empty(length, dtype)
    interleaved = values.view(np.uint8).reshape(length, -1)
    for at, plane in enumerate(np.frombuffer(plain, np.uint8).reshape(-1, length)):
        interleaved[:, at] = plane
    return values


def _fletcher32(data: bytes | memoryview) -> bytes:
    """HDF5's checksum: the sum of big-endian words, and the sum of those running sums, modulo 65,535."""
    count = (len(data) + 1) // 2
    words = np.zeros((-(-count // _ROW_WORDS), _ROW_WORDS), "<u2")
    words.reshape(-1).view(np.uint8)[: len(data)] = np.frombuffer(data, np.uint8)
    by_row, by_column = words.sum(1, np.uint32).astype(np.int64), words.sum(0, np.uint32).astype(np.int64)
    total = int(by_row.sum())
    if not total:
        return bytes(4)
    moment = _ROW_WORDS * int(by_row @ np.arange(len(by_row))) + int(by_column @ np.arange(_ROW_WORDS))
    # Swapping a word's bytes multiplies it by 256. The library writes 65,535 where the remainder is 0.
    first, second = ((256 * value - 1) % 65_535 + 1 for value in (total, count * total - moment))
    return (second << 16 | first).to_bytes(4, "little")
