"""Fitting a stream to a format with few bits, or refusing it."""

from collections.abc import Iterator
from itertools import chain

import numpy as np

from evsr.events import CHUNK_EVENTS, Events, Stream
from evsr.formats.base import Target
from evsr.formats.shared.binary.clock import Clock
from evsr.windows import batches

USE_ANOTHER = "write .aedat4 or .h5 instead"


def fit_to_clock(stream: Stream, bits: int) -> tuple[int, Iterator[Events]]:
    """The offset for a header, and the events counted from it, in batches that do not depend on chunks.

    The offset is 0 if a clock of `bits` bits holds the first timestamp, and otherwise that timestamp.
    """
    blocks = batches(stream, CHUNK_EVENTS)
    first = next(blocks, None)
    if first is None:
        return 0, blocks
    blocks, start_us = chain([first], blocks), int(first.t[0])
    if 0 <= start_us < 1 << bits:
        return 0, blocks
    return start_us, (Events(block.t - start_us, block.x, block.y, block.p) for block in blocks)


def refuse_misread_gaps(
    blocks: Iterator[Events], reader: Clock, offset_us: int, target: Target, name: str
) -> Iterator[Events]:
    """Pass on what a 32-bit clock of microseconds holds, as `reader` would follow it."""
    previous_us = 0
    for block in blocks:
        read_back = reader.unwrap(block.t.astype(np.uint32))
        if read_back[-1] != block.t[-1]:  # A gap can only come back shorter, so errors never cancel.
            at = int(np.argmax(read_back != block.t))
            start_us = int(block.t[at - 1]) if at else previous_us
            raise target.error(
                f"the 32-bit clock of {name} cannot span the silence of "
                f"{(int(block.t[at]) - start_us) / 1e6:,.0f} s after t = {start_us + offset_us} us; "
                f"{USE_ANOTHER}"
            )
        previous_us = int(block.t[-1])
        yield block


def refuse_size(stream: Stream, target: Target, name: str, width: int, height: int) -> None:
    if stream.width > width or stream.height > height:
        raise target.error(
            f"{name} holds up to {width}x{height} pixels, not {stream.width}x{stream.height}; {USE_ANOTHER}"
        )
