"""The baseline that needs no model: a pixel's events are repeated, and visit its new pixels in turn."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from evsr.events import Events, Stream
from evsr.runtime.jit import kernel

_PIECE_OUTPUT = 1 << 18
_GOLDEN = (5**0.5 - 1) / 2


class _Sizes(NamedTuple):
    width: int
    height: int
    new_width: int
    new_height: int


def upscale(stream: Stream, size: tuple[int, int], gain: float, seed: int) -> Iterator[Events]:
    """Exactly `round(gain * events)` copies, at their originals' times. Options are already checked.

    The copies of one pixel and polarity go through its area in steps of one new pixel, so new pixels that
    it covers only in part get their share. `seed` says at which step they begin.
    """
    sizes = _Sizes(stream.width, stream.height, *size)
    turns = np.zeros((stream.height, stream.width, 2), np.uint32)
    step = max(1, int(_PIECE_OUTPUT / max(gain, 1)))
    read = 0
    for chunk in stream.chunks():
        if not len(chunk):
            yield chunk
        for at in range(0, len(chunk), step):
            piece = chunk[at : at + step]
            totals = np.rint(np.arange(read, read + len(piece) + 1) * gain).astype(np.int64)
            copies = Events.empty(int(totals[-1] - totals[0]))
            _copy(piece.columns, totals - totals[0], sizes, turns, seed % (1 << 32), copies.columns)
            read += len(piece)
            yield copies


@kernel
def _copy(
    events: tuple[np.ndarray, ...],
    firsts: np.ndarray,
    sizes: _Sizes,
    turns: np.ndarray,
    first_turn: int,
    copies: tuple[np.ndarray, ...],
) -> None:
    """Lengths are in units that make both pixels whole: an old one is `new_width` wide, a new one `width`."""
    t, x, y, p = events
    width, height, new_width, new_height = sizes
    for i in range(len(t)):
        turn = np.int64(turns[y[i], x[i], p[i]]) + first_turn
        turns[y[i], x[i], p[i]] += firsts[i + 1] - firsts[i]
        for at in range(firsts[i], firsts[i + 1]):
            row, across = divmod((turn + at - firsts[i]) * width + width // 2, new_width)
            down = (row * height + height // 2) % new_height
            if new_width % width:  # Rows of unequal length would fall into step with the columns.
                down = int((0.5 + (turn + at - firsts[i]) * _GOLDEN) % 1 * new_height)
            copies[0][at], copies[3][at] = t[i], p[i]
            copies[1][at] = (x[i] * new_width + across) // width
            copies[2][at] = (y[i] * new_height + down) // height
