"""A tile at one instant: the events around it in time, carried along their motion and painted.

The paint is one flat float32 array of planes. Each holds the tile with a border, for OFF and then for ON.
"""

import numpy as np

from evsr.runtime.jit import kernel
from evsr.temporal.learned.lanes import WIDTH, Lanes, above, floor, load, lowest_lane, positive, spread, store

TILE = 32
BORDER = 4
LONG_REACHES = 2.0

ROW, ROWS = TILE + WIDTH, TILE + 2 * BORDER + 2
LEFT, TOP = WIDTH // 2, BORDER + 1
SIDE = ROWS * ROW
NEAR, LONG, STILL, NOW, NEAR_BOX, LONG_BOX, _END = (2 * SIDE * k for k in range(7))
"""The planes: events carried for up to one reach, and for up to `LONG_REACHES`; events left at their own
pixel for one reach, and for a third of one; and room for 3x3 sums of the first two."""

# A palette holds a tile's events in groups of WIDTH, field by field. A timestamp needs two float32.
_X, _Y, _VX, _VY, _INDEX, _FIRST_ROW, _COARSE_US, _FINE_US, GROUP = (WIDTH * k for k in range(9))
# What `apply` works out for one group.
_ROW, _CELL, _WEIGHT, _BRIEF_WEIGHT, _CORNERS = (WIDTH * k for k in range(5))
SCRATCH = _CORNERS + 4 * WIDTH


