"""Prophesee DAT: `%` lines, two bytes for the type and size of an event, then pairs of time and address."""

from collections.abc import Iterator
from functools import partial
from operator import call

import numpy as np

from evsr.errors import DamageError
from evsr.events import Events, Stream
from evsr.formats.base import ReadOptions, Recording, Source, Target, WriteOptions, provenance, records
from evsr.formats.ordering import LATE_US
from evsr.formats.shared.binary.clock import MINUTE_US, Clock
from evsr.formats.shared.binary.headers import Header, read_header
from evsr.formats.shared.binary.limits import fit_to_clock, refuse_misread_gaps, refuse_size
from evsr.formats.shared.room import Room
from evsr.layouts import FileLayout
from evsr.runtime.native import native

_EVENT_2D, _EVENT_CD, _TRIGGERS = b"\x00\x08", b"\x0c\x08", b"\x0e\x08"
_SIDE_BITS = 14
_SIDE_MASK = (1 << _SIDE_BITS) - 1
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
    is_old = version in (0, 1)
    offset_us = header.number("t0 +") or 0
    # In our files a long silence across a wrap is real, unless the header says that there is none.
    trusting = header.find(r"(evsr) \{") is not None and header.number(_SILENT_WRAPS) != 0
    return Recording(
        "Prophesee DAT",
        lambda _: _decode(header, is_old, _clock(trusting=trusting), offset_us, options.chunk_size),
        header.size("Width +", "Height +") or header.size("geometry +", "geometry +[0-9]+x"),
        header.total(8),
        steps=header.steps(),
        layout=None if is_old else FileLayout("dat"),
    )


def _decode(header: Header, is_old: bool, clock: Clock, offset_us: int, count: int) -> Iterator[Events]:
    file = header.reopen()
    file.read(len(_EVENT_CD))
    room = Room.for_pass()
    blocks = records(header.source, file, 8, room.block_size(count))
    tasks = (
        partial(_decode_block, block, is_old, offset_us + clock.offset, room.take(len(block) // 8))
        for block in blocks
    )
    for chunk, ticks, added_us, steps in room.map(call, tasks):
        t, _, _, p = chunk.columns
        # Threads run ahead of the clock, so a block may have been given the offset from before a wrap.
        is_plain = steps >= 0 and added_us == offset_us + clock.offset
        if is_plain and clock.passes(int(ticks[0]), int(ticks[-1]), steps):
            chunk.is_ordered = True
        else:
            t[:] = clock.unwrap(ticks, offset_us)
        if p.max() > 1:
            odd = np.flatnonzero((p > 1) & (p != _MINUS_ONE))
            p[p == _MINUS_ONE] = 0
            if len(odd):
                at = int(odd[0])
                yield chunk[:at]
                raise header.source.error(f"the event at t = {t[at]} us has polarity {p[at]}", DamageError)
        yield chunk


def _decode_block(
    block: bytes, is_old: bool, added_us: int, chunk: Events
) -> tuple[Events, np.ndarray, int, int]:
    pairs = np.frombuffer(block, "<u4")
    return chunk, pairs[::2], added_us, _split(_widened(pairs) if is_old else pairs, added_us, *chunk.columns)


def _widened(pairs: np.ndarray) -> np.ndarray:
    """Before version 2, x has 9 bits, y has 8 and the polarity 1."""
    pairs, old = pairs.copy(), pairs[1::2]
    pairs[1::2] = old & 0x1FF | (old >> 9 & 0xFF) << _SIDE_BITS | (old >> 17 & 1) << 2 * _SIDE_BITS
    return pairs


@native(30_000)
def _split(
    pairs: np.ndarray, offset_us: int, t: np.ndarray, x: np.ndarray, y: np.ndarray, p: np.ndarray
) -> int:
    """Returns the bitwise OR of the clock's steps: negative if it falls, and else at least the widest."""
    for i in range(len(t)):
        t[i], address = pairs[2 * i] + offset_us, pairs[2 * i + 1]
        x[i], y[i], p[i] = address & _SIDE_MASK, address >> _SIDE_BITS & _SIDE_MASK, address >> 2 * _SIDE_BITS
    steps = 0
    for i in range(len(t) - 1):
        steps |= t[i + 1] - t[i]
    return steps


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
