"""Columns of any numeric type to events, exactly. A value that would change is a fault, not a cast."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evsr.events import MAX_TIME_US, Events
from evsr.formats.base import Source

POWERS = {"s": 6, "ms": 3, "us": 0, "ns": -3}
"""The power of ten that turns each unit into microseconds."""

WRAPPED = tuple((1 << bits) - 1 for bits in (8, 16, 32, 64))
"""What -1 becomes when stored unsigned."""

ROUNDING_ADVICE = "--round-coordinates moves undistorted events to the nearest pixel"

_MAX_COORDINATE = 0xFFFF


@dataclass(frozen=True)
class Layout:
    order: tuple[int, ...]
    """The positions of t, x, y and p."""
    unit: str
    whole: bool
    """The unit rests on times being whole numbers, so a fraction must not be rounded away."""
    off: tuple[int, ...]
    """The polarities that mean OFF, the likeliest first."""
    assumed_unit: str | None = None
    """The unit again, if nothing states it."""
    rounds: bool = False
    """Whether fractional coordinates go to the nearest pixel."""

    @property
    def spelled(self) -> str:
        """The roles in the file's order, such as `xytp`."""
        return "".join(role for _, role in sorted(zip(self.order, "txyp", strict=True)))

    @property
    def written_off(self) -> int:
        return -1 if self.off[0] else 0


@dataclass(frozen=True)
class Converted:
    events: Events
    """The sound rows."""
    bad_rows: np.ndarray
    role: int = 0
    """Which of t, x, y and p is at fault in the first bad row."""
    off: frozenset[int] = frozenset()
    """The values that meant OFF."""


def convert(layout: Layout, columns: Sequence[np.ndarray], offset_us: int = 0) -> Converted:
    """Convert columns that are in t, x, y, p order."""
    with np.errstate(invalid="ignore", over="ignore"):
        t, x, y, p = map(_plain, columns)
        if layout.rounds:
            x, y = (np.rint(values) if values.dtype.kind == "f" else values for values in (x, y))
        on, bad_p, off = _polarities(p, layout.off)
        results = _times(t, layout, offset_us), _coordinates(x), _coordinates(y), (on, bad_p)
        events = Events(*(values for values, _ in results))
    faults = {role: bad for role, (_, bad) in enumerate(results) if bad is not None and bad.any()}
    if not faults:
        return Converted(events, np.empty(0, np.intp), off=off)
    bad = np.logical_or.reduce(list(faults.values()))
    rows = np.flatnonzero(bad)
    return Converted(events[~bad], rows, next(role for role, mask in faults.items() if mask[rows[0]]), off)


def one_off(source: Source, before: frozenset[int], now: frozenset[int]) -> frozenset[int]:
    """The OFF values so far. A sample with none leaves open which it is, but a file has only one."""
    if {0, -1} <= before | now:
        raise source.error(
            "p has both 0 and -1, which cannot both be OFF; remove the rows with 0, or check --columns"
        )
    return before | now


def microseconds(t: np.ndarray, unit: str) -> np.ndarray:
    """Times as a reader takes them. Those out of range come out as nonsense."""
    with np.errstate(invalid="ignore", over="ignore"):
        return _times(_plain(t), Layout((), unit, False, ()), 0)[0]


def complaint(layout: Layout, role: int, value: str) -> str:
    """Why `value`, as the file spells it, cannot be the t, x, y or p of an event."""
    if role == 0:
        kind = "a whole number of microseconds" if layout.whole else f"a time in {layout.unit}"
        return f"t is {value}, not {kind} that a clock can reach; check --time-unit"
    if role == 3:
        if value.lstrip("-").rstrip("0").rstrip(".") in ("", "1") and len(layout.off) == 1:
            return f"p is {value}, but OFF is {layout.off[0]} in other rows, and 0 and -1 cannot both be OFF"
        return f"p is {value}, not 1 for ON or {layout.written_off} for OFF; check --columns"
    start = f"{'xy'[role - 1]} is {value}"
    if re.fullmatch(r"-?\d{0,5}[.,]\d*[1-9]\d*(e[-+]?\d+)?", value, re.IGNORECASE):
        if layout.rounds:
            return f"{start}, which is off the sensor"
        return f"{start}, not a whole number; {ROUNDING_ADVICE}"
    return f"{start}, not a whole number from 0 to {_MAX_COORDINATE:,}; check --columns"


def _plain(column: np.ndarray) -> np.ndarray:
    if column.dtype.kind == "f":
        return np.ascontiguousarray(column, np.float64)
    return column.view(np.uint8) if column.dtype.kind == "b" else np.ascontiguousarray(column)


def _outside(values: np.ndarray, low: float, high: float) -> np.ndarray | None:
    """Mark what is NaN or out of range, or return None, sooner, if nothing is."""
    if not len(values) or (low <= values.min().item() and values.max().item() <= high):
        return None
    return ~((values >= low) & (values <= high))


def _either(first: np.ndarray | None, second: np.ndarray) -> np.ndarray:
    return second if first is None else first | second


def _times(t: np.ndarray, layout: Layout, offset_us: int) -> tuple[np.ndarray, np.ndarray | None]:
    power = POWERS[layout.unit]
    scale = 10 ** max(power, 0)
    if power < 0:
        bad = _outside(t, -(1 << 63), (1 << 63) - 1024)  # The last float below 2⁶³.
    else:
        bad = _outside(t, -((MAX_TIME_US + offset_us) // scale), (MAX_TIME_US - offset_us) // scale)
    if t.dtype.kind == "f":
        # Only the fraction is scaled as a float, so epoch seconds keep every digit they have.
        whole = np.floor(t)
        t_us = whole.astype(np.int64) * scale + np.rint((t - whole) * scale).astype(np.int64)
        bad = _either(bad, whole != t) if layout.whole else bad
    else:
        t_us = t.astype(np.int64, copy=False)
        t_us = t_us * scale if power > 0 else t_us
    if power < 0:
        t_us, rest_ns = np.divmod(t_us, 1000)
        t_us += rest_ns + (t_us & 1) > 500  # Ties go to the even microsecond, as with `rint`.
    return (t_us + offset_us if offset_us else t_us), bad


def _coordinates(values: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    if np.can_cast(values.dtype, np.uint16):
        return values, None
    narrow = values.astype(np.uint16)
    return narrow, narrow != values


def _polarities(p: np.ndarray, off: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray, frozenset[int]]:
    """Which are ON, which are neither ON nor OFF, and the OFF values that occur."""
    on = p == 1
    bad, found = ~on, set()
    for value in off:
        if (is_off := p == value).any():
            found.add(value)
            bad &= ~is_off
            if not bad.any():
                break
    return on.view(np.uint8), bad, frozenset(found)
