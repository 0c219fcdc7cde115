"""Kernels as the virtual sensor meets them: in its own pixels, cut into tiles, and in order of time.

A tile is 4×4 pixels of one polarity, which is one SIMD vector. A *touch* is one kernel on one tile.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from evsr.events import Events
from evsr.field.features import MAX_SPAN_US
from evsr.field.kernels import ACROSS, ALONG, MASS, OPPOSITE, Kernels
from evsr.runtime.jit import kernel

TILE = 4

FOOTPRINT = np.dtype(
    [("t", "i8")]
    + [(name, "f4") for name in ("x", "y", "xi_x", "xi_y", "eta_x", "eta_y", "us_x", "us_y")]
    + [(name, "f4") for name in ("peak", "spread_us", "leak", "debt")]
    + [("p", "i4"), ("touches", "i4")]
)
"""A kernel's centre; how ξ, η and time change per pixel; its mass per pixel at the centre; its spread; the
charge's decay per µs; and the share of an input event that each of its touches stands for."""
TOUCH = np.dtype([("index", "i4"), ("left", "u2"), ("top", "u2")])
"""`index` is a delay in µs while a touch is stored with its footprint, and that footprint's once gathered."""

LEAST_GAIN = 2.0
"""At a lower gain only the strongest edges would fire, so the events of this one are thinned."""
# The rim of a kernel is left out where it gives a pixel less than this much of an event, and of the peak of
# the event's strongest kernel.
_FAINTEST, _FAINTEST_SHARE = np.float32(0.12), np.float32(0.2)
_MEMORY_SPREADS, _MEMORY_TEMPOS = np.float32(3), np.float32(1.4)  # Charge lasts for the sum of these.
_DISCHARGE_LEAD = np.float32(1.5)  # In spreads before the event, so that it forestalls a twin.
# An event's kernels are scaled into this range, so that no input that the network misjudges is lost.
_LEAST_MASS, _MOST_MASS = np.float32(0.6), np.float32(2)
_MOST_REACH = 16  # In input pixels.


class Target(NamedTuple):
    """The virtual sensor: its size, its pixels per input pixel, and its events per input event."""

    width: int
    height: int
    scale_x: float
    scale_y: float
    gain: float
    discharge: float = 0.0
    """The charge that an input event takes from its own pixel, on a sensor that keeps those events."""


class Footprints(NamedTuple):
    rows: np.ndarray
    """`FOOTPRINT`."""
    starts: np.ndarray
    """Where each one's touches begin."""
    earliest_us: np.ndarray
    latest_us: np.ndarray
    touches: np.ndarray


class Window(NamedTuple):
    """The touches between two times. The low half of each sorted key is an index into them."""

    rows: np.ndarray
    touches: np.ndarray
    keys: np.ndarray


def footprints_of(events: Events, kernels: Kernels, target: Target, span_us: tuple[int, int]) -> Footprints:
    """Nothing is touched outside `span_us`, whose ends are included."""
    most = kernels.shapes.shape[0] * (kernels.shapes.shape[1] + bool(target.discharge))
    room = int(most * (6 + 2 * target.scale_x * target.scale_y)) + 8192
    while True:
        starts, earliest_us, latest_us = np.empty((3, most), np.int64)
        found = Footprints(np.empty(most, FOOTPRINT), starts, earliest_us, latest_us, np.empty(room, TOUCH))
        count, touched = _place(events.columns, kernels, target, span_us, found)
        if count >= 0:
            return Footprints(*map(_filled, found, [count] * 4 + [touched], strict=True))
        room *= 2


def _filled(array: np.ndarray, count: int) -> np.ndarray:
    """A copy of the start, made as bytes, since numpy copies records field by field."""
    return array[:count].view(np.uint8).copy().view(array.dtype)


def window_of(parts: Sequence[Footprints], spans_us: Sequence[tuple[int, int]], origin_us: int) -> Window:
    """Each part's touches within its own half-open span."""
    chosen = [
        np.flatnonzero((part.latest_us >= start_us) & (part.earliest_us < stop_us))
        for part, (start_us, stop_us) in zip(parts, spans_us, strict=True)
    ]
    room = 1 + sum(int(part.rows["touches"][own].sum()) for part, own in zip(parts, chosen, strict=True))
    window = Window(
        np.empty(sum(map(len, chosen)), FOOTPRINT), np.empty(room, TOUCH), np.empty(room, np.int64)
    )
    first = count = 0
    for part, own, span_us in zip(parts, chosen, spans_us, strict=True):
        count = _gather(part, own, (origin_us, *span_us), window, first, count)
        first += len(own)
    window.keys[:count].sort()
    return window._replace(keys=window.keys[:count])


