"""What each event brings to the forecast, and which tiles it brings it to."""

from itertools import pairwise

import numpy as np

from evsr.runtime.jit import kernel
from evsr.temporal.flow.contrast import canvas_for
from evsr.temporal.flow.tracking import Block
from evsr.temporal.learned.background import noise_density
from evsr.temporal.learned.borders import leaders
from evsr.temporal.learned.paint import BORDER, LONG_REACHES, TILE

VX, VY, REACH, REACH_US, NOISE, _COLUMNS = range(6)
"""An event's velocity in px/µs, its reach in events and in µs, and the noise per pixel and reach."""

_REACH_PX = 6.5
_MOST_REACHES = 8  # In one window, which is also the longest reach.
_LEAST_REACH = 16  # In events.


def sources_of(block: Block) -> np.ndarray:
    """A float32 row for each event."""
    sources = np.empty((len(block.events), _COLUMNS), np.float32)
    canvas = canvas_for(2 * block.flows[0].grid.side)
    for flow, (first, last) in zip(block.flows, pairwise(block.edges), strict=True):
        window, motions = block.events[first:last], (flow.grid.centres, flow.velocity, flow.spin)
        followed = leaders(window, flow.region, motions, flow.grid.shape[1], canvas)
        density, duration_us = noise_density(window), flow.stop_us - flow.start_us
        _fill_sources(window.x, window.y, followed, *motions, duration_us, density, sources[first:last])
    return sources


def by_tile(
    block: Block, sources: np.ndarray, span: slice, size: tuple[int, int]
) -> tuple[np.ndarray, np.ndarray]:
    """Edges and members: for each tile, the events that can reach it during `span`, in time order."""
    margin = int(LONG_REACHES * sources[span, REACH].max())
    context = max(span.start - margin, 0), min(span.stop + margin, len(sources))
    return _by_tile(
        block.events.x, block.events.y, block.hot, sources, *context, *(-(-side // TILE) for side in size)
    )


@kernel(fastmath=True)
def _fill_sources(
    x: np.ndarray,
    y: np.ndarray,
    region: np.ndarray,
    centres: np.ndarray,
    velocity: np.ndarray,
    spin: np.ndarray,
    duration_us: int,
    density: float,
    sources: np.ndarray,
) -> None:
    for i, at in enumerate(region):
        vx = velocity[at].real - spin[at] * (y[i] + 0.5 - centres[at].imag)
        vy = velocity[at].imag + spin[at] * (x[i] + 0.5 - centres[at].real)
        share = 1 / min(max(np.sqrt(vx * vx + vy * vy) * duration_us / _REACH_PX, 1), _MOST_REACHES)
        sources[i, VX], sources[i, VY] = vx, vy
        sources[i, REACH], sources[i, REACH_US] = max(share * len(region), _LEAST_REACH), share * duration_us
        sources[i, NOISE] = share * density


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
    edges, members = np.zeros(columns * rows + 2, np.int64), np.empty(0, np.int32)
    for filling in range(2):
        for i in range(first, last):
            if hot[i]:
                continue
            across = BORDER + int(LONG_REACHES * min(abs(sources[i, VX]) * sources[i, REACH_US], _REACH_PX))
            down = BORDER + int(LONG_REACHES * min(abs(sources[i, VY]) * sources[i, REACH_US], _REACH_PX))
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
