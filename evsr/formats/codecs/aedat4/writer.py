"""Writing packets, compressed on threads, and the table that lets readers seek by time."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from heapq import merge
from itertools import chain
from operator import attrgetter

import numpy as np

from evsr.events import Events, Lag, Stream
from evsr.formats.base import Target, WriteOptions, provenance
from evsr.formats.codecs.aedat4 import index, packets, sides
from evsr.formats.codecs.aedat4.compression import compress
from evsr.formats.codecs.aedat4.header import NO_TABLE, Channel, Header, header_bytes
from evsr.formats.codecs.aedat4.packets import Payload
from evsr.runtime.threads import ordered_map
from evsr.sides.streams import AnySideStream
from evsr.windows import Padded, batches, slices

PACKET_EVENTS = 1 << 16
PACKET_US = 50_000
"""A consumer that works packet by packet gets at most this much time at once."""

_FIRST_US = attrgetter("first_us")


def write(stream: Stream, target: Target, options: WriteOptions) -> list[AnySideStream]:
    piped = target.path is None
    compression = options.compression or ("none" if piped else "lz4")
    if piped and compression != "none":
        raise target.error(
            "a pipe or a compressed file carries uncompressed AEDAT 4, whose end is marked; "
            "leave out --compression"
        )
    events, others = sides.channels_of(stream)
    events, others = _annotated(events, stream, sealed=compression == "none"), [] if piped else others
    header = Header(compression, NO_TABLE, (events, *(channel for channel, _ in others)))
    position = target.file.write(header_bytes(header))
    entries = bytearray()
    target.file.flush()
    if piped and stream.lag:
        payloads = _live_payloads(stream, stream.lag, events)
    else:
        payloads = _payloads(
            stream, events, [sides.payloads(target, *other) for other in others], compression
        )
    for item in payloads:
        size = len(item.buffer)
        position += target.file.write(packets.HEAD.pack(item.number, size))
        if item.items and not piped:
            entries += index.pack_entry(position, item.number, size, item.items, item.first_us, item.last_us)
        position += target.file.write(item.buffer)
        if piped:
            target.file.flush()
    if not piped:
        target.file.write(compress(index.table_buffer(np.frombuffer(entries, index.ENTRY)), compression))
        target.file.seek(0)
        target.file.write(header_bytes(replace(header, table_position=position)))
    return [side for _, side in others]


def _annotated(channel: Channel, stream: Stream, *, sealed: bool) -> Channel:
    own = {"evsr": ("string", provenance(stream))} | ({"evsrSealed": ("string", "true")} if sealed else {})
    return replace(channel, info=channel.info | own)


def _payloads(
    stream: Stream, channel: Channel, others: list[Iterator[Payload]], compression: str
) -> Iterator[Payload]:
    """Every stream's packets, compressed, in the order of their first times."""
    events = chain.from_iterable(ordered_map(partial(_pack, channel, compression), _marked(stream, channel)))
    packed = ordered_map(
        lambda item: item._replace(buffer=compress(item.buffer, compression)), merge(*others, key=_FIRST_US)
    )
    return merge(events, packed, key=_FIRST_US)


def _live_payloads(stream: Stream, lag: Lag, channel: Channel) -> Iterator[Payload]:
    """A packet for each slice. None can wait to learn that it is the last, so an empty one is."""
    for part in slices(stream.chunks(), PACKET_EVENTS, 0, lag.slice_us):
        if isinstance(part, Padded):
            yield from _pack(channel, "none", (part.events, False))
    yield from _pack(channel, "none", (Events.empty(), True))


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