@kernel(fastmath=True)
def _place(
    events: tuple[np.ndarray, ...],
    kernels: Kernels,
    target: Target,
    span_us: tuple[int, int],
    found: Footprints,
) -> tuple[int, int]:
    """How many footprints and touches there are, or -1 if `found` has too little room."""
    (t, x, y, p), (shapes, axes, tempos_us) = events, kernels
    rows, starts, earliest_us, latest_us, touches = found
    scale_x, scale_y, gain = np.float32(target.scale_x), np.float32(target.scale_y), np.float32(target.gain)
    per_x, per_y, one, half = np.float32(1) / scale_x, np.float32(1) / scale_y, np.float32(1), np.float32(0.5)
    reach_x, reach_y = np.float32(_MOST_REACH * scale_x), np.float32(_MOST_REACH * scale_y)
    most = int((2 * reach_x / TILE + 2) * (2 * reach_y / TILE + 2))
    count = touched = 0
    peaks = np.empty(shapes.shape[1], np.float32)
    for i in range(len(t)):
        first, whole, tempo_us = count, np.float32(0), tempos_us[i]
        faintest = total = np.float32(0)
        for k in range(shapes.shape[1]):
            total += shapes[i, k, MASS]
        trust = min(max(total, _LEAST_MASS), _MOST_MASS) / total
        for k in range(shapes.shape[1]):
            # A kernel smaller than a pixel still gives it no more than its mass.
            area = max(shapes[i, k, ACROSS] * shapes[i, k, ALONG] * scale_x * scale_y, one)
            peaks[k] = np.float32(3 / np.pi) * trust * shapes[i, k, MASS] / area
            faintest = max(faintest, _FAINTEST_SHARE * peaks[k])
        faintest = min(faintest, _FAINTEST / gain)
        for k in range(shapes.shape[1]):
            if touched + most >= len(touches):
                return -1, -1
            own, frame = shapes[i, k], axes[i, k]
            mass, centre_u, centre_v, across, along = own[0], own[1], own[2], own[3], own[4]
            shear, delay, slope_u, slope_v, spread = own[5], own[6], own[7], own[8], own[9]
            peak = peaks[k]
            if peak <= faintest:
                continue
            ux, uy, vx, vy = (
                frame[0, 0] * per_x,
                frame[1, 0] * per_y,
                frame[0, 1] * per_x,
                frame[1, 1] * per_y,
            )
            row = rows[count]
            row.t, row.p, row.peak = t[i] + int(delay * tempo_us), p[i] ^ (k == OPPOSITE), peak
            row.x = (
                np.float32(x[i]) + half + frame[0, 0] * centre_u + frame[0, 1] * centre_v
            ) * scale_x - half
            row.y = (
                np.float32(y[i]) + half + frame[1, 0] * centre_u + frame[1, 1] * centre_v
            ) * scale_y - half
            row.xi_x, row.xi_y = (ux - shear * vx) / across, (uy - shear * vy) / across
            row.eta_x, row.eta_y = vx / along, vy / along
            row.us_x, row.us_y = (
                (slope_u * ux + slope_v * vx) * tempo_us,
                (slope_u * uy + slope_v * vy) * tempo_us,
            )
            row.spread_us = spread * tempo_us
            row.leak = one / (tempo_us * (_MEMORY_SPREADS * spread + _MEMORY_TEMPOS))
            rim = one - np.sqrt(faintest / peak)
            limits = np.float32(span_us[0] - row.t), np.float32(span_us[1] - row.t)
            last, low, high = _touch(row, rim, (reach_x, reach_y), limits, target, touches, touched)
            if last > touched:
                row.touches, row.debt = last - touched, mass / np.float32(last - touched)
                starts[count], earliest_us[count], latest_us[count] = touched, row.t + low, row.t + high
                count, touched, whole = count + 1, last, whole + shapes[i, k, MASS]
        for n in range(first, count):
            rows[n].debt /= whole
        if target.discharge and count > first:
            rows[count] = rows[first]
            _discharge(rows[count], (t[i], x[i], y[i], p[i]), span_us[0], target, touches[touched])
            starts[count], earliest_us[count], latest_us[count] = touched, rows[count].t, rows[count].t
            count, touched = count + 1, touched + 1
    return count, touched


