"""Choosing a camera's stream, and decoding its packets on threads."""

from collections.abc import Collection, Iterator

import numpy as np

from evsr.errors import DamageError, NotARecordingError
from evsr.events import Events
from evsr.formats.base import ReadOptions, Recording, Source
from evsr.formats.codecs.aedat4 import flat, index, libraries, packets
from evsr.formats.codecs.aedat4.compression import MAX_PACKET_BYTES, decompress
from evsr.formats.codecs.aedat4.header import MAGIC, NO_TABLE, Channel, Header, read_header
from evsr.formats.codecs.aedat4.items import NOUNS
from evsr.formats.codecs.aedat4.packets import Packet
from evsr.formats.codecs.aedat4.sides import SideReader
from evsr.formats.ordering import LATE_US, only_strays
from evsr.layouts import FileLayout
from evsr.runtime.threads import ordered_map

_PACKED_EVENT_BYTES = 8  # Roughly, under LZ4.


def read(source: Source, options: ReadOptions) -> Recording:
    file = _File(source, options)
    events = file.channel
    kept, left_out = [], []
    for channel in file.header.channels:
        # jAER's frames would no longer match its events once those are turned the right way up.
        fits = channel.kind in NOUNS and not (channel.kind == "FRME" and file.bottom_up)
        if fits and channel.camera == events.camera and not source.is_pipe:
            kept.append((channel, file.describe(channel)))
        elif channel != events and (described := file.describe(channel)):
            left_out.append(described)
    reader = SideReader(source, file.header.compression, options.salvage, file.side_packets)
    return Recording(
        "AEDAT 4.0",
        file.chunks,
        events.size,
        file.count(events),
        tuple(left_out),
        events.steps,
        reader.sides(events, kept),
        FileLayout("aedat4"),
    )


def _choose(source: Source, header: Header, wanted: str | None) -> Channel:
    channels = [channel for channel in header.channels if channel.kind == "EVTS"]
    if not channels:
        kinds = ", ".join(channel.kind for channel in header.channels) or "nothing"
        raise source.error(
            f"has no event stream, only {kinds}; record with events enabled", NotARecordingError
        )
    chosen = [c for c in channels if wanted in (None, str(c.number), c.camera, c.name)]
    if len(chosen) != 1:
        listed = ", ".join(f"{c.number} ({c.camera or c.name})" for c in channels)
        problem = "has several event streams" if wanted is None else f"has no one event stream {wanted!r}"
        raise source.error(f"{problem}; choose with --stream, by number or name: {listed}")
    return chosen[0]


