"""event_camera_msgs/EventPacket: a camera's own bytes, in one of four encodings."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np

from evsr.events import Events
from evsr.formats.codecs.prophesee import evt3
from evsr.formats.codecs.ros.wire import Fields, MessageError
from evsr.formats.shared.columns.conversion import microseconds

_WORD_BYTES = {"evt3": 2, "libcaer": 8, "libcaer_cmp": 2, "mono": 8}
_BLOCK_BYTES = 1 << 18
_MOST_TIME_NS = 1 << 62
_CAER_PERIOD_US = 1 << 31
# libcaer_cmp is EVT 3 with other codes, and with x and y swapped. These are EVT 3's codes for its own.
_AS_EVT3 = (
    np.array([evt3.TIME_HIGH, evt3.TIME_LOW, evt3.ROW, evt3.COLUMN, evt3.BASE, evt3.MASK_8], "<u2") << 12
)


class Message(NamedTuple):
    size: tuple[int, int]
    frame_id: str
    encoding: str
    base_ns: int
    payload: memoryview

    @property
    def shares_clock(self) -> bool:
        """Whether times are the host's, as those of images are, and not the camera's."""
        return self.encoding.startswith("libcaer")


def parse(data: bytes, cdr: bool) -> Message:
    fields = Fields(data, cdr)
    height, width, _, base_ns = map(fields.number, "IIQQ")
    encoding, is_big_endian = fields.text(), fields.number("B")
    payload = fields.last(fields.number("I"))
    if encoding not in _WORD_BYTES or is_big_endian:
        kind = "big-endian " * bool(is_big_endian) + repr(encoding[:40])
        raise MessageError(f"is encoded as {kind}, and evsr reads {', '.join(_WORD_BYTES)}")
    if len(payload) % _WORD_BYTES[encoding]:
        raise MessageError("ends in the middle of an event")
    if encoding != "evt3" and base_ns >= _MOST_TIME_NS:
        raise MessageError("has a time that no clock can reach")
    if encoding == "libcaer_cmp" and np.frombuffer(payload, "<u2").max(initial=0) >> 12 >= len(_AS_EVT3):
        raise MessageError("holds a word that libcaer_cmp does not define")
    return Message((width, height), fields.frame_id, encoding, base_ns, payload)


def decode(messages: Iterable[Message], count: int, left_out: Counter[str]) -> Iterator[Events]:
    for encoding, run in groupby(messages, lambda message: message.encoding):
        if encoding == "evt3":
            decoder = evt3.Decoder()
            decoder.left_out = left_out
            yield from map(decoder.decode, _blocks(run, min(4 * count, _BLOCK_BYTES)))
        elif encoding == "libcaer_cmp":
            yield from _compressed_caer(run, left_out)
        else:
            yield from map(_mono if encoding == "mono" else _caer, run)


def _blocks(messages: Iterable[Message], size: int) -> Iterator[bytes]:
    """EVT 3's state runs across packets, which are too small to decode one by one."""
    held = bytearray()
    try:
        for message in messages:
            held += message.payload
            while len(held) >= size:
                yield bytes(held[:size])
                del held[:size]
    except Exception:
        yield from filter(None, [bytes(held)])
        raise
    yield from filter(None, [bytes(held)])


def _mono(message: Message) -> Events:
    records = np.frombuffer(message.payload, [("ns", "<u4"), ("x", "<u2"), ("y", "<u2")])
    t = microseconds(records["ns"].astype(np.int64) + message.base_ns, "ns")
    return Events(t, records["x"], records["y"] & 0x7FFF, records["y"] >> 15)


def _caer(message: Message) -> Events:
    """The records of AEDAT 3.1. The base holds their clock's wraps up to the packet's first event."""
    words, ticks = np.frombuffer(message.payload, "<u4").reshape(-1, 2).T
    t = ticks.astype(np.int64)
    if len(t) and np.ptp(t) > _CAER_PERIOD_US // 2:
        t[1:] -= np.cumsum(np.rint(np.diff(t) / _CAER_PERIOD_US).astype(np.int64)) * _CAER_PERIOD_US
    return Events(_after_base(message, t), words >> 17, words >> 2 & 0x7FFF, words >> 1 & 1)


def _compressed_caer(messages: Iterable[Message], left_out: Counter[str]) -> Iterator[Events]:
    """Time counts from each packet's base. The column and the base of masks run across packets."""
    masks, column = evt3.Decoder(), 0
    masks.left_out = left_out
    for message in messages:
        high = low = 0
        for block in _blocks([message], _BLOCK_BYTES):
            own = np.frombuffer(block, "<u2")
            words, kinds = masks.without_masks(_AS_EVT3.take(own >> 12) | own & 0xFFF)
            at = np.append(np.flatnonzero(kinds == evt3.COLUMN), len(words) - 1)  # The last gives the state.
            highs, lows, columns = (
                evt3.in_force(is_set := kinds == kind, words.compress(is_set) & 0xFFF, before, at)
                for kind, before in ((evt3.TIME_HIGH, high), (evt3.TIME_LOW, low), (evt3.ROW, column))
            )
            high, low, column = int(highs[-1]), int(lows[-1]), int(columns[-1])
            t, rows = highs.astype(np.int64) << evt3.LOW_BITS | lows, words.take(at)
            yield Events(_after_base(message, t), columns & 0x7FF, rows & 0x7FF, rows >> 11 & 1)[:-1]


def _after_base(message: Message, t_us: np.ndarray) -> np.ndarray:
    """The base is rounded by itself, so that the steps between events stay exact."""
    return t_us + (message.base_ns + 500) // 1000
