"""AEDAT 3.1, as cAER writes it: comment lines, then packets of one type of event each."""

import io
import re
import struct
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from evsr.errors import DamageError
from evsr.events import Events
from evsr.formats.base import ReadOptions, Recording, Source
from evsr.formats.shared.binary.headers import Header, read_header
from evsr.formats.shared.binary.jaer_chips import chip_named

_END = "#!END-HEADER"
_PACKET = struct.Struct("<2h6i")
_POLARITY, _EVENT_BYTES = 1, 8
_OTHER_TYPES = {0: "triggers and other markers", 2: "frames", 3: "IMU samples", 4: "IMU samples"}
_PIECE_BYTES = 1 << 20


class _Packet(NamedTuple):
    type: int
    camera: int
    event_bytes: int
    time_offset: int
    overflow: int
    capacity: int
    number: int
    valid: int


def read(source: Source, options: ReadOptions) -> Recording:
    header = read_header(source, b"#", _END.encode())
    version, encoding = header.find(r"!AER-DAT(\S{1,8})"), header.find(r"Format: *(\S{1,40})") or "RAW"
    if version != "3.1":
        raise source.error("is not AEDAT 3.1; convert it with the tool that wrote it")
    if not header.text.rstrip().endswith(_END):
        raise source.error(f"has no {_END} line; it is cut short or corrupt, so copy it again")
    if encoding != "RAW":
        raise source.error(f"is encoded as {encoding!r}, not RAW; save it again without compression")
    cameras = {
        int(n): name for n, name in re.findall(r"^#Source ([0-9]{1,5}): *(\S{1,80})", header.text, re.M)
    }
    camera = _choose(source, cameras, options.stream)
    device = cameras[camera] if camera is not None else next(iter(cameras.values()), "")
    # A recording that was played back and saved again names its camera in a `#-Source` line.
    chip = chip_named(device) or chip_named(header.find(r"-Source [0-9]+: *(\S{1,80})") or "")
    return Recording(
        "AEDAT 3.1",
        lambda _: _decode(header, camera, options.chunk_size),
        chip.size if chip else None,
        header.total(_EVENT_BYTES),
    )


def _choose(source: Source, cameras: dict[int, str], wanted: str | None) -> int | None:
    """The number of the camera to read, or None for the only one."""
    listing = ", ".join(f"{number} ({name!r})" for number, name in list(cameras.items())[:8])
    if wanted is None:
        if len(cameras) > 1:
            raise source.error(f"holds several cameras: {listing}; choose one with --stream")
        return None
    matches = [number for number, name in cameras.items() if wanted in (str(number), name)]
    if len(matches) != 1:
        raise source.error(f"has no single camera {wanted!r}; give --stream a number from: {listing}")
    return matches[0]


def _decode(header: Header, camera: int | None, count: int) -> Iterator[Events]:
    """Packets are small, so they are gathered before numpy sees them."""
    others = header.source.left_out = Counter[str]()
    held, held_overflow = bytearray(), 0
    try:
        with header.reopen() as file:
            for overflow, piece in _event_bytes(header.source, file, camera, others):
                if overflow != held_overflow or len(held) >= count * _EVENT_BYTES:
                    yield _unpack(held, held_overflow, others)
                    held, held_overflow = bytearray(), overflow
                held += piece
    except DamageError:
        yield _unpack(held, held_overflow, others)
        raise
    yield _unpack(held, held_overflow, others)


def _event_bytes(
    source: Source, file: io.BufferedReader, camera: int | None, others: Counter[str]
) -> Iterator[tuple[int, bytes]]:
    """The camera's events, in pieces, each with its packet's count of clock overflows."""
    reading = camera
    for packet in _packets(source, file):
        wanted = 0
        if packet.type != _POLARITY:
            others[_OTHER_TYPES.get(packet.type, "records of other kinds")] += packet.valid
        elif reading is None or packet.camera == reading:
            reading, wanted = packet.camera, packet.number * _EVENT_BYTES
        elif camera is None:
            raise source.error(f"holds cameras {reading} and {packet.camera}; choose one with --stream")
        else:
            others["events of other cameras"] += packet.valid
        left = packet.capacity * packet.event_bytes
        while left:
            piece = file.read(min(left, _PIECE_BYTES))
            if wanted > 0:
                yield packet.overflow, piece[:wanted]
            if len(piece) < min(left, _PIECE_BYTES):
                raise source.error("is cut short in the middle of a packet", DamageError)
            left, wanted = left - len(piece), wanted - len(piece)


def _packets(source: Source, file: io.BufferedReader) -> Iterator[_Packet]:
    while fields := file.read(_PACKET.size):
        if len(fields) < _PACKET.size:
            raise source.error("is cut short in a packet's header", DamageError)
        packet = _Packet._make(_PACKET.unpack(fields))
        sized = packet.event_bytes == _EVENT_BYTES if packet.type == _POLARITY else packet.event_bytes > 0
        counted = 0 <= packet.valid <= packet.number <= packet.capacity
        if not (sized and counted and packet.type >= 0 and packet.overflow >= 0):
            raise source.error("has a corrupt packet header", DamageError)
        yield packet


def _unpack(data: bytearray, overflow: int, others: Counter[str]) -> Events:
    words, ticks = np.frombuffer(data, "<u4", len(data) // _EVENT_BYTES * 2).reshape(-1, 2).T.copy()
    t = ticks.view("<i4").astype(np.int64) + (overflow << 31)
    events = Events(t, words >> 17, words >> 2 & 0x7FFF, words >> 1 & 1)
    valid = words & 1 == 1
    invalid = len(valid) - int(np.count_nonzero(valid))
    others["events marked invalid"] += invalid
    return events[valid] if invalid else events
