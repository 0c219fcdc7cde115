"""A tile at one instant: the events around it in time, carried along their motion and painted.

The paint is one flat float32 array of planes. Each holds the tile with a border, for OFF and then for ON.
"""

import numpy as np

from evsr.jit import kernel
from evsr.temporal.lanes import WIDTH, above, floor, load, lowest_lane, positive, spread, store
import os

TILE = 32
BORDER = 4
LONG_REACHES = float(os.environ.get("LONG", 2.0))

ROW, ROWS = TILE + WIDTH, TILE + 2 * BORDER + 2
LEFT, TOP = WIDTH // 2, BORDER + 1
SIDE = ROWS * ROW
NEAR, LONG, STILL, NOW, NEAR_BOX, LONG_BOX, _END = (2 * SIDE * k for k in range(7))
"""The planes: events carried for up to one reach, and for up to `LONG_REACHES`; events left at their own
pixel for one reach, and for a third of one; and room for 3x3 sums of the first two."""

# The rows of a palette, which holds a tile's events in groups of WIDTH. Time needs two float32.
_X, _Y, _VX, _VY, _INDEX, _PER_REACH, _FIRST_ROW, _COARSE_US, _FINE_US, FIELDS = (
    WIDTH * k for k in range(10)
)
_TRACE = 1e-6  # Marks a row as painted.


def blank() -> np.ndarray:
    """Empty paint that starts on a cache line, with slack on both sides for loads that run over."""
    raw = np.zeros(_END + 3 * WIDTH, np.float32)
    return raw[WIDTH + -raw.ctypes.data // 4 % WIDTH :]


@kernel
def fill_palette(
    palette: np.ndarray, events: tuple, sources: np.ndarray, members: np.ndarray, left: int, top: int
) -> None:
    t, x, y, p = events
    for k in range(-(-len(members) // WIDTH) * WIDTH):
        i, at = members[min(k, len(members) - 1)], k // WIDTH * FIELDS + k % WIDTH
        palette[at + _X], palette[at + _Y] = x[i] - left + LEFT, y[i] - top + TOP
        palette[at + _VX], palette[at + _VY] = sources[i, 0], sources[i, 1]
        palette[at + _INDEX], palette[at + _PER_REACH] = i if k < len(members) else 1e15, 1 / sources[i, 2]
        palette[at + _FIRST_ROW] = p[i] * ROWS
        palette[at + _COARSE_US], palette[at + _FINE_US] = t[i] - t[0] & ~0xFFF, t[i] - t[0] & 0xFFF


@kernel(forceinline=True)
def _between(values, low, high):  # type: ignore[no-untyped-def]
    return above(values, spread(low)) * above(spread(high), values)


@kernel(forceinline=True)
def _add_bilinear(paint: np.ndarray, at: int, weight: float, scratch: np.ndarray, lane: int) -> None:
    paint[at] += weight * scratch[lane + 2 * WIDTH]
    paint[at + np.uint64(1)] += weight * scratch[lane + 3 * WIDTH]
    paint[at + np.uint64(ROW)] += weight * scratch[lane + 4 * WIDTH]
    paint[at + np.uint64(ROW + 1)] += weight * scratch[lane + 5 * WIDTH]


@kernel(fastmath=True)
def apply(
    paint: np.ndarray,
    mass: np.ndarray,
    scratch: np.ndarray,
    palette: np.ndarray,
    first: int,
    last: int,
    now: float,
    now_us: int,
) -> None:
    """Paint the groups that hold events `first` to `last` of the palette, and add each row's `mass`."""
    zero, one = spread(0.0), spread(1.0)
    for at in range(first // WIDTH * FIELDS, -(-last // WIDTH) * FIELDS, FIELDS):
        age = (spread(now) - load(palette, at + _INDEX)) * load(palette, at + _PER_REACH)
        age = max(age, zero - age)
        ahead_us = spread(now_us & ~0xFFF) - load(palette, at + _COARSE_US)
        ahead_us = ahead_us + (spread(now_us & 0xFFF) - load(palette, at + _FINE_US))
        home_x, home_y, first_row = (
            load(palette, at + _X),
            load(palette, at + _Y),
            load(palette, at + _FIRST_ROW),
        )
        x, y = home_x + load(palette, at + _VX) * ahead_us, home_y + load(palette, at + _VY) * ahead_us
        inside = _between(x, LEFT - BORDER - 1, LEFT + TILE + BORDER) * _between(y, 0, ROWS - 1)
        long, near = inside * (one - age * age * spread(LONG_REACHES**-2)), one - age
        right, down, row = x - floor(x), y - floor(y), floor(y) + first_row
        store(scratch, 0, row)
        store(scratch, WIDTH, row * spread(ROW) + floor(x))
        store(scratch, 2 * WIDTH, (one - right) * (one - down))
        store(scratch, 3 * WIDTH, right * (one - down))
        store(scratch, 4 * WIDTH, (one - right) * down)
        store(scratch, 5 * WIDTH, right * down)
        store(scratch, 6 * WIDTH, long)
        store(scratch, 7 * WIDTH, near)
        lanes = positive(long)
        while lanes:
            lane, lanes = lowest_lane(lanes)
            weight = scratch[lane + 6 * WIDTH]
            mass[np.uint64(np.int32(scratch[lane]))] += weight
            _add_bilinear(paint, np.uint64(np.int32(scratch[lane + WIDTH]) + LONG), weight, scratch, lane)
        lanes = positive(near * inside)
        while lanes:
            lane, lanes = lowest_lane(lanes)
            cell = np.uint64(np.int32(scratch[lane + WIDTH]) + NEAR)
            _add_bilinear(paint, cell, scratch[lane + 7 * WIDTH], scratch, lane)
        at_home = _between(home_x, LEFT - 1, LEFT + TILE) * _between(home_y, TOP - 1, TOP + TILE)
        store(scratch, 0, home_y + first_row)
        store(scratch, WIDTH, (home_y + first_row) * spread(ROW) + home_x)
        store(scratch, 2 * WIDTH, max(one - age * spread(3.0), zero))
        lanes = positive(near * at_home)
        while lanes:
            lane, lanes = lowest_lane(lanes)
            mass[np.uint64(np.int32(scratch[lane]))] += np.float32(_TRACE)
            paint[np.uint64(np.int32(scratch[lane + WIDTH]) + STILL)] += scratch[lane + 7 * WIDTH]
            paint[np.uint64(np.int32(scratch[lane + WIDTH]) + NOW)] += scratch[lane + 2 * WIDTH]


@kernel
def wipe(paint: np.ndarray, mass: np.ndarray) -> None:
    """Clear the rows that were painted; bilinear paint also reaches the row below."""
    dirty = False
    for row in range(2 * ROWS):
        if dirty or mass[row] > 0:
            for plane in range(NEAR, NEAR_BOX, 2 * SIDE):
                for column in range(0, ROW, WIDTH):
                    store(paint, plane + row * ROW + column, spread(0.0))
        dirty, mass[row] = mass[row] > 0, 0


@kernel(fastmath=True)
def support(paint: np.ndarray, at: int) -> float:
    """The events on the trajectories within two pixels of this one, each weighted by its nearness in time."""
    total = np.float32(0)
    for row in range(-2, 3):
        for column in range(-2, 3):
            total += paint[np.uint64(LONG + at + row * ROW + column)]
    return total
