"""event_camera_msgs/EventPacket: a camera's own bytes, in one of four encodings."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from evsr.events import Events
from evsr.formats.codecs.prophesee import evt3
from evsr.formats.codecs.ros.wire import Fields, MessageError
from evsr.formats.shared.columns.conversion import microseconds
from evsr.formats.shared.gathering import gathered
from evsr.formats.shared.room import Room
from evsr.runtime.threads import ordered_map

_WORD_BYTES = {"evt3": 2, "libcaer": 8, "libcaer_cmp": 2, "mono": 8}
_BLOCK_BYTES = 1 << 19
_MOST_TIME_NS = 1 << 62
_CAER_PERIOD_US = 1 << 31
# libcaer_cmp is EVT 3 with other codes, and with x and y swapped. These are EVT 3's codes for its own.
_CODES = (evt3.TIME_HIGH, evt3.TIME_LOW, evt3.ROW, evt3.COLUMN, evt3.BASE, evt3.MASK_8)
# One more code marks where we have joined two packets. Time returns to 0 there.
_MARK = 0xF
_AS_EVT3 = np.array([*_CODES, _MARK], "<u2") << 12
_NEW_PACKET = (np.array([0, 1, len(_CODES)], "<u2") << 12).tobytes()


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
    height, width, _, base_ns, letters = fields.numbers("IIQQI")
    encoding, (is_big_endian, size) = fields.text(letters), fields.numbers("BI")
    payload = fields.last(size)
    if encoding not in _WORD_BYTES or is_big_endian:
        kind = "big-endian " * bool(is_big_endian) + repr(encoding[:40])
        raise MessageError(f"is encoded as {kind}, and evsr reads {', '.join(_WORD_BYTES)}")
    if len(payload) % _WORD_BYTES[encoding]:
        raise MessageError("ends in the middle of an event")
    if encoding != "evt3" and base_ns >= _MOST_TIME_NS:
        raise MessageError("has a time that no clock can reach")
    if encoding == "libcaer_cmp" and np.frombuffer(payload, "<u2").max(initial=0) >> 12 >= len(_CODES):
        raise MessageError("holds a word that libcaer_cmp does not define")
    return Message((width, height), fields.frame_id, encoding, base_ns, payload)


def decode(messages: Iterable[Message], count: int, left_out: Counter[str]) -> Iterator[Events]:
    """Packets are too small to decode one by one."""
    for encoding, run in groupby(messages, lambda message: message.encoding):
        size = min(4 * count, _BLOCK_BYTES)
        if encoding == "evt3":
            decoder, room = evt3.decoder(), Room.for_pass()  # Its state runs across packets.
            decoder.left_out = left_out
            yield from decoder.decode(_blocks((message.payload for message in run), size), room)
        elif encoding == "libcaer_cmp":
            yield from _compressed_caer(run, size, left_out)
        else:
            groups = gathered(run, 2 * size, lambda message: len(message.payload))
            yield from ordered_map(_mono if encoding == "mono" else _caer, groups)


def _blocks(payloads: Iterable[bytes | memoryview], size: int) -> Iterator[bytes]:
    for joined in map(b"".join, gathered(payloads, size // 2, len)):
        yield from (joined[at : at + size] for at in range(0, len(joined), size))


def _records(messages: list[Message], dtype: Any) -> tuple[np.ndarray, np.ndarray]:
    """Those of 8 bytes, and the base of each one's packet."""
    records = np.frombuffer(b"".join(message.payload for message in messages), dtype)
    counts = [len(message.payload) // records.itemsize for message in messages]
    return records, np.repeat(np.array([message.base_ns for message in messages], np.int64), counts)


def _mono(messages: list[Message]) -> Events:
    records, bases_ns = _records(messages, [("ns", "<u4"), ("x", "<u2"), ("y", "<u2")])
    t = microseconds(bases_ns + records["ns"], "ns")
    return Events(t, records["x"], records["y"] & 0x7FFF, records["y"] >> 15)


def _caer(messages: list[Message]) -> Events:
    """The records of AEDAT 3.1. The base holds their clock's wraps up to the packet's first event."""
    records, bases_ns = _records(messages, [("word", "<u4"), ("ticks", "<u4")])
    words, t = records["word"].copy(), records["ticks"].astype(np.int64)
    if len(t) and np.ptp(t) > _CAER_PERIOD_US // 2:
        if len(messages) > 1:
            return Events.join(_caer([message]) for message in messages)
        t[1:] -= np.cumsum(np.rint(np.diff(t) / _CAER_PERIOD_US).astype(np.int64)) * _CAER_PERIOD_US
    return Events(t + _whole_us(bases_ns), words >> 17, words >> 2 & 0x7FFF, words >> 1 & 1)


def _compressed_caer(messages: Iterable[Message], size: int, left_out: Counter[str]) -> Iterator[Events]:
    """Time counts from each packet's base. The column and the base of masks run across packets.

    Its rules for time are not EVT 3's. So that decoder gets a tick of its clock for each word that sets the
    time, and the tick of an event says which of those it follows.
    """
    decoder, room, bases_ns = evt3.decoder(), Room(), deque[int]()
    decoder.left_out = left_out

    def marked() -> Iterator[bytes | memoryview]:
        for message in messages:
            bases_ns.append(message.base_ns)
            yield from (_NEW_PACKET, message.payload)

    list(decoder.decode([np.array([evt3.TIME_HIGH << 12, evt3.ROW << 12], "<u2").tobytes()], room))
    high = low = base_us = tick = 0
    for block in _blocks(marked(), size):
        own = np.frombuffer(block, "<u2")
        words = _AS_EVT3.take(own >> 12) | own & 0xFFF
        at = np.flatnonzero(words >= evt3.TIME_LOW << 12)
        kinds, values = words.take(at) >> 12, words.take(at) & 0xFFF
        is_high, is_low, is_mark = kinds == evt3.TIME_HIGH, kinds == evt3.TIME_LOW, kinds == _MARK
        new_bases_us = [_whole_us(bases_ns.popleft()) for _ in range(np.count_nonzero(is_mark))]
        bases_us = _in_force(is_mark, np.array(new_bases_us, np.int64), base_us)
        highs = _in_force(is_high, values.compress(is_high), high)
        lows = _in_force(is_low, values.compress(is_low), low)
        times = bases_us + (highs << evt3.LOW_BITS | lows)
        words[at] = np.arange(tick + 1, tick + 1 + len(at)) & 0xFFF | evt3.TIME_HIGH << 12
        for events in decoder.decode([words.tobytes()], room):
            yield Events(times.take((events.t >> evt3.LOW_BITS) - tick), events.y, events.x, events.p)
        high, low, base_us, tick = int(highs[-1]), int(lows[-1]), int(bases_us[-1]), tick + len(at)


def _in_force(is_setting: np.ndarray, settings: np.ndarray, before: int) -> np.ndarray:
    """`before`, and then for each word the value of the last one that set any."""
    return np.append(np.int64(before), settings).take(np.append(0, np.cumsum(is_setting)))


def _whole_us(base_ns: Any) -> Any:
    """A base is rounded by itself, so that the steps between events stay exact."""
    return (base_ns + 500) // 1000
