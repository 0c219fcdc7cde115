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
# Recent means within this many events per pixel of the wider square, so that noise need not be equally dense
# all over the sensor. 8% of pure noise then has support.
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
    wider_squares, wider_count = squares_of(events, width, height, _WIDER_PX)
    supported, telling, in_noise = _support(events, hot, wider_squares, (width, height))
    odds = 1 + in_noise * (_SCENE_ODDS - 1)
    steps = np.log(np.array([1, _SCENE_ODDS]) / odds).astype(np.float32)

    def evidence(squares: np.ndarray, count: int) -> np.ndarray:
        return _evidence(squares, supported, telling, steps, np.zeros(count, np.float32))

    wider = evidence(wider_squares, wider_count)
    needed = _NEEDED_EVIDENCE - wider.clip(-_NEEDED_EVIDENCE, _NEEDED_EVIDENCE)
    return (evidence(*squares_of(events, width, height)) > needed) & ~hot


def _support(events: Events, hot: np.ndarray, squares: np.ndarray, size: tuple[int, int]) -> _Support:
    columns, rows = (min(side, _MAP_SIDE) for side in size)
    stride = columns + 2
    cell = (events.y % _MAP_SIDE + 1).astype(np.int32) * stride + events.x % _MAP_SIDE + 1
    areas = np.outer(
        *(np.minimum(side - np.arange(0, side, _WIDER_PX), _WIDER_PX) for side in (rows, columns))
    )
    per_pixel = min(_RECENT_PER_PIXEL, len(events) / (2 * columns * rows))
    recent = np.maximum(np.rint(per_pixel * areas.ravel()), 1).astype(np.int32)
    latest = np.zeros((2, (rows + 2) * stride), np.int32)
    supported, telling = _supported((cell, events.p, hot, squares), stride, recent, latest)
    cool = max(1, len(events) - int(hot.sum()))
    on = np.count_nonzero(events.p.view(bool) & ~hot) / cool
    neighbours = ((3 * columns - 2) * (3 * rows - 2)) / (columns * rows) - 1
    in_noise = -np.expm1(-neighbours * recent.sum() * (on**2 + (1 - on) ** 2) / (columns * rows))
    return _Support(supported, telling, float(in_noise))


def squares_of(events: Events, width: int, height: int, side: int = _SQUARE_PX) -> tuple[np.ndarray, int]:
    """Each event's square, and how many squares there are."""
    columns, rows = (-(-min(each, _MAP_SIDE) // side) for each in (width, height))
    return events.y % _MAP_SIDE // side * columns + events.x % _MAP_SIDE // side, columns * rows


@kernel
def _supported(
    events: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    stride: int,
    recent: np.ndarray,
    latest: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Events count from 1. `latest` is each pixel's last, and each square has a ring of its `recent` last."""
    cell, p, hot, squares = events
    supported, telling = np.zeros(len(cell), np.bool_), np.zeros(len(cell), np.bool_)
    rings, turns = np.ones((len(recent), recent.max()), np.int32), np.zeros(len(recent), np.int32)
    for i, at in enumerate(cell):
        if not hot[i]:
            side, square = p[i], squares[i]
            nearby = max(latest[side, at - 1], latest[side, at + 1])
            for row in (at - stride, at + stride):
                nearby = max(nearby, latest[side, row - 1], latest[side, row], latest[side, row + 1])
            oldest = rings[square, turns[square]]
            supported[i], telling[i] = nearby >= oldest, latest[side, at] < oldest
            latest[side, at] = rings[square, turns[square]] = i + 1
            turns[square] = turns[square] + 1 if turns[square] + 1 < recent[square] else 0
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
