"""Each pixel's event rate through time, estimated from the events around it along the motion.

Time is counted in input events here, so the estimate follows flicker and bursts and skips silence. A
*reach* is the time that the scene takes, locally, to travel a few pixels. The sensor is cut into tiles, and
each tile's time into slices of a quarter of a reach. Each slice is painted (`paint`) and turned into events
per reach (`network`). Only strips with a rate are stored, and quiet tiles and times are never visited.
"""

from typing import NamedTuple

import numpy as np

from evsr.runtime.jit import kernel
from evsr.temporal.flow.tracking import Block
from evsr.temporal.learned import paint as painting
from evsr.temporal.learned.lanes import WIDTH
from evsr.temporal.learned.network import FEATURES, STRIPS, rate_strips
from evsr.temporal.learned.paint import LEFT, LONG_REACHES, ROW, ROWS, TILE, TOP
from evsr.temporal.learned.sources import NOISE, REACH, by_tile, sources_of

_SLICES_PER_REACH = 4
_MAKE_UP = 0.85  # In full, it would overshoot: fewer, heavier events look like more to the network.

SLICE_DTYPE = np.dtype(
    [("left", "i4"), ("top", "i4"), ("start", "f8"), ("length", "f8"), ("reach", "f8"), ("strips_end", "i8")]
)


class Forecast(NamedTuple):
    slices: np.ndarray
    """`SLICE_DTYPE`, by tile and then by time."""
    places: np.ndarray
    """Of each strip, its index among its tile's: by polarity, row and column."""
    levels: np.ndarray
    """`WIDTH` bytes for each strip."""
    main_events: int


def forecast(
    block: Block,
    span: slice,
    size: tuple[int, int],
    threshold: int,
    weights: np.ndarray,
    features: np.ndarray | None = None,
) -> Forecast:
    """Estimate the rates during `block.events[span]`; the block's other events are context.

    Pixels and events are main where the trajectories within two pixels hold `threshold` events.
    `features`, for training, receives those of each strip.
    """
    events = block.events
    sources = sources_of(block)
    tiles = by_tile(block, sources, span, size)
    features = np.empty((1, FEATURES, WIDTH), np.float32) if features is None else features
    job = span.start, span.stop, *size, min(threshold, len(events) + 1)
    return Forecast(*_scan(events.columns, sources, *tiles, job, weights, features, painting.blank()))


