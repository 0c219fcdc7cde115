"""New events, in the order that the network predicts, at the pace of the input.

The input is cut into short segments. Each takes the new events that are predicted within it, and deals them
evenly to its own timestamps. So the rate curve keeps its fine detail, and no event lands in a silence.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from evsr.events import Events
from evsr.runtime.jit import kernel

_SEGMENT_EVENTS = 4096
_SEGMENT_US = 10_000
_TOLERANCE = 0.045  # How far a segment, and all that follows it, may be from the gain.
_SILENCE_US = 2000  # No event is moved across a gap this long to meet the tolerance.
_MOST_FAN_US = 250  # Events dealt to one timestamp are fanned out over at most this, to keep their order.


def paced(pieces: Iterable[tuple[np.ndarray, Events]], gain: float, lag: int) -> Iterator[Events]:
    """Each piece is a run of input times and their sorted new events, which may pass `lag` inputs in time."""
    waiting = np.empty(0, np.int64)
    held, start, stop = Events.empty(), 0, 0
    for times, new in pieces:
        if stop + len(new) > len(held):
            room = Events.empty(2 * (stop - start + len(new)))
            for target, source in zip(room.columns, held[start:stop].columns, strict=True):
                target[: len(source)] = source
            held, start, stop = room, 0, stop - start
        stop += len(new)
        _merge(*new.columns, *held[start:stop].columns)
        waiting = np.concatenate([waiting, times])
        used, dealt = _deal(waiting, len(waiting) - lag, held.t[start:stop], gain, round(gain * lag))
        waiting = waiting[used:]
        yield held[start : start + dealt]
        start += dealt
    _deal(waiting, len(waiting), held.t[start:stop], gain, round(gain * lag))
    yield held[start:stop]


@kernel
def _merge(
    new_t: np.ndarray,
    new_x: np.ndarray,
    new_y: np.ndarray,
    new_p: np.ndarray,
    t: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    p: np.ndarray,
) -> None:
    """Merge from the back into columns that end in just enough room, so that only the overlap moves."""
    old = len(t) - len(new_t) - 1
    for n in range(len(new_t) - 1, -1, -1):
        while old >= 0 and t[old] > new_t[n]:
            at = old + n + 1
            t[at], x[at], y[at], p[at] = t[old], x[old], y[old], p[old]
            old -= 1
        at = old + n + 1
        t[at], x[at], y[at], p[at] = new_t[n], new_x[n], new_y[n], new_p[n]


@kernel
def _deal(times: np.ndarray, ready: int, t: np.ndarray, gain: float, slack: int) -> tuple[int, int]:
    """Overwrite predicted times `t` with final ones, for whole segments of `times[:ready]`.

    At most `slack` more events stay than the remaining inputs account for. Returns how many inputs and how
    many new events are done.
    """
    first = dealt = 0
    while first < ready:
        last = first + 1
        while last < ready and (
            times[last] == times[last - 1]
            or (last - first < _SEGMENT_EVENTS and times[last] - times[first] < _SEGMENT_US)
        ):
            last += 1
        if last == ready < len(times) and first:
            break
        stop = len(t)
        if last < len(times):
            gap_us = times[last] - times[last - 1]
            own, later = gain * (last - first), gain * (len(times) - last)
            stop = dealt
            while stop < len(t) and t[stop] <= times[last - 1] + gap_us // 2:
                stop += 1
            if gap_us < _SILENCE_US:
                stop = dealt + _about(stop - dealt, own)
                stop = len(t) - _about(len(t) - stop, later)
            stop = max(stop, dealt, len(t) - int(later) - slack)
        _fan(times, first, last, t, dealt, stop)
        first, dealt = last, stop
    return first, dealt


@kernel(inline="always")
def _about(count: int, fair: float) -> int:
    return min(max(count, int(fair * (1 - _TOLERANCE))), int(fair * (1 + _TOLERANCE)) + 1)


@kernel(inline="always")
def _fan(times: np.ndarray, first: int, last: int, t: np.ndarray, start: int, stop: int) -> None:
    share = (stop - start) / (last - first)
    at = start
    for i in range(first, last):
        gap = times[i + 1] - times[i] if i + 1 < len(times) else 0
        if gap or i + 1 == last:
            end = stop if i + 1 == last else start + int((i + 1 - first) * share + 0.5)
            step = min(gap, end - at, _MOST_FAN_US) / max(end - at, 1)
            for n in range(end - at):
                t[np.uint64(at + n)] = times[i] + int(n * step)
            at = end