@kernel(inline="always", fastmath=True)
def _discharge(
    row: np.void, event: tuple[int, int, int, int], start_us: int, target: Target, touch: np.void
) -> None:
    """Turn a copy of one of an event's footprints into a negative one on its pixel alone."""
    t, x, y, p = event
    row["t"], row["x"], row["y"], row["p"] = (
        max(t - int(_DISCHARGE_LEAD * row["spread_us"]), start_us),
        x,
        y,
        p,
    )
    row["xi_x"] = row["eta_y"] = row["touches"] = 1
    row["xi_y"] = row["eta_x"] = row["us_x"] = row["us_y"] = row["debt"] = 0
    row["peak"] = -target.discharge / target.gain
    touch["index"], touch["left"], touch["top"] = 0, x & -TILE, y & -TILE


@kernel(inline="always", fastmath=True)
def _touch(
    row: np.void,
    rim: float,
    reach: tuple[float, float],
    limits: tuple[float, float],
    target: Target,
    touches: np.ndarray,
    at: int,
) -> tuple[int, int, int]:
    """Append the tiles that reach ξ² + η² < `rim`. Returns the new end, and their least and most delay."""
    per_a = np.float32(1) / (row["xi_x"] ** 2 + row["eta_x"] ** 2)
    lean = -(row["xi_x"] * row["xi_y"] + row["eta_x"] * row["eta_y"]) * per_a
    taper = ((row["xi_x"] * row["eta_y"] - row["xi_y"] * row["eta_x"]) * per_a) ** 2
    tall, middle = min(np.sqrt(rim * per_a / taper), reach[1]), np.float32((TILE - 1) / 2)
    y0, y1 = max(int(np.ceil(row["y"] - tall)), 0), min(int(np.floor(row["y"] + tall)), target.height - 1)
    low, high = 1 << 30, -(1 << 30)
    for top in range(y0 & -TILE, y1 + 1, TILE):
        upper, lower = np.float32(max(top, y0)) - row["y"], np.float32(min(top + TILE - 1, y1)) - row["y"]
        nearest = min(max(np.float32(0), upper), lower)
        wide = np.sqrt(max(rim * per_a - taper * nearest * nearest, np.float32(0)))
        x0 = max(int(np.ceil(row["x"] + max(min(lean * upper, lean * lower) - wide, -reach[0]))), 0)
        x1 = min(
            int(np.floor(row["x"] + min(max(lean * upper, lean * lower) + wide, reach[0]))), target.width - 1
        )
        base_us = row["us_y"] * (np.float32(top) + middle - row["y"]) + row["us_x"] * (middle - row["x"])
        for left in range(x0 & -TILE, x1 + 1 if x0 <= x1 else 0, TILE):
            delay_us = base_us + row["us_x"] * np.float32(left)
            slack_us = middle * (abs(row["us_x"]) + abs(row["us_y"]))
            if limits[0] - slack_us <= delay_us <= limits[1] + slack_us:
                whole_us = int(min(max(delay_us, limits[0]), limits[1]))
                touch = touches[np.uint64(at)]
                touch.index, touch.left, touch.top = whole_us, left, top
                at, low, high = at + 1, min(low, whole_us), max(high, whole_us)
    return at, low, high


@kernel
def _gather(
    part: Footprints,
    chosen: np.ndarray,
    times_us: tuple[int, int, int],
    window: Window,
    first: int,
    count: int,
) -> int:
    origin_us, start_us, stop_us = times_us
    rows, starts, _, _, stored = part
    gathered, touches, keys = window
    for n, own in enumerate(chosen):
        gathered[first + n], centre_us = rows[own], rows[own].t
        for at in range(np.uint64(starts[own]), np.uint64(starts[own] + rows[own].touches)):
            now_us, touch = centre_us + stored[at].index, touches[np.uint64(count)]
            touch.index, touch.left, touch.top = first + n, stored[at].left, stored[at].top
            keys[np.uint64(count)] = (
                min(max(now_us - origin_us, -MAX_SPAN_US), 2 * MAX_SPAN_US - 1) << 32 | count
            )
            count += (start_us <= now_us) & (now_us < stop_us)
    return count
