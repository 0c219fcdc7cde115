"""Where two movers share a region, the events of the lesser follow the neighbouring region that it fills.

Otherwise they would be carried along with the wrong object, and smear.
"""

import numpy as np

from evsr.events import Events
from evsr.runtime.jit import kernel
from evsr.temporal.flow.contrast import CELL_PX

_LEAST_EVENTS = 64
_LEAST_DISAGREEMENT_PX = 4.0  # Per window.
_ADVANTAGE, _LEAD = 2.0, 4.0  # A neighbour's trajectory must hold this many times the events, and more.


def leaders(
    events: Events, region: np.ndarray, motions: tuple[np.ndarray, ...], columns: int, canvas: np.ndarray
) -> np.ndarray:
    """For each event, the region whose motion it follows. `motions` are centres, velocities and spins."""
    order = np.argsort(region.astype(np.uint16), kind="stable")
    edges = np.append(0, np.bincount(region, minlength=len(motions[0])).cumsum())
    grouped = events[order]
    ages_us = (grouped.t - (events.t[0] + events.t[-1]) // 2).astype(np.float32)
    chosen, duration_us = region[order], int(events.t[-1] - events.t[0])
    _choose((ages_us, grouped.x, grouped.y, grouped.p), edges, motions, columns, duration_us, canvas, chosen)
    result = np.empty_like(region)
    result[order] = chosen
    return result


@kernel
def _choose(
    events: tuple,
    edges: np.ndarray,
    motions: tuple,
    columns: int,
    duration_us: int,
    canvas: np.ndarray,
    chosen: np.ndarray,
) -> None:
    centres, velocity, spin = motions
    cells, needed = np.empty((len(chosen), 2), np.uint16), np.empty(len(chosen), np.float32)
    for at in range(len(centres)):
        first, last, weighed = edges[at], edges[at + 1], False
        for step in range(9 * (last > first)):
            other, column = at + (step // 3 - 1) * columns + step % 3 - 1, at % columns + step % 3 - 1
            if not (0 <= other < len(centres) and 0 <= column < columns):
                continue
            apart = velocity[other] + 1j * spin[other] * (centres[at] - centres[other]) - velocity[at]
            if (
                edges[other + 1] - edges[other] < _LEAST_EVENTS
                or abs(apart) * duration_us < _LEAST_DISAGREEMENT_PX
            ):
                continue
            for turn in range(weighed, 2):  # The region's own motion sets the bar, once.
                leader = other if turn else at
                motion = centres[leader], velocity[leader], spin[leader]
                spans = (first, last), (edges[other], edges[other + turn])
                for start, stop in spans:
                    _vote(events, start, stop, motion, cells, canvas)
                for i in range(first, last):
                    support = (2.0 * events[3][i] - 1) * canvas[cells[i, 0], cells[i, 1]]
                    if not turn:
                        needed[i] = _ADVANTAGE * max(support, 0) + _LEAD
                    elif support > needed[i]:
                        needed[i], chosen[i] = support, other
                for start, stop in spans:
                    for i in range(start, stop):
                        canvas[cells[i, 0], cells[i, 1]] = 0
            weighed = True


@kernel(fastmath=True, no_cpython_wrapper=True)
def _vote(events: tuple, first: int, last: int, motion: tuple, cells: np.ndarray, canvas: np.ndarray) -> None:
    """Add events to the canvas where this motion puts them in the middle of the window, and note where."""
    ages_us, x, y, p = events
    centre, velocity, spin = motion
    mask = len(canvas) - 1
    for i in range(first, last):
        vx, vy = velocity.real - spin * (y[i] - centre.imag), velocity.imag + spin * (x[i] - centre.real)
        row = int(np.floor((y[i] - vy * ages_us[i]) * (1 / CELL_PX))) & mask
        column = int(np.floor((x[i] - vx * ages_us[i]) * (1 / CELL_PX))) & mask
        cells[i, 0], cells[i, 1] = row, column
        canvas[row, column] += 2.0 * p[i] - 1
