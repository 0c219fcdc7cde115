"""Prophesee's ECF filter, which Metavision compresses /CD/events with.

A chunk is a uint32, the count times 4 plus a mode; then runs of times; then, by mode, (0) runs of y, masks
of x and runs of p, (1) runs of y and 12 bits of x and p each, or (2, 3) 24 bits of y, x and p each.
The loops return where their section ends, or -1 if the chunk ends first or a run passes the count.
"""

import numpy as np

from evsr.formats.shared.arrays import UnreadableError
from evsr.runtime.jit import loop

FILTER = 36559

_MOST_EVENTS = 0xFFFF
_HEADER_BYTES = 12
_INTERPRETED_EVENTS = 100_000


def decode(chunk: bytes) -> dict[str, np.ndarray]:
    count, mode = divmod(int.from_bytes(chunk[:4], "little"), 4)
    if count > _MOST_EVENTS or len(chunk) < _HEADER_BYTES:
        raise UnreadableError("a chunk is corrupt")
    data = np.frombuffer(chunk, np.uint8)
    t = np.empty(count, np.int64)
    at = _checked(_times(t, data, _HEADER_BYTES))
    t += data[4:_HEADER_BYTES].view("<i8")
    if mode >= 2:
        packed = _unpacked(data, at, count, np.dtype("<u4"))
        x, y, p = (
            (packed >> 1).astype(np.uint16) & 0x7FF,
            (packed >> 12).astype(np.uint16) & 0x7FF,
            packed & 1,
        )
        return {"t": t, "x": x, "y": y, "p": p.astype(np.uint8)}
    y = np.empty(count, np.uint16)
    at = _checked(_rows(y, data, at))
    if mode == 1:
        packed = _unpacked(data, at, count, np.dtype("<u2"))
        return {"t": t, "x": packed >> 1, "y": y, "p": (packed & 1).astype(np.uint8)}
    x, p = np.empty(count, np.uint16), np.empty(count, np.uint8)
    _checked(_polarities(p, data, _checked(_columns(x, data, at))))
    return {"t": t, "x": x, "y": y, "p": p}


def _checked(end: int) -> int:
    if end < 0:
        raise UnreadableError("a chunk is corrupt")
    return end


def _unpacked(data: np.ndarray, at: int, count: int, word: np.dtype) -> np.ndarray:
    """Four values in every three words. Those that straddle two have their low bits in the first."""
    groups, quarter = -(-count // 4), 2 * word.itemsize
    size = 3 * groups * word.itemsize
    _checked(len(data) - at - size)
    first, second, third = data[at : at + size].view(word).reshape(-1, 3).T.copy()
    values = np.empty((groups, 4), word)
    values[:, 0] = first >> quarter
    values[:, 1] = first & (1 << quarter) - 1 | second >> 2 * quarter << quarter
    values[:, 2] = second & (1 << 2 * quarter) - 1 | third >> 3 * quarter << 2 * quarter
    values[:, 3] = third & (1 << 3 * quarter) - 1
    return values.reshape(-1)[:count]


@loop(_INTERPRETED_EVENTS)
def _times(t: np.ndarray, data: np.ndarray, at: int) -> int:
    """A byte is four bits each of step and count. A step of 15 marks a digit of a long one, lowest first."""
    done = now = place = 0
    while done < len(t):
        if at >= len(data):
            return -1
        step, length = data[at] // 16, data[at] % 16
        at += 1
        if step == 15:
            if place > 48:
                return -1
            now += length << place
            place += 4
            continue
        now, place = now + step, 0
        if length == 15:
            if at + 2 > len(data):
                return -1
            length = data[at] + 256 * data[at + 1]
            at += 2
        if done + length > len(t) or now >> 56:
            return -1
        for index in range(done, done + length):
            t[index] = now
        done += length
    return at


@loop(_INTERPRETED_EVENTS)
def _rows(y: np.ndarray, data: np.ndarray, at: int) -> int:
    """A word is y and five bits of count. A count of 31 means that the next word has it."""
    done = 0
    while done < len(y):
        if at + 2 > len(data):
            return -1
        row, length = divmod(data[at] + 256 * data[at + 1], 32)
        at += 2
        if length == 31:
            if at + 2 > len(data):
                return -1
            length = data[at] + 256 * data[at + 1]
            at += 2
        if done + length > len(y):
            return -1
        for index in range(done, done + length):
            y[index] = row
        done += length
    return at


@loop(_INTERPRETED_EVENTS)
def _columns(x: np.ndarray, data: np.ndarray, at: int) -> int:
    """A word is x and a mask of the five columns after it. The last may name too many events."""
    done = 0
    while done < len(x):
        if at + 2 > len(data):
            return -1
        column, mask = divmod(data[at] + 256 * data[at + 1], 32)
        at += 2
        x[done] = column
        done += 1
        while mask and done < len(x):
            column += 1
            x[done] = column
            done, mask = done + (mask >> 4), mask << 1 & 31
    return at


@loop(_INTERPRETED_EVENTS)
def _polarities(p: np.ndarray, data: np.ndarray, at: int) -> int:
    """A byte is p and seven bits of count. A count of 127 means that the next two bytes have it."""
    done = 0
    while done < len(p):
        if at >= len(data):
            return -1
        on, length = data[at] // 128, data[at] % 128
        at += 1
        if length == 127:
            if at + 2 > len(data):
                return -1
            length = data[at] + 256 * data[at + 1]
            at += 2
        if done + length > len(p):
            return -1
        for index in range(done, done + length):
            p[index] = on
        done += length
    return at
