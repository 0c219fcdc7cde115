"""A camera's other streams as `Sides`, and back again."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import count, pairwise

import numpy as np

from evsr.errors import DamageError
from evsr.events import Stream
from evsr.formats.base import Source, Target
from evsr.formats.codecs.aedat4 import flat, items
from evsr.formats.codecs.aedat4.compression import MAX_PACKET_BYTES, decompress
from evsr.formats.codecs.aedat4.header import Channel
from evsr.formats.codecs.aedat4.packets import Packet, Payload, grouped
from evsr.sides.items import Frame
from evsr.sides.mapping import PixelMap
from evsr.sides.streams import AnySideStream, Sides, SideStream

_NUMBER, _NAME, _MODULE, _INFO = (f"aedat4/{key}" for key in ("number", "name", "module", "info/"))
_GROUP_BYTES = 1 << 17
_SAMPLES_US = 50_000


@dataclass(frozen=True)
class SideReader:
    source: Source
    compression: str
    salvage: bool
    packets: Callable[[int, int, int], Iterable[Packet]]
    """Given a stream's number and a range of times."""

    def sides(self, events: Channel, others: Iterable[tuple[Channel, str | None]]) -> Sides:
        """`others` are the channels to keep, each with its description."""
        frames: list[SideStream[Frame]] = []
        samples: dict[str, list[SideStream[np.ndarray]]] = {"IMUS": [], "TRIG": []}
        for c, described in others:
            if c.kind == "FRME":
                frames.append(SideStream(c.name, partial(self._frames, c), described, c.size, _notes(c)))
            else:
                samples[c.kind].append(
                    SideStream(c.name, partial(self._samples, c), described, None, _notes(c))
                )
        camera = None if events.camera in ("", "evsr") else events.camera
        return Sides(camera, (*frames,), (*samples["IMUS"],), (*samples["TRIG"],), _notes(events))

    def _frames(self, channel: Channel, start_us: int, stop_us: int) -> Iterator[Frame]:
        groups = ([packet] for packet in self.packets(channel.number, start_us, stop_us))
        return self._decoded(channel, groups, lambda buffers: items.decode_frame(*buffers))

    def _samples(self, channel: Channel, start_us: int, stop_us: int) -> Iterator[np.ndarray]:
        groups = grouped(self.packets(channel.number, start_us, stop_us), _GROUP_BYTES)
        return self._decoded(channel, groups, partial(items.decode_samples, channel.kind))

    def _decoded[Decoded](
        self,
        channel: Channel,
        groups: Iterable[list[Packet]],
        decode: Callable[[list[flat.Buffer]], Decoded],
    ) -> Iterator[Decoded]:
        dropped = 0
        for whole in groups:
            waiting = [whole]
            while waiting:
                group = waiting.pop()
                try:
                    decoded = decode([decompress(packet.payload, self.compression) for packet in group])
                except flat.CORRUPT:
                    if len(group) > 1:
                        waiting += [[packet] for packet in reversed(group)]
                    elif self.salvage:
                        dropped += 1
                    else:
                        problem = (
                            f"the packet at byte {group[0].offset:,} is corrupt; --salvage leaves it out"
                        )
                        raise self.source.error(problem, DamageError) from None
                else:
                    yield decoded
        if dropped:
            self.source.notice(f"dropped {dropped:,} corrupt packets of {items.NOUNS[channel.kind]}")


def _notes(channel: Channel) -> dict[str, str]:
    info = {_INFO + key: f"{kind} {value}" for key, (kind, value) in channel.info.items()}
    # That module's name would make readers count y from the bottom.
    module = "evsr" if channel.module == "jAER" else channel.module
    return {_NUMBER: str(channel.number), _NAME: channel.name, _MODULE: module, **info}


def channels_of(stream: Stream) -> tuple[Channel, list[tuple[Channel, AnySideStream]]]:
    """The events' channel and those of the side streams. DV pairs them by their camera's name."""
    sides, taken = stream.sides, set[int]()

    def channel(kind: str, name: str, notes: Mapping[str, str], size: tuple[int, int] | None) -> Channel:
        info = {
            key.removeprefix(_INFO): note.partition(" ")[::2]
            for key, note in notes.items()
            if key.startswith(_INFO) and not key.startswith(_INFO + "evsr")
        }
        if stream.pixel_map != PixelMap():
            info.pop("colorFilter", None)  # The mosaic no longer lies on the pixels as named.
        info["source"] = "string", sides.camera or "evsr"
        info |= {key: ("int", str(side)) for key, side in zip(("sizeX", "sizeY"), size or (), strict=False)}
        taken.add(number := next(n for n in count(int(notes.get(_NUMBER, 0))) if n not in taken))
        return Channel(number, kind, notes.get(_NAME, name), info, notes.get(_MODULE, "evsr"))

    events = channel("EVTS", "events", sides.notes, (stream.width, stream.height))
    kinds: list[tuple[str, str, Iterable[AnySideStream]]] = [
        ("FRME", "frames", sides.frames),
        ("IMUS", "imu", sides.imu),
        ("TRIG", "triggers", sides.triggers),
    ]
    return events, [
        (channel(kind, f"{name}{at or ''}", side.notes, side.size), side)
        for kind, name, streams in kinds
        for at, side in enumerate(streams)
    ]


def payloads(target: Target, channel: Channel, side: AnySideStream) -> Iterator[Payload]:
    """Uncompressed packets: one for each frame, or for the samples of up to 50 ms."""
    for item in side:
        if isinstance(item, Frame):
            if item.pixels.dtype not in items.PIXEL_TYPES or item.pixels.nbytes >= MAX_PACKET_BYTES:
                raise target.error(
                    f"AEDAT 4 cannot hold a frame of {item.pixels.nbytes:,} bytes of {item.pixels.dtype}; "
                    "choose another format"
                )
            yield Payload(channel.number, items.encode_frame(item), 1, item.t_us, item.t_us)
        elif len(item):
            rows, t = items.sample_rows(channel.kind, item), item["t"]
            cuts = np.flatnonzero(np.diff(t // _SAMPLES_US)) + 1
            for start, stop in pairwise([0, *cuts.tolist(), len(t)]):
                buffer = flat.vector_of_tables(channel.kind, rows[start:stop])
                yield Payload(channel.number, buffer, stop - start, int(t[start]), int(t[stop - 1]))
