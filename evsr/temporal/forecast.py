"""Each pixel's event rate through time, estimated from the events around it along the motion.

Time is counted in input events here, so the estimate follows flicker and bursts and skips silence. A
*reach* is the time that the scene takes, locally, to travel a few pixels. The sensor is cut into tiles, and
each tile's time into slices of a quarter of a reach. Each slice is painted (`paint`) and turned into events
per reach (`network`). Only strips with a rate are stored, and quiet tiles and times are never visited.
"""

from typing import NamedTuple

import numpy as np

from evsr.jit import kernel
from evsr.temporal import paint as painting
from evsr.temporal.blocks import Block
from evsr.temporal.lanes import WIDTH
from evsr.temporal.network import FEATURES, STRIPS, rate_strips
from evsr.temporal.paint import BORDER, LEFT, LONG_REACHES, ROW, ROWS, TILE, TOP

_REACH_PX = 6.5
_MOST_REACHES = 8  # In one window.
_LEAST_REACH = 16  # In events.
_SLICES_PER_REACH = 4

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
    sources = np.empty((len(events), 4), np.float32)
    for flow, first in zip(block.flows, block.edges, strict=False):
        regions = flow.region, flow.grid.centres, flow.velocity, flow.spin
        _fill_sources(
            events.x[first:], events.y[first:], *regions, flow.stop_us - flow.start_us, sources[first:]
        )
    margin = int(LONG_REACHES * sources[span, 2].max())
    context = max(span.start - margin, 0), min(span.stop + margin, len(events))
    tiles = _by_tile(events.x, events.y, block.hot, sources, *context, *(-(-side // TILE) for side in size))
    features = np.empty((1, FEATURES, WIDTH), np.float32) if features is None else features
    job = span.start, span.stop, *size, min(threshold, len(events) + 1)
    return Forecast(*_scan(events.columns, sources, *tiles, job, weights, features, painting.blank()))


@kernel(fastmath=True)
def _fill_sources(
    x: np.ndarray,
    y: np.ndarray,
    region: np.ndarray,
    centres: np.ndarray,
    velocity: np.ndarray,
    spin: np.ndarray,
    duration_us: int,
    sources: np.ndarray,
) -> None:
    """For each of a window's events: its velocity in x and y, and its reach in events and in µs."""
    for i, at in enumerate(region):
        vx = velocity[at].real - spin[at] * (y[i] + 0.5 - centres[at].imag)
        vy = velocity[at].imag + spin[at] * (x[i] + 0.5 - centres[at].real)
        share = 1 / min(max(np.sqrt(vx * vx + vy * vy) * duration_us / _REACH_PX, 1), _MOST_REACHES)
        sources[i, 0], sources[i, 1] = vx, vy
        sources[i, 2], sources[i, 3] = max(share * len(region), _LEAST_REACH), share * duration_us


@kernel(fastmath=True)
def _by_tile(
    x: np.ndarray,
    y: np.ndarray,
    hot: np.ndarray,
    sources: np.ndarray,
    first: int,
    last: int,
    columns: int,
    rows: int,
) -> tuple[np.ndarray, np.ndarray]:
    """For each tile, the events that can be carried onto it or its border, in time order."""
    edges, members = np.zeros(columns * rows + 2, np.int64), np.empty(0, np.int32)
    for filling in range(2):
        for i in range(first, last):
            if hot[i]:
                continue
            across = BORDER + int(LONG_REACHES * min(abs(sources[i, 0]) * sources[i, 3], _REACH_PX))
            down = BORDER + int(LONG_REACHES * min(abs(sources[i, 1]) * sources[i, 3], _REACH_PX))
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
    t = events[0]
    start, stop, width, height, threshold = job
    palette = np.empty((len(t) // WIDTH + 1) * painting.GROUP, np.float32)
    mass, scratch = np.zeros(2 * ROWS, np.float32), np.empty(painting.SCRATCH, np.float32)
    slices, places = np.empty(4096, SLICE_DTYPE), np.empty(2 * (stop - start), np.uint8)
    levels = np.empty(len(places) * WIDTH, np.uint8)
    count = strips = main_events = np.int64(0)
    for tile in range(len(edges) - 1):
        own = members[edges[tile] : edges[tile + 1]]
        top, left = divmod(tile, -(-width // TILE))
        left, top = left * TILE, top * TILE
        painting.fill_palette(palette, events, sources, own, left, top)
        now, reach = _next_slice(own, sources, float(start), threshold)
        while now < stop:
            length = min(reach / _SLICES_PER_REACH, stop - now)
            middle = now + length / 2
            around = _before(own, middle - LONG_REACHES * reach), _before(own, middle + LONG_REACHES * reach)
            instant, gains = (
                (middle, t[int(middle)] - t[0], reach),
                _gains(middle / reach, (len(t) - middle) / reach),
            )
            painting.apply(paint, mass, scratch, palette, around, instant, gains)
            if strips + STRIPS > len(places):
                places, levels = (
                    _grown(places, 2 * strips + STRIPS),
                    _grown(levels, (2 * strips + STRIPS) * WIDTH),
                )
            if count == len(slices):
                slices = _grown(slices, 2 * count)
            least, room = (threshold - 0.999) * gains[1], (width - left, height - top)
            end = rate_strips(paint, mass, room, least, weights, features, places, levels, strips)
            row = slices[count]
            row.left, row.top, row.start, row.length, row.reach, row.strips_end = (
                left,
                top,
                now,
                length,
                reach,
                end,
            )
            count, strips = count + (end > strips), end
            main_events += _supported(
                paint, events, own[_before(own, now) : _before(own, now + length)], left, top, least
            )
            painting.wipe(paint, mass)
            now, reach = _next_slice(own, sources, now + length, threshold)
    return slices[:count], places[:strips], levels[: strips * WIDTH], main_events


@kernel
def _before(own: np.ndarray, now: float) -> int:
    """How many of a tile's events come before this time."""
    low, size = 0, len(own)
    while size > 1:
        low += size // 2 * (own[low + size // 2 - 1] < now)
        size -= size // 2
    return low + (size > 0 and own[low] < now)


@kernel
def _next_slice(own: np.ndarray, sources: np.ndarray, now: float, threshold: int) -> tuple[float, float]:
    """The first time from `now` with `threshold` events close enough to paint, and the reach there."""
    if len(own) < threshold:
        return np.inf, 1.0
    current = _before(own, now)
    nearest = own[max(current - 8, 0) : current + 8]
    pace = 0.0
    for i in nearest:
        pace += 1 / sources[i, 2]
    reach = len(nearest) / pace
    enough = _before(own, now - LONG_REACHES * reach) + threshold - 1
    if enough >= len(own):
        return np.inf, reach
    return max(now, own[enough] - LONG_REACHES * reach), reach


@kernel
def _gains(past: float, future: float) -> tuple[float, float]:
    """What makes up for the part of NEAR's and LONG's weight that falls beyond the ends of the block."""
    near = long = 0.0
    for reaches in (past, future):
        near += 0.5 - 0.5 * max(1 - reaches, 0) ** 2
        share = min(reaches / LONG_REACHES, 1)
        long += 0.75 * share - 0.25 * share**3
    return 1 / near, 1 / long


@kernel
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
            count += total > least
    return count


@kernel
def _grown(array: np.ndarray, length: int) -> np.ndarray:
    grown = np.empty(length, array.dtype)
    for i in range(len(array)):
        grown[i] = array[i]
    return grown
