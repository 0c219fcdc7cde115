"""Frames, IMU samples and triggers, carried from one AEDAT 4 file to the next."""

import struct
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from flatbuffers.table import Table

from evsr.errors import DamageError
from evsr.events import MAX_TIME_US
from evsr.formats.base import Source
from evsr.formats.codecs.aedat4 import flat, packets
from evsr.formats.codecs.aedat4.compression import decompress
from evsr.formats.codecs.aedat4.header import Channel
from evsr.formats.codecs.aedat4.packets import Payload

NOUNS = {"FRME": "frames", "IMUS": "IMU samples", "TRIG": "triggers"}

_FRAME_TIMES = 5  # A frame's time, then the start and end of its readout and of its exposure.


@dataclass(frozen=True)
class Attachments:
    """What one camera recorded beside its events."""

    source: Source
    events: Channel
    channels: dict[int, Channel]
    described: tuple[str, ...]
    compression: str
    salvage: bool
    raw: Callable[[], Iterable[packets.Packet]]
    span: Callable[[], tuple[int, int, int]] = lambda: (-MAX_TIME_US, MAX_TIME_US, 0)
    """The times to keep, from and before, and what to add to them. Known once events have been read."""

    def __iter__(self) -> Iterator[Payload]:
        dropped = 0
        for packet in self.raw():
            try:
                buffer = bytearray(decompress(packet.payload, self.compression))
                times = _retime(buffer, self.channels[packet.number].kind, *self.span())
            except flat.CORRUPT:
                if not self.salvage:
                    problem = f"the packet at byte {packet.offset:,} is corrupt; --salvage leaves it out"
                    raise self.source.error(problem, DamageError) from None
                dropped += 1
                continue
            if times:
                yield Payload(packet.number, buffer, len(times), times[0], times[-1])
        if dropped:
            self.source.notice(f"dropped {dropped:,} corrupt packets of frames, IMU samples or triggers")


def _retime(buffer: bytearray, kind: str, start_us: int, stop_us: int, shift_us: int) -> list[int]:
    """Trim a packet to a range and shift its times, in place. Return the times of what is left."""
    root = flat.root(buffer, kind)
    position, count = (0, 1) if kind == "FRME" else flat.vector(root, 0, 4)
    slots = range(position, position + 4 * count, 4)
    items = [root] if kind == "FRME" else [Table(buffer, root.Indirect(slot)) for slot in slots]
    times = [flat.scalar(item, 0, "<q") for item in items]
    inside = [index for index, time in enumerate(times) if start_us <= time < stop_us]
    if not inside:
        return []
    kept = slice(inside[0], inside[-1] + 1)
    if len(times[kept]) < count:
        # Offsets are relative to their own slot, so a shorter vector can begin inside the old one.
        pointer = flat.field(root, 0) or 0
        struct.pack_into("<I", buffer, slots[kept.start] - 4, len(times[kept]))
        struct.pack_into("<I", buffer, pointer, slots[kept.start] - 4 - pointer)
    for item in items[kept] if shift_us else ():
        for number in range(_FRAME_TIMES if kind == "FRME" else 1):
            if (place := flat.field(item, number)) is not None:
                struct.pack_into("<q", buffer, place, flat.scalar(item, number, "<q") + shift_us)
    return [time + shift_us for time in times[kept]]