@kernel
def _scan(
    events: tuple,
    sources: np.ndarray,
    edges: np.ndarray,
    members: np.ndarray,
    job: tuple,
    weights: np.ndarray,
    features: np.ndarray,
    paint: np.ndarray,
) -> tuple:
    t, _, _, p = events
    start, stop, width, height, threshold = job
    palette = np.empty((len(t) // WIDTH + 1) * painting.GROUP, np.float32)
    mass, scratch = np.zeros(2 * ROWS, np.float32), np.empty(painting.SCRATCH, np.float32)
    slices, places = np.empty(4096, SLICE_DTYPE), np.empty(2 * (stop - start), np.uint8)
    levels = np.empty(len(places) * WIDTH, np.uint8)
    count = strips = main_events = np.int64(0)
    columns = -(-width // TILE)
    for tile in range(len(edges) - 1):
        own, left, top = members[edges[tile] : edges[tile + 1]], tile % columns * TILE, tile // columns * TILE
        painting.fill_palette(palette, events, sources, own, left, top)
        now, reach = _next_slice(own, sources, float(start), threshold)
        while now < stop:
            if strips + STRIPS > len(places):
                room = 2 * strips + STRIPS
                places, levels = _grown(places, room), _grown(levels, room * WIDTH)
            if count == len(slices):
                slices = _grown(slices, 2 * count)
            length = min(reach / _SLICES_PER_REACH, stop - now)
            middle, span = now + length / 2, LONG_REACHES * reach
            i = min(int(middle), len(t) - 1)
            around = _before(own, middle - span), _before(own, middle + span)
            gains = _gains(middle / reach, (len(t) - middle) / reach)
            painting.apply(paint, mass, scratch, palette, around, (middle, t[i] - t[0], reach), gains)

            current = own[_before(own, now) : _before(own, now + length)]
            least = _least_support(threshold, sources[i, NOISE] * reach / sources[i, REACH], gains[1])
            wanted = width - left, height - top, least, _absent_polarity(p, current, mass)
            end = rate_strips(paint, mass, wanted, weights, features, places, levels, strips)
            row = slices[count]
            row.left, row.top, row.strips_end = left, top, end
            row.start, row.length, row.reach = now, length, reach
            count, strips = count + (end > strips), end
            main_events += _supported(paint, events, current, left, top, least)
            painting.wipe(paint, mass)
            now, reach = _next_slice(own, sources, now + length, threshold)
    return slices[:count], places[:strips], levels[: strips * WIDTH], main_events


@kernel(no_cpython_wrapper=True)
def _before(own: np.ndarray, now: float) -> int:
    """How many of a tile's events come before this time."""
    low, size = 0, len(own)
    while size > 1:
        low += size // 2 * (own[low + size // 2 - 1] < now)
        size -= size // 2
    return low + (size > 0 and own[low] < now)


@kernel(no_cpython_wrapper=True)
def _next_slice(own: np.ndarray, sources: np.ndarray, now: float, threshold: int) -> tuple[float, float]:
    """The first time from `now` with `threshold` events close enough to paint, and the reach there."""
    if len(own) < threshold:
        return np.inf, 1.0
    current = _before(own, now)
    nearest = own[max(current - 8, 0) : current + 8]
    pace = 0.0
    for i in nearest:
        pace += 1 / sources[i, REACH]
    reach = len(nearest) / pace
    enough = _before(own, now - LONG_REACHES * reach) + threshold - 1
    if enough >= len(own):
        return np.inf, reach
    return max(now, own[enough] - LONG_REACHES * reach), reach


@kernel(no_cpython_wrapper=True)
def _gains(past: float, future: float) -> tuple[float, float]:
    """What makes up for the part of NEAR's and LONG's weight that falls beyond the ends of the block."""
    near = long = 0.0
    for reaches in (past, future):
        near += 0.5 - 0.5 * max(1 - reaches, 0) ** 2
        share = min(reaches / LONG_REACHES, 1)
        long += 0.75 * share - 0.25 * share**3
    return near**-_MAKE_UP, long**-_MAKE_UP


@kernel(no_cpython_wrapper=True)
def _least_support(threshold: int, noise: float, gain: float) -> float:
    """More than `threshold - 1` events, above the mean and two standard deviations of the noise's support."""
    expected = 25 * noise * LONG_REACHES * 4 / 3
    return (threshold - 0.999) * gain + expected + 2 * np.sqrt(0.8 * expected * gain)


@kernel(no_cpython_wrapper=True, fastmath=True)
def _absent_polarity(p: np.ndarray, current: np.ndarray, mass: np.ndarray) -> int:
    """A polarity that the paint leads one to expect now, but that is missing, as under flicker; or -1."""
    on = off_mass = on_mass = 0.0
    for i in current:
        on += p[i]
    for row in range(ROWS):
        off_mass, on_mass = off_mass + mass[row], on_mass + mass[ROWS + row]
    expected_on = len(current) * on_mass / (on_mass + off_mass + 1e-9)
    if expected_on > 12 + 5 * on:
        return 1
    return 0 if len(current) - expected_on > 12 + 5 * (len(current) - on) else -1


@kernel(no_cpython_wrapper=True)
def _supported(paint: np.ndarray, events: tuple, own: np.ndarray, left: int, top: int, least: float) -> int:
    """How many of these events are on the tile and main."""
    _, x, y, p = events
    count = 0
    for i in own:
        if 0 <= x[i] - left < TILE and 0 <= y[i] - top < TILE:
            at = (p[i] * ROWS + y[i] - top + TOP) * ROW + x[i] - left + LEFT
            total = np.float32(0)
            for row in range(at - 2 * ROW, at + 3 * ROW, ROW):
                for cell in range(5):
                    total += paint[np.uint64(painting.LONG + row + cell - 2)]
            count += int(total > least)
    return count


@kernel(no_cpython_wrapper=True)
def _grown(array: np.ndarray, length: int) -> np.ndarray:
    grown = np.empty(length, array.dtype)
    for i in range(len(array)):
        grown[i] = array[i]
    return grown