class _File:
    def __init__(self, source: Source, options: ReadOptions) -> None:
        self._source, self._options = source, options
        file = source.open()
        try:
            self.header, self._start = read_header(source, file)
        finally:
            self._open = source.passes(file)
        self.channel = _choose(source, self.header, options.stream)
        self.bottom_up = self.channel.module == "jAER"
        self._table = self._read_table()

    def count(self, channel: Channel) -> int | None:
        if self._table is None:
            return None
        counts = self._table["count"][self._table["number"] == channel.number]
        return int(counts.sum()) if (counts > 0).all() else None  # Some writers leave counts and times at 0.

    def describe(self, channel: Channel) -> str | None:
        """None for a stream known to be empty."""
        noun = NOUNS.get(channel.kind, f"{channel.kind} items")
        noun = f"events of stream {channel.number}" if channel.kind == "EVTS" else noun
        noun += "" if channel.camera == self.channel.camera else f" from {channel.camera}"
        count = self.count(channel)
        if self._table is None:
            return f"any {noun}"
        if count is None:
            return f"{np.count_nonzero(self._table['number'] == channel.number):,} packets of {noun}"
        return f"{count:,} {noun}" if count else None

    def chunks(self, from_us: int | None) -> Iterator[Events]:
        library = None if self._options.salvage else libraries.choose(self._source, self.header, self.channel)
        if library is None:
            chunks = packets.unpack(self._records(from_us), self._options.chunk_size)
        else:
            for _ in self._packets(()):  # Both libraries trust a packet's length.
                pass
            chunks = libraries.decode(library, self._source, self.channel, self.count(self.channel))
        height = (self.channel.size or self._options.sensor or (0, 0))[1]
        if self.bottom_up and not height:
            raise self._source.error(
                "jAER counts y from the bottom, but stored no size; give it with --sensor"
            )
        for chunk in chunks:
            yield (
                Events(chunk.t, chunk.x, np.uint16(height - 1 & 0xFFFF) - chunk.y, chunk.p)
                if self.bottom_up
                else chunk
            )

    def side_packets(self, number: int, start_us: int, stop_us: int) -> Iterator[Packet]:
        """One stream's packets. A table lets those far outside the range of times be skipped."""
        try:
            table = np.empty(0, index.ENTRY) if self._table is None else self._table
            entries = table[table["number"] == number]
            if len(entries) and self._begins_packet(entries[0]):
                near = (entries["last_us"] >= start_us - LATE_US) & (entries["first_us"] < stop_us + LATE_US)
                yield from self._listed(entries[near | (entries["count"] <= 0)])
            else:
                yield from self._packets({number})
        except DamageError as error:
            if not self._options.salvage:  # Otherwise the pass over the events reports it.
                raise DamageError(f"{error}; --salvage keeps what is readable") from None

    def _read_table(self) -> np.ndarray | None:
        position, size = self.header.table_position, self._source.size
        if position == NO_TABLE or size is None:
            return None
        problem = f"is cut short: it declares more than {position:,} bytes and holds {size:,}"
        if position < size:
            problem = "the table of packets at its end is cut short or corrupt"
            try:
                with self._source.open() as file:
                    file.seek(max(position, self._start))
                    payload = file.read(min(size - position, MAX_PACKET_BYTES))
                if MAGIC not in payload:
                    return index.parse_table(decompress(payload, self.header.compression))
                problem = "has another recording after its end; read each recording alone"
            except flat.CORRUPT:
                pass
        if not self._options.salvage:
            raise self._source.error(problem, DamageError)
        self._source.notice(f"{problem}; reading its packets in turn")
        return None

    def _listed(self, entries: np.ndarray) -> Iterator[Packet]:
        """The packets that the table lists. Under `--salvage` it leads past any whose own head is damaged."""
        with self._open() as file:
            for offset, number, size, *_ in map(np.void.item, entries):
                inside = self._start < offset < offset + size <= self.header.table_position
                if inside:
                    file.seek(offset - packets.HEAD.size)
                    agrees = file.read(packets.HEAD.size) == packets.HEAD.pack(number, size)
                if inside and (agrees or self._options.salvage):
                    yield Packet(number, offset, file.read(size))
                elif not self._options.salvage:
                    raise self._source.error("the table of packets at its end is corrupt", DamageError)

    def _packets(self, wanted: Collection[int], first: np.void | None = None) -> Iterator[Packet]:
        if self._options.salvage and self._table is not None:
            yield from self._listed(self._table[np.isin(self._table["number"], list(wanted))])
            return
        with self._open() as file:
            position = self._start if first is None else file.seek(first["offset"] - packets.HEAD.size)
            yield from packets.walk(self._source, file, position, self.header, wanted)

    def _event_packets(self, from_us: int | None) -> Iterator[Packet]:
        """The chosen stream's packets, and an error if any are missing."""
        number = self.channel.number
        entries = (
            np.empty(0, index.ENTRY) if self._table is None else self._table[self._table["number"] == number]
        )
        first = None
        times = np.column_stack([entries["first_us"], entries["last_us"]]).ravel()
        if from_us is not None and len(entries) and only_strays(times):
            # A packet's last event may be a stray.
            reached = np.flatnonzero((entries["last_us"] >= from_us - LATE_US) | (entries["count"] <= 0))
            rest = entries[reached[0] if len(reached) else -1 :]
            if self._begins_packet(rest[0]):
                entries, first = rest, rest[0]
        count, ended = 0, False
        for packet in self._packets({number}, first):
            if ended:
                raise self._source.error(
                    "holds packets after its last; read each recording alone", DamageError
                )
            count, ended = count + 1, self.channel.sealed and packets.is_last(packet)
            yield packet
        if count < len(entries) or (self.channel.sealed and not ended):
            raise self._source.error(
                "ends before its last packet: its writer failed or was stopped", DamageError
            )

    def _begins_packet(self, entry: np.void) -> bool:
        if not self._start < entry["offset"] < self.header.table_position:
            return False
        with self._source.open() as file:
            file.seek(entry["offset"] - packets.HEAD.size)
            return file.read(packets.HEAD.size) == packets.HEAD.pack(entry["number"], entry["size"])

    def _records(self, from_us: int | None) -> Iterator[list[np.ndarray]]:
        live = self._source.is_live
        size = 1 if live else self._options.chunk_size * _PACKED_EVENT_BYTES
        groups = packets.grouped(self._event_packets(from_us), size)
        dropped = 0
        try:
            for parts, corrupt in ordered_map(self._decompress, groups, live=live):
                if corrupt and not self._options.salvage:
                    raise self._source.error(f"the packet at byte {corrupt[0]:,} is corrupt", DamageError)
                dropped += len(corrupt)
                yield parts
        finally:
            if dropped:
                self._source.salvaged(f"dropped {dropped:,} corrupt packets of events")

    def _decompress(self, group: list[Packet]) -> tuple[list[np.ndarray], list[int]]:
        """Return the records of the sound packets, and where the others are."""
        parts, corrupt = [], []
        for packet in group:
            try:
                buffer = decompress(packet.payload, self.header.compression)
                parts.append(packets.event_records(buffer, sealed=self.channel.sealed))
            except flat.CORRUPT:
                corrupt.append(packet.offset)
        return parts, corrupt
