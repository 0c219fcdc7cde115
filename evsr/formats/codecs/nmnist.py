"""N-MNIST and N-Caltech101: no header, and five bytes an event: x, y, a polarity bit and 23 bits of time."""

from collections.abc import Iterator
from os.path import basename

import numpy as np

from evsr.errors import NotARecordingError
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
    is_plausible = not options.detected or _keeps_time(source.head)
    if _is_annotation(source) or (not is_plausible and basename(source.name).startswith("annotation_")):
        raise source.error(
            "is an N-Caltech101 annotation, which holds outlines and no events", NotARecordingError
        )
    if not is_plausible:
        raise source.error(
            "is not N-MNIST, as its times would jump back and forth; name its format with --from, such as "
            "--from evt2 --sensor 320x320 for a capture with no header, or --from nmnist if it is unsorted"
        )
    total = None if source.size is None else source.size // _RECORD.itemsize
    return Recording(
        "N-MNIST", lambda _: _decode(source, options.chunk_size), total=total, layout=FileLayout("nmnist")
    )


def _keeps_time(head: bytes) -> bool:
    """Whether the clock seldom falls far. In other data, read five bytes at a time, it often does."""
    rest = np.frombuffer(head, _RECORD, len(head) // _RECORD.itemsize)["rest"].astype(np.int64)
    steps = np.diff(rest[rest >> 24 != _OVERFLOW_ROW] & (1 << _TIME_BITS) - 1)
    return int(np.count_nonzero(steps < -2 * _OVERFLOW_US)) <= max(2, len(steps) // 10)


def _is_annotation(source: Source) -> bool:
    """A box and an outline, each as the int16 values 2 and N, and then N points."""
    values = np.frombuffer(source.head, "<i2", len(source.head) // 2).tolist()
    if values[:2] != [2, 5] or values[12:13] != [2] or len(values) < 14:
        return False
    return bool(source.size == 2 * (14 + 2 * values[13]))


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
