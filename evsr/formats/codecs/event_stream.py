"""Event Stream 2, for DVS events.

An event is a byte with the time since the last one and the polarity, then x and y, counted from the bottom.
Between events, the byte 255 adds 127 us and the byte 254 means nothing.
"""

import io
import struct
from collections.abc import Iterator

import numpy as np

from evsr.events import CHUNK_EVENTS, Events, Stream
from evsr.formats.base import ReadOptions, Recording, Source, Target, WriteOptions
from evsr.formats.shared.binary.limits import USE_ANOTHER
from evsr.layouts import FileLayout
from evsr.runtime.jit import loop
from evsr.windows import batches

_SIGNATURE = b"Event Stream"
_HEADER = struct.Struct("<12s3BBHH")
_RECORD = np.dtype([("step_and_p", "u1"), ("x", "<u2"), ("y", "<u2")])
_DVS = 1
_OTHER_TYPES = {0: "generic", 2: "ATIS", 3: "display", 4: "colour"}
_RESET, _OVERFLOW, _OVERFLOW_US = 254, 255, 127
_LONGEST_SILENCE_US = 6 * 3_600_000_000  # 170 MB of overflow bytes.
_PIECE_BYTES = 1 << 20


def read(source: Source, options: ReadOptions) -> Recording:
    if not source.head.startswith(_SIGNATURE) or len(source.head) < _HEADER.size:
        raise source.error("has no whole Event Stream header; check the file")
    _, major, _, _, kind, width, height = _HEADER.unpack_from(source.head)
    if major != 2:
        raise source.error(f"is Event Stream version {major}, not 2; convert it with the tool that wrote it")
    if kind != _DVS:
        raise source.error(f"holds {_OTHER_TYPES.get(kind, 'unknown')} events; only DVS events can be read")
    if not height:
        raise source.error("its header gives a height of 0, so no row can be placed; the file is corrupt")
    block_bytes = _RECORD.itemsize * options.chunk_size
    total = None if source.size is None else (source.size - _HEADER.size) // _RECORD.itemsize
    return Recording(
        "Event Stream 2",
        lambda _: _decode(source, source.open(), height, block_bytes),
        (width, height),
        total,
        layout=FileLayout("es"),
    )


def _decode(source: Source, file: io.BufferedReader, height: int, block_bytes: int) -> Iterator[Events]:
    now_us, spare = 0, b""
    with file:
        file.read(_HEADER.size)
        while block := file.read(block_bytes):
            data, overflows, before = _remove_filler(np.frombuffer(spare + block, np.uint8))
            count = len(data) // _RECORD.itemsize
            fields, spare = np.frombuffer(data, _RECORD, count), data[count * _RECORD.itemsize :].tobytes()
            first_bytes = fields["step_and_p"].copy()
            t = np.zeros(count + 1, np.int64)  # The last collects the silence after the last whole event.
            t[:-1] = first_bytes >> 1
            np.add.at(t, before, overflows * _OVERFLOW_US)
            t[0] += now_us
            now_us = int(np.cumsum(t, out=t)[-1])
            # A row past the edge must not come round to one inside it.
            y = height - 1 - np.minimum(fields["y"].copy(), height)
            yield Events(t[:-1], fields["x"], y, first_bytes & 1)
    if spare:
        source.notice(f"ends in the middle of a record; left out the last {len(spare)} bytes")


def _remove_filler(data: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The bytes of events; and for each run of filler, its overflows and the event that follows it."""
    is_high = data >= _RESET
    differs = data[1:] != data[:-1]
    starts = np.flatnonzero(is_high & np.append(True, differs))
    lengths = np.flatnonzero(is_high & np.append(differs, True)) + 1 - starts
    inside = np.empty_like(starts)
    _count_event_bytes(starts, lengths, inside)
    filler = lengths - inside
    before = (starts + lengths - np.cumsum(filler)) // _RECORD.itemsize
    overflows = filler * (data[starts] == _OVERFLOW)
    if filler.any():
        for place in range(inside.max()):
            is_high[starts[inside > place] + place] = False
        data = data[~is_high]
    return data, overflows, before


@loop(400_000)
def _count_event_bytes(starts: np.ndarray, lengths: np.ndarray, inside: np.ndarray) -> None:
    """For each run of 254 or 255, how many of its bytes finish an event, and so are coordinates."""
    filler = 0
    for run in range(len(starts)):
        inside[run] = count = min((filler - starts[run]) % 5, lengths[run])
        filler += lengths[run] - count


def write(stream: Stream, target: Target, options: WriteOptions) -> None:
    target.file.write(_HEADER.pack(_SIGNATURE, 2, 0, 0, _DVS, stream.width, stream.height))
    previous_us = 0
    for block in batches(stream, CHUNK_EVENTS):
        steps = np.diff(block.t, prepend=previous_us)
        if steps[0] < 0 or steps.max() > _LONGEST_SILENCE_US:
            at = int(np.argmax((steps < 0) | (steps > _LONGEST_SILENCE_US)))
            raise target.error(
                f"Event Stream counts from 0 with at most 6 hours between events, and cannot reach "
                f"t = {block.t[at]} us; use --zero-time if that is the first event, or {USE_ANOTHER}"
            )
        overflows = steps // _OVERFLOW_US
        fields = np.empty(len(block), _RECORD)
        fields["step_and_p"] = (steps - overflows * _OVERFLOW_US).astype(np.uint8) << 1 | block.p
        fields["x"], fields["y"] = block.x, stream.height - 1 - block.y
        for piece in _add_filler(fields, overflows):
            target.file.write(piece.data)
        previous_us = int(block.t[-1])


def _add_filler(fields: np.ndarray, overflows: np.ndarray) -> Iterator[np.ndarray]:
    """Each record after its overflow bytes, in pieces of bounded size."""
    if not overflows.any():
        yield fields
        return
    size = _RECORD.itemsize
    ends = np.cumsum(overflows + size)
    written = first = 0
    while first < len(fields):
        stop = int(ends.searchsorted(written + _PIECE_BYTES, "right"))
        end = int(ends[stop - 1]) if stop > first else written + _PIECE_BYTES - size
        piece = np.full(end - written, _OVERFLOW, np.uint8)
        at_every_byte = np.ndarray(len(piece) - size + 1, f"V{size}", piece, strides=(1,))
        at_every_byte[ends[first:stop] - (written + size)] = fields[first:stop].view(f"V{size}")
        yield piece
        written, first = end, stop
