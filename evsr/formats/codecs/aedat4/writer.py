"""Writing packets, compressed on threads, and the table that lets readers seek by time."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np

from evsr.events import Events, Stream
from evsr.formats.base import Target, WriteOptions, provenance
from evsr.formats.codecs.aedat4 import flat, index, packets
from evsr.formats.codecs.aedat4.attachments import Attachments
from evsr.formats.codecs.aedat4.compression import compress
from evsr.formats.codecs.aedat4.header import NO_TABLE, Channel, Header, header_bytes
from evsr.formats.codecs.aedat4.packets import Payload
from evsr.runtime.threads import ordered_map
from evsr.windows import batches

PACKET_EVENTS = 1 << 16


def write(stream: Stream, target: Target, options: WriteOptions) -> None:
    piped = target.path is None
    compression = options.compression or ("none" if piped else "lz4")
    if piped and compression != "none":
        raise target.error(
            "a pipe carries uncompressed AEDAT 4, whose end is marked; leave out --compression"
        )
    attachments = None if piped else stream.attachments
    events = _event_channel(stream, attachments, sealed=compression == "none")
    header = Header(compression, NO_TABLE, (events, *(attachments.channels.values() if attachments else ())))
    position = target.file.write(header_bytes(header))
    entries = bytearray()
    for item in ordered_map(partial(_pack, events, compression), _interleaved(stream, events, attachments)):
        size = len(item.buffer)
        position += target.file.write(packets.HEAD.pack(item.number, size))
        if item.items:
            entry = position, item.number, size, item.items, item.first_us, item.last_us
            entries += np.array(entry, index.ENTRY).tobytes()
        position += target.file.write(item.buffer)
    if not piped:
        target.file.write(compress(index.table_buffer(np.frombuffer(entries, index.ENTRY)), compression))
        target.file.seek(0)
        target.file.write(header_bytes(replace(header, table_position=position)))
    stream.report["kept_streams"] = attachments.described if attachments else ()


def _event_channel(stream: Stream, attachments: Attachments | None, *, sealed: bool) -> Channel:
    # DV pairs events with frames by their camera's name.
    channel = (
        attachments.events if attachments else Channel(0, "EVTS", "events", {"source": ("string", "evsr")})
    )
    info = {key: value for key, value in channel.info.items() if not key.startswith("evsr")}
    info |= {"sizeX": ("int", str(stream.width)), "sizeY": ("int", str(stream.height))}
    info |= {"evsr": ("string", provenance(stream))} | ({"evsrSealed": ("string", "true")} if sealed else {})
    return replace(channel, info=info)


def _interleaved(
    stream: Stream, channel: Channel, attachments: Attachments | None
) -> Iterator[tuple[Events, bool] | Payload]:
    """Batches of events, each marked as the last or not, with the other streams' packets in between."""
    source = batches(stream, PACKET_EVENTS)
    batch: Events | None = next(source, Events.empty() if channel.sealed else None)
    others = iter(attachments or ())
    other = next(others, None)
    while batch is not None:
        following = next(source, None)
        yield batch, following is None
        while other and following and other.first_us < following.t[0]:
            yield other
            other = next(others, None)
        batch = following
    if other:
        yield from chain([other], others)


def _pack(channel: Channel, compression: str, item: tuple[Events, bool] | Payload) -> Payload:
    if not isinstance(item, Payload):
        events, last = item
        buffer: flat.Buffer = packets.event_buffer(events, sealed=channel.sealed, last=last)
        times = (int(events.t[0]), int(events.t[-1])) if events else (0, 0)
        item = Payload(channel.number, buffer, len(events), *times)
    return item._replace(buffer=compress(item.buffer, compression))
