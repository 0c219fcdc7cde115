"""Each pixel's event rate through time, estimated from the events around it along the motion.

Time is counted in input events here, so the estimate follows flicker and bursts and skips silence. Every
event has a *reach*: the time it takes to travel a few pixels. The sensor is cut into tiles, and each tile's
time into slices of a fraction of a reach. For one slice, the nearby events are carried along their motion
to that instant and painted; a small network turns the paint around each pixel into events per reach.
Only *strips*, runs of `WIDTH` pixels in a row, with a rate worth keeping are stored.
"""

from typing import NamedTuple

import numpy as np

from evsr.events import Events
from evsr.jit import kernel
from evsr.temporal.lanes import WIDTH, above, load, positive, spread, sqrt, store
from evsr.temporal.paint import *
import os

_E = lambda k, d: float(os.environ.get(k, d))

FEATURES = 14
HIDDEN = 8
LEVELS_PER_ROOT = 32
"""A rate is stored as one byte: its square root times this."""

_GATE = _E("GATE", 0.6)
_FLOOR = _E("FLOOR", 0.1)
_SLICES_PER_REACH = _E("SL", 4)
_MOST_CARRIED_PX = 16

_LANE_NUMBERS = np.arange(WIDTH, dtype=np.float32)


class Forecast(NamedTuple):
    """Slices, by tile and then by time, and their strips."""

    slices: np.ndarray
    """Rows of: the tile's left and top, start, length, length in reaches, and the end of its strips."""
    places: np.ndarray
    """Of each strip, its index among the tile's: by polarity, row and column."""
    levels: np.ndarray
    """`WIDTH` bytes for each strip."""
    main: np.ndarray
    """Of each event."""


