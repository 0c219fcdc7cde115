"""Plain rows of decimal numbers to integers, digit by digit, so that no time passes through a float."""

from collections.abc import Sequence

import numpy as np

from evsr.runtime.native import native

INVALID = -(1 << 63)
"""Stands for a number that is too large, or has a fraction where none may be."""

SKIPPED = 4
"""In place of 0 to 3, for a column that is not t, x, y or p."""

_SHORTEST_ROW = len("0 0 0 0\n")
_TAB, _LF, _CR, _SPACE, _QUOTE, _PLUS, _COMMA, _MINUS, _POINT, _ZERO, _NINE, _E = b'\t\n\r "+,-.09e'
_T, _F = b"tf"
_TRUE, _FALSE = (int.from_bytes(word, "little") for word in (b"true", b"false"))
_ROOM_FOR_A_DIGIT = 9 * 10**17


def parse(
    text: bytearray, roles: np.ndarray, separator: str, power: int, whole: Sequence[bool]
) -> tuple[list[np.ndarray], int] | None:
    """Return t times 10^`power`, x, y and p, and the number of lines; or None unless every line is plain.

    `text` ends with a line end, and `roles` gives each column's place in the result. Numbers are rounded
    to the nearest integer, ties to even, unless their role must be `whole`.
    """
    room = len(text) // _SHORTEST_ROW + 1
    columns = [np.empty(room, np.int64), np.empty(3 * room + 1, np.int64)]
    bits = sum(must << role for role, must in enumerate(whole))
    rows = _parse(np.frombuffer(text, np.uint8), roles, ord(separator), power, bits, *columns)
    if rows < 0:
        return None
    t, rest = columns
    return [t[:rows], *(rest[role * room :][:rows] for role in range(3))], int(rest[-1])


def load_parser() -> None:
    """By a text too long to be interpreted."""
    parse(bytearray(b"0 0 0 0\n" * (1 << 17)), np.arange(4), " ", 0, ())


@native(600_000)
def _parse(
    text: np.ndarray,
    roles: np.ndarray,
    separator: int,
    power: int,
    whole: int,
    times: np.ndarray,
    rest: np.ndarray,
) -> int:
    """One function, because `native` allows no calls. Every scan stops at a line end, so none overruns.

    `whole` has a bit for each role. Returns the number of rows; that of lines goes at the end of `rest`.
    """
    at = rows = lines = 0
    room, width = len(times), len(roles)
    blank = _SPACE if separator == _TAB else _TAB
    comma = _POINT if separator == _COMMA else _COMMA
    while at < len(text):
        byte = text[at]
        field = found = 0
        while True:
            while byte in (_SPACE, blank):
                at += 1
                byte = text[at]
            if byte in (_LF, _CR):
                break
            role = roles[field] if field < width else -1
            if role == SKIPPED:
                while byte != separator and byte != _LF and byte != _CR:
                    if byte == _QUOTE or (byte == _TAB and separator == _SPACE):
                        return -1
                    at += 1
                    byte = text[at]
            elif role == 3 and byte | 32 in (_T, _F):
                word = _TRUE if byte | 32 == _T else _FALSE
                rest[2 * room + rows] = word == _TRUE
                while word and byte | 32 == word & 0xFF:
                    at, word = at + 1, word >> 8
                    byte = text[at]
                if word:
                    return -1
                found += 1
            elif role >= 0:
                quoted = byte == _QUOTE
                if quoted:
                    at += 1
                    byte = text[at]
                negative = byte == _MINUS
                if negative or byte == _PLUS:
                    at += 1
                    byte = text[at]
                # The number is `value` times ten to the `shift`; `dropped` marks digits that did not fit.
                value, shift, dropped, first = 0, power if role == 0 else 0, False, at
                while _ZERO <= byte <= _NINE:
                    if value < _ROOM_FOR_A_DIGIT:
                        value = value * 10 + (byte - _ZERO)
                    else:
                        shift, dropped = shift + 1, dropped or byte != _ZERO
                    at += 1
                    byte = text[at]
                if byte in (_POINT, comma):
                    at, first = at + 1, first + 1
                    byte = text[at]
                    while _ZERO <= byte <= _NINE:
                        if value < _ROOM_FOR_A_DIGIT:
                            value, shift = value * 10 + (byte - _ZERO), shift - 1
                        else:
                            dropped = dropped or byte != _ZERO
                        at += 1
                        byte = text[at]
                if at == first:
                    return -1
                if byte | 32 == _E:
                    downwards = text[at + 1] == _MINUS
                    at += 2 if downwards or text[at + 1] == _PLUS else 1
                    byte = text[at]
                    exponent, first = 0, at
                    while _ZERO <= byte <= _NINE:
                        exponent = min(exponent * 10 + (byte - _ZERO), 1 << 30)
                        at += 1
                        byte = text[at]
                    if at == first:
                        return -1
                    shift += -exponent if downwards else exponent
                if quoted:
                    if byte != _QUOTE:
                        return -1
                    at += 1
                    byte = text[at]
                while shift > 0 and 0 < value < _ROOM_FOR_A_DIGIT:
                    value, shift = value * 10, shift - 1
                if shift < 0 or dropped:
                    last = 0
                    while shift < 0 and (value or last):
                        dropped = dropped or last != 0
                        value, last, shift = value // 10, value % 10, shift + 1
                    if (dropped or last != 0) and whole >> role & 1 == 1:
                        value = INVALID
                    elif last > 5 or (last == 5 and (dropped or value & 1 == 1)):
                        value += 1
                if value != 0 and (shift > 0 or value == INVALID):
                    value = INVALID
                elif negative:
                    value = -value
                if role == 0:
                    times[rows] = value
                else:
                    rest[(role - 1) * room + rows] = value
                found += 1
            field += 1
            if byte == separator:
                at += 1
                byte = text[at]
                continue
            first = at
            while byte in (_SPACE, blank):
                at += 1
                byte = text[at]
            if byte == separator:
                at += 1
                byte = text[at]
            elif byte != _LF and byte != _CR and not (separator == _SPACE and at > first):
                return -1
        if field and found != 4:
            return -1
        rows += found >> 2
        lines += 1
        at += 2 if byte == _CR and at + 1 < len(text) and text[at + 1] == _LF else 1
    rest[3 * room] = lines
    return rows
