"""Writing one event a line."""

from functools import partial

import numpy as np

from evsr.events import CHUNK_EVENTS, Events, Stream
from evsr.formats.base import Target, WriteOptions
from evsr.runtime.jit import loop
from evsr.runtime.threads import ordered_map
from evsr.windows import batches

# A sign, x, y, p, three separators and a line end, and for seconds "0." and nine decimals.
_BYTES_BESIDE_TIME = 1 + 5 + 5 + 1 + 4 + 11
_ALL_BITS = (1 << 63) - 1


def write(stream: Stream, target: Target, options: WriteOptions) -> None:
    separator = {"csv": ",", "tsv": "\t"}.get(options.format, " ")
    in_seconds = separator == " "
    names = separator.join(("t", f"x@{stream.width}", f"y@{stream.height}", "on\n"))
    header = {"txt": "", "e2vid": f"{stream.width} {stream.height}\n"}.get(options.format, names)
    written = 0
    # The header waits for the first events, so that an unreadable input puts nothing on a pipe.
    for text in ordered_map(partial(_text, ord(separator), in_seconds), batches(stream, CHUNK_EVENTS)):
        if not written:
            target.file.write(header.encode())
        target.file.write(text)
        written += len(text)
    if not written:
        # A file of no bytes is what a failed export leaves, and is refused as input.
        target.file.write((header or "# t x y p\n").encode())


def _text(separator: int, in_seconds: bool, events: Events) -> memoryview:
    digits = len(str(max(abs(int(events.t[0])), abs(int(events.t[-1])))))
    text = np.empty(len(events) * (digits + _BYTES_BESIDE_TIME), np.uint8)
    return text[_format(*events.columns, separator, in_seconds, text) :].data


@loop(25_000)
def _format(
    t: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    p: np.ndarray,
    separator: int,
    in_seconds: bool,
    text: np.ndarray,
) -> int:
    """Fill `text` backwards, so that no number's length is needed in advance; return where it starts.

    The masks change no value. They tell the compiler that it divides nothing negative.
    """
    at = len(text)
    for back in range(len(t)):
        row = len(t) - 1 - back
        at -= 3
        text[at] = separator
        text[at + 1] = 48 + p[row]
        text[at + 2] = 10
        for field in range(2):
            value = (x[row] if field else y[row]) & 0xFFFF
            # Writing five digits and keeping some avoids a branch that real coordinates make a coin toss.
            text[at - 1] = 48 + value % 10
            text[at - 2] = 48 + value // 10 % 10
            text[at - 3] = 48 + value // 100 % 10
            text[at - 4] = 48 + value // 1000 % 10
            text[at - 5] = 48 + value // 10_000
            at -= 2 + (value >= 10) + (value >= 100) + (value >= 1000) + (value >= 10_000)
            text[at] = separator
        value = abs(t[row]) & _ALL_BITS
        if in_seconds:
            for place in range(9):
                at -= 1
                text[at] = 48 if place < 3 else 48 + value % 10
                value = value if place < 3 else value // 10
            at -= 1
            text[at] = 46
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
