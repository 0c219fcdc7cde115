"""Windows that follow the scene's speed: each lasts until edges have moved a few times their own width.

Sizes are in events, which a scene makes in proportion to the distance it travels, at any speed.
"""

from collections.abc import Iterator

import numpy as np

from evsr.events import Events
from evsr.runtime.jit import kernel
from evsr.temporal.flow.contrast import canvas_for

_FIRST_EVENTS = 1024
_LEAST_EVENTS = 256
_PERSISTENCE = 0.3
_PARTS = 8
_LEAST_MET = 0.1
_SWEEPS = 3
_TICKS = 4
# A window this long also ends where the rate changes by this factor. In a shorter one, that may be a frame.
_LONG_US, _SHARP_CHANGE = 1_000_000, 16
# A silence is at least this long, and many times the mean gap between events.
_SILENCE_US, _SILENCE_GAPS = 100_000, 32


def adaptive_sizes(events: Events, hot: np.ndarray, side: int, limit: int) -> Iterator[int]:
    """The number of events in each window, none above `limit`. `side` is the sensor's longer side."""
    canvas = canvas_for(side)
    signs = np.where(hot, 0, 2 * events.p.astype(np.float32) - 1)
    first, size, tries = 0, min(_FIRST_EVENTS, limit), 0
    while first < len(events):
        left = len(events) - first
        ahead = events[first : first + limit]
        least = max(_swept_count(ahead.x, ahead.y), _ticked_count(ahead.t))
        shares = max(1, min(round(left / max(size, 1)), left // least))
        wanted = min(-(-left // shares), limit)
        count = _steady_count(events.t[first : first + wanted])
        span = slice(first, first + count)
        persistence = _persistence(events.x[span], events.y[span], signs[span], canvas)
        growth = min(max(persistence / _PERSISTENCE, 0.6), 2.0)
        size = int(min(max(count * growth, size / 2), limit))
        tries += 1
        too_short = growth > 1.4 and count == wanted < min(left, limit)
        too_long = growth < 0.7 and count > 2 * least
        if not (too_short or too_long) or tries > (3 if first else 10):
            yield count
            first, tries = first + count, 0


@kernel
def _persistence(x: np.ndarray, y: np.ndarray, signs: np.ndarray, canvas: np.ndarray) -> float:
    """How well adjacent pixels agree across the whole window, relative to within its parts.

    It falls from 1 as the scene moves, roughly as an edge's width over the distance travelled, and needs
    no estimate of the motion. It is 1 where agreement could be luck, or few events meet a neighbour.
    """
    brief = whole = 0j  # Agreement with the pixels left and right is real; above and below, imaginary.
    variance = met = 0.0
    for part in range(_PARTS + 1):
        first, last = (
            (len(x) * part // _PARTS, len(x) * (part + 1) // _PARTS) if part < _PARTS else (0, len(x))
        )
        mask = len(canvas) - 1
        for i in range(first, last):
            column, row = x[i] & mask, y[i] & mask
            across = signs[i] * (canvas[row, column - 1 & mask] + canvas[row, column + 1 & mask])
            down = signs[i] * (canvas[row - 1 & mask, column] + canvas[row + 1 & mask, column])
            canvas[row, column] += signs[i]
            if part < _PARTS:
                brief, variance = brief + complex(across, down), variance + (across + down) ** 2
            else:
                whole, met = whole + complex(across, down), met + (across + down != 0)
        for i in range(first, last):
            canvas[y[i] & mask, x[i] & mask] = 0
    both = brief.real + brief.imag
    if both <= 2.5 * np.sqrt(variance) or met <= _LEAST_MET * len(x):
        return 1.0
    # A thin edge along one axis agrees with itself however briefly it is seen: only the other axis tells.
    weak, weak_whole = (brief.real, whole.real) if brief.real < brief.imag else (brief.imag, whole.imag)
    thin = weak_whole / max(weak, 0.1 * both) if weak < 0.2 * both else 0.0
    return max((whole.real + whole.imag) / both, thin) / _PARTS


@kernel
def _swept_count(x: np.ndarray, y: np.ndarray) -> int:
    """The fewest events that go back and forth over their picture several times, on both axes.

    Some sensors and most simulators deliver rows in turn, and part of one such sweep shows no motion.
    """
    left = right = np.int64(x[0])
    top = bottom = np.int64(y[0])
    across = down = 0
    for i in range(1, len(x)):
        column, row = np.int64(x[i]), np.int64(y[i])
        across, down = across + abs(column - x[i - 1]), down + abs(row - y[i - 1])
        left, right, top, bottom = min(left, column), max(right, column), min(top, row), max(bottom, row)
        if (
            i >= _LEAST_EVENTS
            and across >= 2 * _SWEEPS * (right - left)
            and down >= 2 * _SWEEPS * (bottom - top)
        ):
            return i
    return _LEAST_EVENTS


def _ticked_count(t: np.ndarray) -> int:
    """The events on the first few timestamps. Simulators give a whole frame one, which shows no motion."""
    count = 0
    for _ in range(_TICKS):
        count = int(t.searchsorted(t[min(count, len(t) - 1)], "right"))
    return count


def _steady_count(t: np.ndarray) -> int:
    """How many events come before a silence or a sharp change of rate, which no window should span."""
    count = len(t)
    if t[-1] - t[0] > _SILENCE_US:
        silences = np.flatnonzero(np.diff(t) > max(_SILENCE_US, (t[-1] - t[0]) * _SILENCE_GAPS // count))
        count = int(silences[0]) + 1 if len(silences) else count
    while count > 1 and t[count - 1] > t[0]:
        cut, lead = _furthest_from_steady(t[:count])
        worthwhile = min(cut, count - cut) >= _LEAST_EVENTS or t[count - 1] - t[0] > _SILENCE_US
        middle_us = t[min(cut, count - 1)]
        slower, faster = sorted(
            [cut * float(t[count - 1] - middle_us), (count - cut) * float(middle_us - t[0])]
        )
        sharp = lead >= 0.4 or (
            t[count - 1] - t[0] > _LONG_US and lead >= 0.1 and faster > _SHARP_CHANGE * slower
        )
        if not (sharp and worthwhile):
            break
        count = cut
    return count


@kernel
def _furthest_from_steady(t: np.ndarray) -> tuple[int, float]:
    """Where the share of events so far differs most from the share of time, and by how much."""
    per_event, per_us = 1 / (len(t) - 1), 1 / (t[-1] - t[0])
    cut, most = len(t), 0.0
    for i in range(len(t)):
        lead = i * per_event - (t[i] - t[0]) * per_us
        if abs(lead) > most:
            cut, most = i + (lead > 0), abs(lead)
    return cut, most
