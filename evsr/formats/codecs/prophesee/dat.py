"""Prophesee DAT: `%` lines, two bytes for the type and size of an event, then pairs of time and address."""

from collections.abc import Iterator

import numpy as np

from evsr.errors import DamageError
from evsr.events import Events, Stream
from evsr.formats.base import ReadOptions, Recording, Source, Target, WriteOptions, provenance, records
from evsr.formats.ordering import LATE_US
from evsr.formats.shared.binary.clock import MINUTE_US, Clock
from evsr.formats.shared.binary.headers import Header, read_header
from evsr.formats.shared.binary.limits import fit_to_clock, refuse_misread_gaps, refuse_size
from evsr.layouts import FileLayout

_EVENT_2D, _EVENT_CD, _TRIGGERS = b"\x00\x08", b"\x0c\x08", b"\x0e\x08"
_SIDE_BITS = 14
_MINUS_ONE = 0xF
_SILENT_WRAPS = "evsr silent wraps "


def _clock(*, trusting: bool) -> Clock:
    return Clock(32, 1 << 31, MINUTE_US, LATE_US, trusting)


def read(source: Source, options: ReadOptions) -> Recording:
    header = read_header(source, b"%", b"% end")
    kind = header.sample[:2]
    if kind == _TRIGGERS:
        raise source.error("holds triggers, not pixel events; those are in the _cd.dat or _td.dat file")
    if kind not in (_EVENT_2D, _EVENT_CD):
        raise source.error("its header is not followed by pixel events; it is cut short, or not a DAT file")
    version = header.number("Version +")
    if version not in (None, 0, 1, 2):
        raise source.error(f"is DAT version {version}, and evsr reads up to 2; export it with Metavision")
    bits = (9, 8, 1) if version in (0, 1) else (_SIDE_BITS, _SIDE_BITS, 4)
    offset_us = header.number("t0 +") or 0
    # In our files a long silence across a wrap is real, unless the header says that there is none.
    trusting = header.find(r"(evsr) \{") is not None and header.number(_SILENT_WRAPS) != 0
    return Recording(
        "Prophesee DAT",
        lambda _: _decode(header, bits, _clock(trusting=trusting), offset_us, options.chunk_size),
        header.size("Width +", "Height +") or header.size("geometry +", "geometry +[0-9]+x"),
        header.total(8),
        steps=header.steps(),
        layout=None if version in (0, 1) else FileLayout("dat"),
    )


def _decode(
    header: Header, bits: tuple[int, int, int], clock: Clock, offset_us: int, count: int
) -> Iterator[Events]:
    file = header.reopen()
    x_bits, y_bits, p_bits = bits
    file.read(len(_EVENT_CD))
    for block in records(header.source, file, 8, count):
        ticks, addresses = np.frombuffer(block, "<u4").reshape(-1, 2).T.copy()
        x = addresses.astype(np.uint16) & (1 << x_bits) - 1
        y = (addresses >> x_bits).astype(np.uint16) & (1 << y_bits) - 1
        p = (addresses >> x_bits + y_bits).astype(np.uint8) & (1 << p_bits) - 1
        events = Events(clock.unwrap(ticks, offset_us), x, y, (p == 1).view(np.uint8))
        if (odd := (p > 1) & (p != _MINUS_ONE)).any():
            at = int(odd.argmax())
            yield events[:at]
            raise header.source.error(f"the event at t = {events.t[at]} us has polarity {p[at]}", DamageError)
        yield events


def write(stream: Stream, target: Target, options: WriteOptions) -> None:
    refuse_size(stream, target, "DAT", 1 << _SIDE_BITS, 1 << _SIDE_BITS)
    offset_us, blocks = fit_to_clock(stream, 32)
    lines = [
        "Data file containing CD events",
        "Version 2",
        f"Width {stream.width}",
        f"Height {stream.height}",
        f"t0 {offset_us}",
        f"evsr {provenance(stream)}",
        f"{_SILENT_WRAPS}0",
    ]
    header = "".join(f"% {line}\n" for line in lines).encode()
    target.file.write(header + _EVENT_CD)
    clock = _clock(trusting=target.path is not None)  # On a pipe the header cannot be amended.
    for block in refuse_misread_gaps(blocks, clock, offset_us, target, "DAT"):
        addresses = np.left_shift(block.p, _SIDE_BITS, dtype=np.uint32)
        addresses |= block.y
        addresses <<= _SIDE_BITS
        addresses |= block.x
        pairs = np.empty((len(block), 2), "<u4")
        pairs[:, 0], pairs[:, 1] = block.t, addresses
        target.file.write(pairs.data)
    if clock.trusted:
        target.file.seek(len(header) - len("0\n"))
        target.file.write(b"1")
