"""Packets: their framing, and the events inside.

LZ4 and Zstd frames carry a checksum. An uncompressed packet has no place for one, so ours end with a
seal that other readers never look at: four bytes that say whether it is the last, then a CRC-32.
"""

import struct
from collections.abc import Container, Iterable, Iterator
from typing import BinaryIO, NamedTuple

import numpy as np

from evsr.errors import DamageError, DataError
from evsr.events import Events
from evsr.formats.base import Source
from evsr.formats.codecs.aedat4 import flat
from evsr.formats.codecs.aedat4.compression import MAX_PACKET_BYTES
from evsr.formats.codecs.aedat4.header import NO_TABLE, Header
from evsr.formats.shared.gathering import gathered
from evsr.formats.shared.room import Room

HEAD = struct.Struct("<ii")
RECORD = np.dtype({"names": list("txyp"), "formats": ["<i8", "<u2", "<u2", "u1"], "itemsize": 16})

_MORE, _LAST = b"MORE", b"LAST"
_SEAL_BYTES = 8
_MANY_PARTS = 64
_LARGE_PACKET_EVENTS = 1 << 19


class Payload(NamedTuple):
    """A packet to be written, with what the table says of it."""

    number: int
    buffer: flat.Buffer
    items: int
    first_us: int
    last_us: int


class Packet(NamedTuple):
    """A packet as read, still compressed."""

    number: int
    offset: int
    payload: bytes


def walk(
    source: Source, file: BinaryIO, position: int, header: Header, wanted: Container[int]
) -> Iterator[Packet]:
    """Yield the packets of the `wanted` streams from `position`, where `file` stands, to the table."""
    known = {channel.number for channel in header.channels}
    end = None if header.table_position == NO_TABLE else header.table_position
    while position != end:
        head = file.read(HEAD.size)
        if not head and end is None:
            return
        if len(head) < HEAD.size:
            raise _cut_short(source, position)
        number, size = HEAD.unpack(head)
        offset = position + HEAD.size
        if (
            number not in known
            or not 0 < size <= MAX_PACKET_BYTES
            or (end is not None and offset + size > end)
        ):
            raise source.error(f"the packet at byte {position:,} is corrupt", DamageError)
        if source.size is not None and offset + size > source.size:
            raise _cut_short(source, position)
        if number in wanted or source.is_pipe:
            payload = file.read(size)
            if len(payload) < size:
                raise _cut_short(source, position)
            if number in wanted:
                yield Packet(number, offset, payload)
        else:
            file.seek(offset + size)
        position = offset + size
    source.check_rest(file)


def grouped(items: Iterable[Packet], size: int) -> Iterator[list[Packet]]:
    return gathered(items, size, lambda packet: len(packet.payload))


def _cut_short(source: Source, position: int) -> DataError:
    return source.error(f"is cut short in the packet at byte {position:,}", DamageError)


def records_of(events: Events) -> np.ndarray:
    records = np.empty(len(events), RECORD)
    records["t"], records["x"], records["y"] = events.t, events.x, events.y
    records.view("<u4")[3::4] = events.p  # Clears the padding too.
    return records.view((np.uint8, RECORD.itemsize))


def event_buffer(records: np.ndarray, *, sealed: bool, last: bool) -> bytearray:
    """A packet of some rows of `records_of`."""
    head = flat.wrap_vector("EVTS", len(records), 32 + records.nbytes + _SEAL_BYTES * sealed)
    buffer = bytearray().join([head, records.data, (_LAST if last else _MORE) + bytes(4) if sealed else b""])
    if sealed:
        buffer[-4:] = _checksum(memoryview(buffer))
    return buffer


def event_records(buffer: flat.Buffer, *, sealed: bool) -> np.ndarray:
    """Raises one of `flat.CORRUPT` if the buffer is."""
    if sealed and buffer[-4:] != _checksum(memoryview(buffer)):
        raise ValueError("the checksum is wrong")
    position, count = 32, (len(buffer) - 32) // RECORD.itemsize
    # A sparse recording has many small packets, and in ours the vector's place is known.
    if buffer[:32] != flat.wrap_vector("EVTS", count, len(buffer)):
        position, count = flat.vector(flat.root(buffer, "EVTS"), 0, RECORD.itemsize)
    return np.frombuffer(buffer, RECORD, count, position)


def unpack(groups: Iterable[list[np.ndarray]], step: int) -> Iterator[Events]:
    """Each group of arrays of `RECORD` as one chunk, or as chunks of `step` events if it is large."""
    room = Room.for_pass()

    def placed() -> Iterator[tuple[list[np.ndarray], Events]]:
        for parts in groups:
            count = sum(map(len, parts))
            if count > _LARGE_PACKET_EVENTS:
                for piece in (part[at : at + step] for part in parts for at in range(0, len(part), step)):
                    yield [piece], room.take(len(piece))
            elif count:
                yield parts, room.take(count)

    return room.map(_split, placed())


def _split(placed: tuple[list[np.ndarray], Events]) -> Events:
    parts, chunk = placed
    if len(parts) > _MANY_PARTS:
        parts = [np.frombuffer(b"".join([part.tobytes() for part in parts]), RECORD)]
    at = 0
    for part in parts:  # One at a time, so that the cache still holds it for the last column.
        for name, column in zip("txyp", chunk.columns, strict=True):
            column[at : at + len(part)] = part[name]
        at += len(part)
    np.not_equal(chunk.p, 0, out=chunk.p.view(bool))  # To FlatBuffers, any byte but 0 is true.
    return chunk


def is_last(packet: Packet) -> bool:
    return packet.payload[-8:-4] == _LAST


def _checksum(buffer: memoryview) -> bytes:
    from isal.isal_zlib import crc32

    return crc32(buffer[:-4]).to_bytes(4, "little")
