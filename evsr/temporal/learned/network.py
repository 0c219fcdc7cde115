"""From paint to rates: fourteen sums around each pixel, through one hidden layer.

`weights` has a row for each hidden unit: its input weights, its bias and its output weight.
"""

import numpy as np

from evsr.runtime.jit import kernel
from evsr.temporal.learned.lanes import WIDTH, Lanes, above, load, positive, spread, sqrt, store
from evsr.temporal.learned.paint import (
    LEFT,
    LONG,
    LONG_BOX,
    NEAR,
    NEAR_BOX,
    NOW,
    ROW,
    ROWS,
    SIDE,
    STILL,
    TILE,
    TOP,
)

FEATURES = 14
HIDDEN = 8
STRIPS = 2 * TILE * TILE // WIDTH
"""In a tile. A strip is `WIDTH` pixels of one row and polarity."""
LEVELS_PER_ROOT = 32
"""A rate is stored as one byte: its square root times this."""

_FLOOR = 0.01  # Events per reach that are taken off every rate, so that the faintest strips are not stored.
_LANE_NUMBERS = np.arange(WIDTH, dtype=np.float32)


@kernel(no_cpython_wrapper=True)
def rate_strips(
    paint: np.ndarray,
    mass: np.ndarray,
    wanted: tuple[int, int, float, int],
    weights: np.ndarray,
    features: np.ndarray,
    places: np.ndarray,
    levels: np.ndarray,
    strips: int,
) -> int:
    """Append the place and levels of each strip with any rate to the `strips` so far; return the new count.

    `wanted` is the sensor's width and height from the tile's corner, the support that a pixel must exceed,
    and a polarity to leave out.
    `features` is a ring of as many strips' features as it has room for, which must be a power of two.
    """
    width, height, least, absent = wanted
    boxed = 0
    for side in range(2):
        for y in range(0 if side == absent else min(TILE, height)):
            row = side * ROWS + TOP + y
            nearby = np.float32(0)
            for other in range(row - 3, row + 3):
                nearby += mass[np.uint64(other)]
            if nearby <= least:
                continue
            for at in range(max(boxed, row - 3) * ROW, (row + 4) * ROW, WIDTH):
                store(paint, NEAR_BOX + at, _box(paint, NEAR + at))
                store(paint, LONG_BOX + at, _box(paint, LONG + at))
            boxed = row + 4
            for x in range(0, min(TILE, width), WIDTH):
                at, slot = row * ROW + LEFT + x, (strips & len(features) - 1) * FEATURES * WIDTH
                gate = above(_support(paint, at), spread(least))
                gate = gate * above(spread(width - x), load(_LANE_NUMBERS, 0))
                if positive(gate) == 0:
                    continue
                _describe(paint, at, at + (1 - 2 * side) * SIDE, features, slot)
                rate = max(_evaluate(features, slot, weights) - spread(_FLOOR), spread(0.0)) * gate
                level = min(sqrt(rate) * spread(LEVELS_PER_ROOT) + spread(0.5), spread(255.0))
                store(levels, strips * WIDTH, level)
                places[strips] = ((side * TILE + y) * TILE + x) // WIDTH
                strips += positive(rate) != 0
    return strips


@kernel(forceinline=True, no_cpython_wrapper=True)
def _pair(paint: np.ndarray, at: int, step: int) -> Lanes:
    return load(paint, at - step) + load(paint, at + step)


@kernel(forceinline=True, no_cpython_wrapper=True)
def _diagonals(paint: np.ndarray, at: int, distance: int) -> Lanes:
    return _pair(paint, at, distance * (ROW - 1)) + _pair(paint, at, distance * (ROW + 1))


@kernel(forceinline=True, no_cpython_wrapper=True)
def _cross(paint: np.ndarray, at: int, distance: int) -> Lanes:
    return _pair(paint, at, distance) + _pair(paint, at, distance * ROW)


@kernel(forceinline=True, no_cpython_wrapper=True)
def _box(paint: np.ndarray, at: int) -> Lanes:
    return load(paint, at) + _cross(paint, at, 1) + _diagonals(paint, at, 1)


@kernel(forceinline=True, no_cpython_wrapper=True)
def _support(paint: np.ndarray, at: int) -> Lanes:
    """The events on the trajectories within two pixels: the 5x5 sum, from overlapping 3x3 sums."""
    twice = _cross(paint, LONG + at, 1) + _cross(paint, LONG + at, 2) + load(paint, LONG + at) * spread(3.0)
    return _diagonals(paint, LONG_BOX + at, 1) - twice


@kernel(forceinline=True, no_cpython_wrapper=True)
def _line(paint: np.ndarray, at: int, step: int) -> Lanes:
    close = _pair(paint, LONG + at, step) + _pair(paint, LONG + at, 2 * step)
    return close + _pair(paint, LONG_BOX + at, 3 * step) * spread(0.2)


@kernel(forceinline=True, no_cpython_wrapper=True)
def _describe(paint: np.ndarray, at: int, opposite: int, features: np.ndarray, slot: int) -> None:
    across, down = _line(paint, at, np.int64(1)), _line(paint, at, np.int64(ROW))
    falling, rising = _line(paint, at, ROW + 1), _line(paint, at, ROW - 1)
    values = (
        load(paint, NEAR + at),
        _cross(paint, NEAR + at, 1),
        load(paint, NEAR_BOX + at),
        _diagonals(paint, NEAR_BOX + at, 1),
        load(paint, LONG + at),
        load(paint, LONG_BOX + at),
        _diagonals(paint, LONG_BOX + at, 1),
        _cross(paint, LONG_BOX + at, 3) + _diagonals(paint, LONG_BOX + at, 3),
        max(max(across, down), max(falling, rising)),
        min(min(across, down), min(falling, rising)),
        _box(paint, NEAR + opposite),
        load(paint, NOW + at),
        load(paint, STILL + at),
        load(paint, STILL + opposite),
    )
    for k in range(FEATURES):
        store(features, slot + k * WIDTH, values[k])


@kernel(forceinline=True, no_cpython_wrapper=True)
def _evaluate(features: np.ndarray, slot: int, weights: np.ndarray) -> Lanes:
    rate = zero = spread(0.0)
    for unit in range(0, HIDDEN, 4):  # Four sums at once hide the latency of each.
        a, b = spread(weights[unit, FEATURES]), spread(weights[unit + 1, FEATURES])
        c, d = spread(weights[unit + 2, FEATURES]), spread(weights[unit + 3, FEATURES])
        for k in range(FEATURES):
            value = load(features, slot + k * WIDTH)
            a, b = a + value * spread(weights[unit, k]), b + value * spread(weights[unit + 1, k])
            c, d = c + value * spread(weights[unit + 2, k]), d + value * spread(weights[unit + 3, k])
        for k, total in enumerate((a, b, c, d)):
            rate = rate + max(total, zero) * spread(weights[unit + k, FEATURES + 1])
    return rate