def blank() -> np.ndarray:
    """Empty paint that starts on a cache line, with slack on both sides for loads that run over."""
    raw = np.zeros(_END + 3 * WIDTH, np.float32)
    return raw[WIDTH + -raw.ctypes.data // 4 % WIDTH :]


@kernel(no_cpython_wrapper=True)
def fill_palette(
    palette: np.ndarray, events: tuple, velocities: np.ndarray, members: np.ndarray, left: int, top: int
) -> None:
    """Rows of `velocities` start with vx and vy. Events too distant to be painted fill up the last group."""
    t, x, y, p = events
    for k in range(-(-len(members) // WIDTH) * WIDTH):
        i, at = np.uint64(members[min(k, len(members) - 1)]), k // WIDTH * GROUP + k % WIDTH
        group = palette[at:]
        group[_X], group[_Y], group[_FIRST_ROW] = x[i] - left + LEFT, y[i] - top + TOP, p[i] * ROWS
        group[_VX], group[_VY], group[_INDEX] = (
            velocities[i, 0],
            velocities[i, 1],
            i if k < len(members) else 1e15,
        )
        group[_COARSE_US], group[_FINE_US] = t[i] - t[0] & ~0xFFF, t[i] - t[0] & 0xFFF


@kernel(forceinline=True, no_cpython_wrapper=True)
def _between(values: Lanes, low: int, high: int) -> Lanes:
    return above(values, spread(low)) * above(spread(high), values)


@kernel(forceinline=True, no_cpython_wrapper=True)
def _add_bilinear(paint: np.ndarray, plane: int, weight: float, scratch: np.ndarray, lane: int) -> None:
    at = np.int32(scratch[_CELL + lane]) + plane
    paint[np.uint64(at)] += weight * scratch[_CORNERS + lane]
    paint[np.uint64(at + 1)] += weight * scratch[_CORNERS + WIDTH + lane]
    paint[np.uint64(at + ROW)] += weight * scratch[_CORNERS + 2 * WIDTH + lane]
    paint[np.uint64(at + ROW + 1)] += weight * scratch[_CORNERS + 3 * WIDTH + lane]


@kernel(fastmath=True, no_cpython_wrapper=True)
def apply(
    paint: np.ndarray,
    mass: np.ndarray,
    scratch: np.ndarray,
    palette: np.ndarray,
    members: tuple[int, int],
    instant: tuple[float, int, float],
    gains: tuple[float, float],
) -> None:
    """Paint this range of the palette, and add to each row's `mass`.

    `instant` is its event index, its µs from the first event, and the reach. `gains` scale NEAR and LONG.
    """
    now, now_us, reach = instant
    zero, one = spread(0.0), spread(1.0)
    for at in range(members[0] // WIDTH * GROUP, -(-members[1] // WIDTH) * GROUP, GROUP):
        age = (spread(now) - load(palette, at + _INDEX)) * spread(1 / reach)
        age = max(age, zero - age)
        near, long = (one - age) * spread(gains[0]), one - age * age * spread(LONG_REACHES**-2)
        ahead_us = spread(now_us & ~0xFFF) - load(palette, at + _COARSE_US)
        ahead_us = ahead_us + (spread(now_us & 0xFFF) - load(palette, at + _FINE_US))
        x, y, first_row = load(palette, at + _X), load(palette, at + _Y), load(palette, at + _FIRST_ROW)
        _paint_still(paint, mass, scratch, (x, y, first_row), near, max(one - age * spread(3.0), zero))
        x, y = x + load(palette, at + _VX) * ahead_us, y + load(palette, at + _VY) * ahead_us
        _paint_carried(paint, mass, scratch, (x, y, first_row), near, long * spread(gains[1]))


@kernel(forceinline=True, fastmath=True, no_cpython_wrapper=True)
def _paint_still(
    paint: np.ndarray, mass: np.ndarray, scratch: np.ndarray, place: tuple, near: Lanes, brief: Lanes
) -> None:
    x, y, first_row = place
    store(scratch, _ROW, y + first_row)
    store(scratch, _CELL, (y + first_row) * spread(ROW) + x)
    store(scratch, _WEIGHT, near)
    store(scratch, _BRIEF_WEIGHT, brief)
    lanes = positive(near * _between(x, LEFT - 1, LEFT + TILE) * _between(y, TOP - 1, TOP + TILE))
    while lanes:
        lane, lanes = lowest_lane(lanes)
        at = np.int32(scratch[_CELL + lane])
        mass[np.uint64(np.int32(scratch[_ROW + lane]))] += np.float32(1e-6)  # Enough for `wipe` to notice.
        paint[np.uint64(STILL + at)] += scratch[_WEIGHT + lane]
        paint[np.uint64(NOW + at)] += scratch[_BRIEF_WEIGHT + lane]


@kernel(forceinline=True, fastmath=True, no_cpython_wrapper=True)
def _paint_carried(
    paint: np.ndarray, mass: np.ndarray, scratch: np.ndarray, place: tuple, near: Lanes, long: Lanes
) -> None:
    x, y, first_row = place
    one = spread(1.0)
    inside = _between(x, LEFT - BORDER - 1, LEFT + TILE + BORDER) * _between(y, 0, ROWS - 1)
    right, down, row = x - floor(x), y - floor(y), floor(y) + first_row
    store(scratch, _ROW, row)
    store(scratch, _CELL, row * spread(ROW) + floor(x))
    store(scratch, _WEIGHT, long)
    store(scratch, _BRIEF_WEIGHT, near)
    store(scratch, _CORNERS, (one - right) * (one - down))
    store(scratch, _CORNERS + WIDTH, right * (one - down))
    store(scratch, _CORNERS + 2 * WIDTH, (one - right) * down)
    store(scratch, _CORNERS + 3 * WIDTH, right * down)
    lanes = positive(long * inside)
    while lanes:
        lane, lanes = lowest_lane(lanes)
        mass[np.uint64(np.int32(scratch[_ROW + lane]))] += scratch[_WEIGHT + lane]
        _add_bilinear(paint, LONG, scratch[_WEIGHT + lane], scratch, lane)
    lanes = positive(near * inside)
    while lanes:
        lane, lanes = lowest_lane(lanes)
        _add_bilinear(paint, NEAR, scratch[_BRIEF_WEIGHT + lane], scratch, lane)


@kernel(no_cpython_wrapper=True)
def wipe(paint: np.ndarray, mass: np.ndarray) -> None:
    """Clear the rows that were painted; bilinear paint also reaches the row below."""
    dirty = False
    for row in range(2 * ROWS):
        if dirty or mass[row] > 0:
            for plane in range(NEAR, NEAR_BOX, 2 * SIDE):
                for column in range(0, ROW, WIDTH):
                    store(paint, plane + row * ROW + column, spread(0.0))
        dirty, mass[row] = mass[row] > 0, 0
