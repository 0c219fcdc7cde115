"""Writing packets, compressed on threads, and the table that lets readers seek by time."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from heapq import merge
from itertools import chain
from operator import attrgetter

import numpy as np

from evsr.events import Events, Stream
from evsr.formats.base import Target, WriteOptions, provenance
from evsr.formats.codecs.aedat4 import index, packets
from evsr.formats.codecs.aedat4.attachments import Attachments
from evsr.formats.codecs.aedat4.compression import compress
from evsr.formats.codecs.aedat4.header import NO_TABLE, Channel, Header, header_bytes
from evsr.formats.codecs.aedat4.packets import Payload
from evsr.runtime.threads import ordered_map
from evsr.windows import batches

PACKET_EVENTS = 1 << 16
PACKET_US = 50_000
"""A consumer that works packet by packet gets at most this much time at once."""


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
    for item in _payloads(stream, events, attachments, compression):
        size = len(item.buffer)
        position += target.file.write(packets.HEAD.pack(item.number, size))
        if item.items and not piped:
            entries += index.pack_entry(position, item.number, size, item.items, item.first_us, item.last_us)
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


def _payloads(
    stream: Stream, channel: Channel, attachments: Attachments | None, compression: str
) -> Iterator[Payload]:
    """Every stream's packets, compressed, in the order of their first times."""
    events = chain.from_iterable(ordered_map(partial(_pack, channel, compression), _marked(stream, channel)))
    others = ordered_map(
        lambda item: item._replace(buffer=compress(item.buffer, compression)), attachments or ()
    )
    return merge(events, others, key=attrgetter("first_us"))


def _marked(stream: Stream, channel: Channel) -> Iterator[tuple[Events, bool]]:
    """Batches of events, each marked as the last or not."""
    source = batches(stream, PACKET_EVENTS)
    batch: Events | None = next(source, Events.empty() if channel.sealed else None)
    while batch is not None:
        following = next(source, None)
        yield batch, following is None
        batch = following


def _pack(channel: Channel, compression: str, marked: tuple[Events, bool]) -> list[Payload]:
    """Cut a batch into packets. Each starts at an event, so silence costs nothing."""
    events, last = marked
    records, t = packets.records_of(events), events.t.data
    payloads: list[Payload] = []
    start = 0
    while start < len(t) or not payloads:
        stop = bisect_left(t, t[start] + PACKET_US, start) if events else 0
        buffer = packets.event_buffer(
            records[start:stop], sealed=channel.sealed, last=last and stop == len(t)
        )
        times = (t[start], t[stop - 1]) if events else (0, 0)
        payloads.append(Payload(channel.number, compress(buffer, compression), stop - start, *times))
        start = stop
    return payloads