def forecast(
    events: Events,
    sources: np.ndarray,
    span: slice,
    size: tuple[int, int],
    threshold: int,
    weights: np.ndarray,
    tap: np.ndarray | None = None,
) -> Forecast:
    """Estimate the rates during `events[span]`; the other events are context.

    `sources` has a float32 row per event: vx and vy in px/µs, its reach in events, or 0 to leave it out,
    and its reach in µs. `tap`, for training, receives the features of as many strips as it has room for.
    """
    columns = -(-size[0] // TILE)
    margin = int(LONG_REACHES * sources[:, 2].max())
    first, last = max(span.start - margin, 0), min(span.stop + margin, len(events))
    edges, members = _by_tile(events.x, events.y, sources, first, last, columns, -(-size[1] // TILE))
    tap = np.empty(0, np.float32) if tap is None else tap
    job = (span.start, span.stop, *size, threshold)
    return Forecast(*_scan(events.columns, sources, edges, members, job, weights, tap, blank()))


@kernel(fastmath=True)
def _by_tile(
    x: np.ndarray, y: np.ndarray, sources: np.ndarray, first: int, last: int, columns: int, rows: int
) -> tuple[np.ndarray, np.ndarray]:
    """For each tile, the events that can paint on it or its border, in time order."""
    edges, members = np.zeros(columns * rows + 2, np.int64), np.empty(0, np.int32)
    for filling in (False, True):
        for i in range(first, last):
            if sources[i, 2] == 0:
                continue
            across = BORDER + int(min(abs(sources[i, 0]) * sources[i, 3] * LONG_REACHES, _MOST_CARRIED_PX))
            down = BORDER + int(min(abs(sources[i, 1]) * sources[i, 3] * LONG_REACHES, _MOST_CARRIED_PX))
            left, right = max(x[i] - across, 0) // TILE, min((x[i] + across) // TILE + 1, columns)
            for row in range(max(y[i] - down, 0) // TILE, min((y[i] + down) // TILE + 1, rows)):
                for tile in range(row * columns + left, row * columns + right):
                    if filling:
                        members[edges[tile + 1]] = i
                    edges[tile + 2 - filling] += 1
        if not filling:
            for tile in range(2, len(edges)):
                edges[tile] += edges[tile - 1]
            members = np.empty(edges[-1], np.int32)
    return edges[:-1], members


@kernel
def _with_room(array: np.ndarray, needed: int) -> np.ndarray:
    grown = np.empty(2 * needed, array.dtype)
    for i in range(len(array)):
        grown[i] = array[i]
    return grown


@kernel
def _scan(events, sources, edges, members, job, weights, tap, paint):
    t, x, y, p = events
    start, stop, width, height, threshold = job
    columns = -(-width // TILE)
    mass, features = np.zeros(2 * ROWS, np.float32), np.zeros(FEATURES * WIDTH, np.float32)
    slices, places = np.empty(6 * 4096), np.empty(8 * (stop - start), np.uint8)
    levels, main = np.empty(len(places) * WIDTH, np.uint8), np.zeros(len(t), np.bool_)
    palette, scratch = np.empty((len(t) // WIDTH + 1) * FIELDS, np.float32), np.empty(8 * WIDTH, np.float32)
    slice_count = strips = np.int64(0)
    for tile in range(len(edges) - 1):
        own = members[edges[tile] : edges[tile + 1]]
        left, top = tile % columns * TILE, tile // columns * TILE
        now, oldest, current, newest = float(start), 0, 0, 0
        fill_palette(palette, events, sources, own, left, top)
        while now < stop:
            while oldest < len(own) and own[oldest] + LONG_REACHES * sources[own[oldest], 2] <= now:
                oldest += 1
            if oldest + threshold > len(own):
                break
            enough = own[oldest + threshold - 1]
            now = max(now, enough - LONG_REACHES * sources[enough, 2])
            if now >= stop:
                break
            while current < len(own) and own[current] < now:
                current += 1
            reach = float(sources[own[min(current, len(own) - 1)], 2])
            length = min(reach / _SLICES_PER_REACH, stop - now)
            middle = now + length / 2
            while newest < len(own) and own[newest] - LONG_REACHES * sources[own[newest], 2] < middle:
                newest += 1
            apply(
                paint, mass, scratch, palette, oldest, newest, middle, t[min(int(middle), len(t) - 1)] - t[0]
            )
            if strips + 4 * TILE > len(places):
                places, levels = (
                    _with_room(places, strips + 4 * TILE),
                    _with_room(levels, (strips + 4 * TILE) * WIDTH),
                )
            before = strips
            strips = _rate_strips(
                paint,
                mass,
                width - left,
                height - top,
                threshold,
                weights,
                features,
                tap,
                places,
                levels,
                strips,
            )
            while current < len(own) and own[current] < now + length:
                i = own[current]
                if 0 <= x[i] - left < TILE and 0 <= y[i] - top < TILE:
                    at = (p[i] * ROWS + y[i] - top + TOP) * ROW + x[i] - left + LEFT
                    main[i] = support(paint, at) > threshold - 1
                current += 1
            wipe(paint, mass)
            if strips > before:
                if 6 * slice_count == len(slices):
                    slices = _with_room(slices, len(slices))
                for field, value in enumerate(
                    (float(left), float(top), now, length, length / reach, float(strips))
                ):
                    slices[6 * slice_count + field] = value
                slice_count += 1
            now += length
    return slices[: 6 * slice_count].reshape(slice_count, 6), places[:strips], levels[: strips * WIDTH], main


@kernel(forceinline=True)
def _pair(paint, at, step):
    return load(paint, at - step) + load(paint, at + step)


@kernel(forceinline=True)
def _box(paint, at):
    straight = load(paint, at) + _pair(paint, at, 1) + _pair(paint, at, ROW)
    return straight + _pair(paint, at, ROW - 1) + _pair(paint, at, ROW + 1)


@kernel
def _rate_strips(paint, mass, width, height, threshold, weights, features, tap, places, levels, strips):
    zero = spread(0.0)
    limit = threshold - 1 + 1e-3
    for side in range(2):
        boxed = 0
        for y in range(min(TILE, height)):
            row = side * ROWS + y + TOP
            nearby = np.float32(0)
            for other in range(row - 3, row + 3):
                nearby += mass[np.uint32(other)]
            if nearby <= max(limit, _GATE):
                continue
            for at in range(max(boxed, row - 3) * ROW, (row + 4) * ROW, WIDTH):
                store(paint, NEAR_BOX + at, _box(paint, NEAR + at))
                store(paint, LONG_BOX + at, _box(paint, LONG + at))
            boxed = row + 4
            for x in range(0, min(TILE, width), WIDTH):
                at = row * ROW + LEFT + x
                corners = _pair(paint, LONG_BOX + at, ROW - 1) + _pair(paint, LONG_BOX + at, ROW + 1)
                gate = above(corners * spread(0.5), spread(limit))
                gate = gate * above(load(paint, LONG_BOX + at), spread(_GATE))
                if positive(gate) == 0:
                    continue
                _describe(paint, at, at + (1 - 2 * side) * SIDE, corners, features)
                rate = max(_network(features, weights) - spread(_FLOOR), zero) * gate
                level = min(sqrt(rate) * spread(LEVELS_PER_ROOT) + spread(0.5), spread(255.0))
                if positive(rate):
                    store(levels, strips * WIDTH, level * above(spread(width - x), load(_LANE_NUMBERS, 0)))
                    places[strips] = ((side * TILE + y) * TILE + x) // WIDTH
                    if (strips + 1) * len(features) <= len(tap):
                        for k in range(len(features)):
                            tap[strips * len(features) + k] = features[k]
                    strips += 1
    return strips


@kernel(forceinline=True)
def _line(paint, at, step):
    close = _pair(paint, LONG + at, step) + _pair(paint, LONG + at, 2 * step)
    return close + _pair(paint, LONG_BOX + at, 3 * step) * spread(0.2)


@kernel(forceinline=True)
def _describe(paint, at, opposite, corners, features):
    level, upright, falling, rising = (
        _line(paint, at, 1),
        _line(paint, at, ROW),
        _line(paint, at, ROW + 1),
        _line(paint, at, ROW - 1),
    )
    near, box, far = NEAR + at, NEAR_BOX + at, LONG_BOX + at
    values = (
        load(paint, near),
        _pair(paint, near, 1) + _pair(paint, near, ROW),
        load(paint, box),
        _pair(paint, box, ROW - 1) + _pair(paint, box, ROW + 1),
        load(paint, LONG + at),
        load(paint, far),
        corners,
        _pair(paint, far, 3)
        + _pair(paint, far, 3 * ROW)
        + _pair(paint, far, 3 * ROW + 3)
        + _pair(paint, far, 3 * ROW - 3),
        max(max(level, upright), max(falling, rising)),
        min(min(level, upright), min(falling, rising)),
        _box(paint, NEAR + opposite),
        load(paint, NOW + at),
        load(paint, STILL + at),
        load(paint, STILL + opposite),
    )
    for k in range(FEATURES):
        store(features, k * WIDTH, values[k])


@kernel(forceinline=True)
def _network(features, weights):
    rate = zero = spread(0.0)
    for unit in range(0, HIDDEN, 4):  # Four sums at once hide the latency of each.
        a, b = spread(weights[unit, FEATURES]), spread(weights[unit + 1, FEATURES])
        c, d = spread(weights[unit + 2, FEATURES]), spread(weights[unit + 3, FEATURES])
        for k in range(FEATURES):
            value = load(features, k * WIDTH)
            a, b = a + value * spread(weights[unit, k]), b + value * spread(weights[unit + 1, k])
            c, d = c + value * spread(weights[unit + 2, k]), d + value * spread(weights[unit + 3, k])
        for k, total in enumerate((a, b, c, d)):
            rate = rate + max(total, zero) * spread(weights[unit + k, FEATURES + 1])
    return rate
