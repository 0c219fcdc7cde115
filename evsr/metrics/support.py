"""Where and when a recording shows a scene, and where nothing but background noise.

Each event is asked for support, a recent event of its polarity at a neighbouring pixel. A square of the
sensor shows a scene while its events have support more often than evenly spread noise would.
"""

from typing import NamedTuple

import numpy as np

from evsr.events import Events
from evsr.runtime.jit import kernel

# Larger sensors are folded onto a map of this side, so that cost does not grow with area.
_MAP_SIDE = 2048
# Recent means within this many events per pixel of the sensor; 8% of pure noise then has support.
_RECENT_PER_PIXEL = 0.02
# The odds of support in the faintest scene that is looked for, over those in noise.
_SCENE_ODDS = 2.7
# Evidence is the log of a likelihood ratio. With no more than this held, a square can soon change its state.
_MOST_EVIDENCE = 6.0
# A square needs from 0 to twice this much, as the wider square around it shows a scene or does not.
_NEEDED_EVIDENCE = 2.0
_SQUARE_PX, _WIDER_PX = 16, 64


class _Support(NamedTuple):
    supported: np.ndarray
    telling: np.ndarray
    """False for hot pixels, and for a pixel's repeats, which say no more than its first event did."""
    in_noise: float
    """The share of pure noise that would have support."""


def scene_shown(events: Events, hot: np.ndarray, width: int, height: int) -> np.ndarray:
    """Whether each event is in a place and time that shows a scene, and is not hot."""
    supported, telling, in_noise = _support(events, hot, width, height)
    odds = 1 + in_noise * (_SCENE_ODDS - 1)
    steps = np.log(np.array([1, _SCENE_ODDS]) / odds).astype(np.float32)

    def evidence(squares: np.ndarray, count: int) -> np.ndarray:
        return _evidence(squares, supported, telling, steps, np.zeros(count, np.float32))

    wider = evidence(*squares_of(events, width, height, _WIDER_PX))
    needed = _NEEDED_EVIDENCE - wider.clip(-_NEEDED_EVIDENCE, _NEEDED_EVIDENCE)
    return (evidence(*squares_of(events, width, height)) > needed) & ~hot


def _support(events: Events, hot: np.ndarray, width: int, height: int) -> _Support:
    columns, rows = min(width, _MAP_SIDE), min(height, _MAP_SIDE)
    stride = columns + 2
    cell = (events.y % _MAP_SIDE + 1).astype(np.int32) * stride + events.x % _MAP_SIDE + 1
    recent = max(1, min(int(_RECENT_PER_PIXEL * columns * rows), len(events) // 2))
    supported, telling = _supported(
        cell, events.p, hot, stride, recent, np.zeros((2, (rows + 2) * stride), np.int32)
    )
    cool = max(1, len(events) - int(hot.sum()))
    on = np.count_nonzero(events.p.view(bool) & ~hot) / cool
    neighbours = ((3 * columns - 2) * (3 * rows - 2)) / (columns * rows) - 1
    in_noise = -np.expm1(-neighbours * recent * (on**2 + (1 - on) ** 2) / (columns * rows))
    return _Support(supported, telling, float(in_noise))


def squares_of(events: Events, width: int, height: int, side: int = _SQUARE_PX) -> tuple[np.ndarray, int]:
    """Each event's square, and how many squares there are."""
    columns, rows = (-(-min(each, _MAP_SIDE) // side) for each in (width, height))
    return events.y % _MAP_SIDE // side * columns + events.x % _MAP_SIDE // side, columns * rows


@kernel
def _supported(
    cell: np.ndarray, p: np.ndarray, hot: np.ndarray, stride: int, recent: int, expiry: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    supported, telling = np.zeros(len(cell), np.bool_), np.zeros(len(cell), np.bool_)
    clock = 0
    for i, at in enumerate(cell):
        if not hot[i]:
            side = p[i]
            latest = max(expiry[side, at - 1], expiry[side, at + 1])
            for row in (at - stride, at + stride):
                latest = max(latest, expiry[side, row - 1], expiry[side, row], expiry[side, row + 1])
            supported[i], telling[i] = latest > clock, expiry[side, at] <= clock
            clock += 1
            expiry[side, at] = clock + recent
    return supported, telling


@kernel
def _evidence(
    squares: np.ndarray, supported: np.ndarray, telling: np.ndarray, steps: np.ndarray, held: np.ndarray
) -> np.ndarray:
    """For a scene at each event, from its square's events: a bounded running sum from either side.

    `steps` is what an event adds without support and with it. `held` is zero for each square.
    """
    evidence, most = np.empty(len(squares), np.float32), np.float32(_MOST_EVIDENCE)
    for i in range(len(squares)):
        held[squares[i]] = min(max(held[squares[i]] + telling[i] * steps[int(supported[i])], -most), most)
        evidence[i] = held[squares[i]]
    held[:] = 0
    for i in range(len(squares) - 1, -1, -1):
        evidence[i] += held[squares[i]]
        held[squares[i]] = min(max(held[squares[i]] + telling[i] * steps[int(supported[i])], -most), most)
    return evidence
