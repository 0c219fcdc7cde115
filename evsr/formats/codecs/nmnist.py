"""N-MNIST and N-Caltech101: no header, and five bytes an event: x, y, a polarity bit and 23 bits of time."""

from collections.abc import Iterator

import numpy as np

from evsr.events import CHUNK_EVENTS, Events, Stream
from evsr.formats.base import ReadOptions, Recording, Source, Target, WriteOptions, records
from evsr.formats.shared.binary.limits import USE_ANOTHER, refuse_size
from evsr.layouts import FileLayout
from evsr.windows import batches

_RECORD = np.dtype([("x", "u1"), ("rest", ">u4")])
_TIME_BITS = 23
_OVERFLOW_ROW = 240
_OVERFLOW_US = 1 << 13  # The period of the camera's own clock, which the datasets' loaders add.


def read(source: Source, options: ReadOptions) -> Recording:
    total = None if source.size is None else source.size // _RECORD.itemsize
    return Recording(
        "N-MNIST", lambda _: _decode(source, options.chunk_size), total=total, layout=FileLayout("nmnist")
    )


def _decode(source: Source, count: int) -> Iterator[Events]:
    overflows = 0
    for block in records(source, source.open(), _RECORD.itemsize, count):
        fields = np.frombuffer(block, _RECORD)
        rest = fields["rest"].astype(np.uint32)
        events = Events(rest & (1 << _TIME_BITS) - 1, fields["x"], rest >> 24, rest >> _TIME_BITS & 1)
        is_overflow = events.y == _OVERFLOW_ROW
        if overflows or is_overflow.any():
            so_far = overflows + np.cumsum(is_overflow)
            events.t += so_far * _OVERFLOW_US
            overflows, events = int(so_far[-1]), events[~is_overflow]
        yield events


def write(stream: Stream, target: Target, options: WriteOptions) -> None:
    refuse_size(stream, target, "N-MNIST", 256, _OVERFLOW_ROW)
    for block in batches(stream, CHUNK_EVENTS):
        if block.t[0] < 0 or block.t[-1] >> _TIME_BITS:
            raise target.error(
                f"N-MNIST holds times from 0 to 8.388 s, not {block.t[0 if block.t[0] < 0 else -1]} us; "
                f"use --zero-time and --stop, or {USE_ANOTHER}"
            )
        fields = np.empty(len(block), _RECORD)
        fields["x"] = block.x
        fields["rest"] = np.left_shift(block.y << 1 | block.p, _TIME_BITS, dtype=np.uint32) | block.t
        target.file.write(fields.data)
