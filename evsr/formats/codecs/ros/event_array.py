"""dvs_msgs/EventArray and its namesakes: a size, then events of x, y, seconds, nanoseconds and polarity."""

import re
import struct
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np

from evsr.events import Events
from evsr.formats.codecs.ros.wire import Fields
from evsr.formats.shared.gathering import gathered
from evsr.runtime.threads import ordered_map

EVENT = "uint16 x\nuint16 y\ntime ts\nbool polarity\n"
ARRAY = "std_msgs/Header header\nuint32 height\nuint32 width\nEvent[] events\n"

_NAMES = ["x", "y", "s", "ns", "p"]
_PACKED = np.dtype({"names": _NAMES, "formats": ["<u2", "<u2", "<u4", "<u4", "u1"]})
# CDR aligns fields, not structs. After the first event, each begins two bytes short of a multiple of four,
# so it has two bytes of padding before its time, and one after its polarity.
_ALIGNED = np.dtype(
    {
        "names": _NAMES,
        "formats": ["<u2", "<u2", "<i4", "<u4", "u1"],
        "offsets": [0, 2, 6, 10, 14],
        "itemsize": 16,
    }
)
_FIELD = re.compile(r"^[ \t]*([\w/]+)[ \t]+(\w+)[ \t\r]*(?:#.*)?$", re.MULTILINE)


class Message(NamedTuple):
    size: tuple[int, int]
    frame_id: str
    record: np.dtype
    pieces: list[bytes | memoryview]
    """End to end, they are whole records."""
    shares_clock: bool = True


def is_standard(definition: str) -> bool:
    """False if a bag defines its events in a way of its own. Old ROS 2 bags hold no definitions."""
    section = re.search(r"^MSG: \S+/Event\s*$(.*?)(?=^===|\Z)", definition, re.MULTILINE | re.DOTALL)
    if section is None:
        return True
    fields = _FIELD.findall(section[1])
    kinds = " ".join(kind.rpartition("/")[2].lower() for kind, _ in fields)
    return bool(re.fullmatch("(u?int16 ){2}time (bool|uint8)", kinds)) and fields[0][1] != "y"


def parse(data: bytes, cdr: bool) -> Message:
    fields = Fields(data, cdr)
    height, width, count = fields.numbers("III")
    if not cdr:
        return Message((width, height), fields.frame_id, _PACKED, [fields.last(count * _PACKED.itemsize)])
    body = fields.last(max(0, count * _ALIGNED.itemsize - 3))
    pieces: list[bytes | memoryview] = [body[:4], b"\0\0", body[4:], b"\0"] if count else []
    record = _ALIGNED if fields.order == "<" else _ALIGNED.newbyteorder()
    return Message((width, height), fields.frame_id, record, pieces)


def decode(messages: Iterable[Message], count: int, _: object) -> Iterator[Events]:
    return ordered_map(_events, _records(messages, count))


def _records(messages: Iterable[Message], count: int) -> Iterator[np.ndarray]:
    """Runs of about `count` events, however many each message has."""
    for record, run in groupby(messages, lambda message: message.record):
        for group in gathered(run, count * record.itemsize, lambda message: sum(map(len, message.pieces))):
            records = np.frombuffer(b"".join(piece for message in group for piece in message.pieces), record)
            yield from np.array_split(records, max(1, len(records) // count))


def _events(records: np.ndarray) -> Events:
    ns = records["ns"].astype(np.uint32)
    ns += ns // 1000 & 1  # Ties go to the even microsecond.
    ns += 499
    t = records["s"].astype(np.int64)
    t *= 10**6
    t += ns // 1000
    return Events(t, records["x"], records["y"], (records["p"] != 0).view(np.uint8))


def body(events: Events, size: tuple[int, int], cdr: bool) -> bytes:
    """What follows the header."""
    records = np.zeros(len(events), _ALIGNED if cdr else _PACKED)
    seconds = events.t // 10**6
    records["x"], records["y"], records["p"] = events.x, events.y, events.p
    records["s"], records["ns"] = seconds, (events.t - seconds * 10**6) * 1000
    data = records.view(np.uint8).data
    return b"".join(
        [struct.pack("<III", *size[::-1], len(events)), *((data[:4], data[6:-1]) if cdr else [data])]
    )
