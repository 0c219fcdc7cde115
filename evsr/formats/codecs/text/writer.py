"""Writing one event a line."""

from functools import partial

import numpy as np

from evsr.events import CHUNK_EVENTS, Events, Stream
from evsr.formats.base import Target, WriteOptions
from evsr.formats.shared.columns import POWERS
from evsr.layouts import Columns, TextStyle
from evsr.runtime.native import native
from evsr.runtime.threads import ordered_map
from evsr.windows import batches

_SEPARATORS = {"csv": ",", "tsv": "\t"}
# Two signs, x, y, p, three separators and a line end, and "0." with six decimals.
_BYTES_BESIDE_TIME = 2 + 5 + 5 + 1 + 4 + 8
_ALL_BITS = (1 << 63) - 1


def write(stream: Stream, target: Target, options: WriteOptions) -> None:
    format = options.layout.format
    columns = options.layout.columns or Columns(time_unit="us" if format in _SEPARATORS else "s")
    style = options.layout.text or _style(format, columns)
    header = style.header.format(width=stream.width, height=stream.height)
    written, live = 0, target.path is None and stream.lag is not None
    # The header waits for the first events, so that an unreadable input puts nothing on a pipe.
    for text in ordered_map(
        partial(_text, columns, style), stream if live else batches(stream, CHUNK_EVENTS), live=live
    ):
        if not written:
            target.file.write(header.encode())
        target.file.write(text)
        written += len(text)
        if live:
            target.file.flush()
    if not written:
        # A file of no bytes is what a failed export leaves, and is refused as input.
        target.file.write((header or f"# {' '.join(columns.order)}\n").encode())


def load_formatter() -> None:
    """By a batch too long to be interpreted."""
    _text(Columns(time_unit="us"), TextStyle(""), Events(*np.zeros((4, CHUNK_EVENTS), np.uint8)))


def _style(format: str, columns: Columns) -> TextStyle:
    unit = columns.time_unit
    decimals = 9 if unit == "s" else 0
    if separator := _SEPARATORS.get(format):
        names = {"t": "t" if unit == "us" else f"t_{unit}", "x": "x@{width}", "y": "y@{height}", "p": "on"}
        return TextStyle(
            separator.join(names[role] for role in columns.order) + "\n", separator, ".", decimals
        )
    return TextStyle("{width} {height}\n" if format == "e2vid" else "", decimals=decimals)


def _text(columns: Columns, style: TextStyle, events: Events) -> memoryview:
    digits = len(str(max(abs(int(events.t[0])), abs(int(events.t[-1])))))
    text = np.empty(len(events) * (digits + style.decimals + _BYTES_BESIDE_TIME), np.uint8)
    roles = ["txyp".index(role) for role in reversed(columns.order)]
    marks = ord(style.separator), ord(style.point), POWERS[columns.time_unit], style.decimals, columns.off
    return text[_format(*events.columns, np.array([*roles, *marks]), text) :].data


@native(25_000)
def _format(
    t: np.ndarray, x: np.ndarray, y: np.ndarray, p: np.ndarray, style: np.ndarray, text: np.ndarray
) -> int:
    """Fill `text` backwards, so that no number's length is needed in advance; return where it starts.

    `style` holds the columns' roles from the last to the first, then the five values unpacked below.
    The masks change no value. They tell the compiler that it divides nothing negative.
    """
    separator, point, power, decimals, off = style[4], style[5], style[6], style[7], style[8]
    at = len(text)
    for back in range(len(t)):
        row = len(t) - 1 - back
        after = 10
        for column in range(4):
            role = style[column]
            at -= 1
            text[at] = after
            after = separator
            if role == 3:
                at -= 1
                text[at] = 49 if off else 48 + p[row]
                if off and not p[row]:
                    at -= 1
                    text[at] = 45
            elif role:
                value = (x[row] if role == 1 else y[row]) & 0xFFFF
                # Writing five digits and keeping some avoids a branch that real coordinates make a coin toss.
                text[at - 1] = 48 + value % 10
                text[at - 2] = 48 + value // 10 % 10
                text[at - 3] = 48 + value // 100 % 10
                text[at - 4] = 48 + value // 1000 % 10
                text[at - 5] = 48 + value // 10_000
                at -= 1 + (value >= 10) + (value >= 100) + (value >= 1000) + (value >= 10_000)
            else:
                value, end = abs(t[row]) & _ALL_BITS, at
                for _ in range(decimals - max(power, 0)):
                    at -= 1
                    text[at] = 48
                for place in range(power):
                    if value % 10 or at < end or power - place <= decimals:
                        at -= 1
                        text[at] = 48 + value % 10
                    value = (value // 10) & _ALL_BITS
                if at < end:
                    at -= 1
                    text[at] = point
                for _ in range(-power if value else 0):
                    at -= 1
                    text[at] = 48
                while True:
                    at -= 1
                    text[at] = 48 + value % 10
                    value = (value // 10) & _ALL_BITS
                    if value == 0:
                        break
                if t[row] < 0:
                    at -= 1
                    text[at] = 45
    return at
