"""New events, in the order that the network predicts, at the pace of the input.

The input is cut into short segments. Each takes the new events that are predicted within it, and deals them
evenly to its own timestamps. So the rate curve keeps its fine detail, and no event lands in a silence.
"""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from evsr.events import MAX_TIME_US, Events, Tick
from evsr.runtime.jit import kernel

_SEGMENT_EVENTS = 4096
_SEGMENT_US = 10_000
_TOLERANCE = 0.045  # How far a segment may be from the gain.
# To meet that, its end moves by at most this many standard deviations of its count, or this share of it.
_LEEWAY, _LEEWAY_SHARE = 2.0, 0.1
_SILENCE_US = 2000  # No event is moved across a gap this long to meet the tolerance.
_MOST_FAN_US = 250  # Events dealt to one timestamp are fanned out over at most this, to keep their order.


class Beat(NamedTuple):
    """What one run of input events gives."""

    input_us: np.ndarray
    scene_us: np.ndarray
    """The times of those that set the pace."""
    new: Events
    """Sorted by predicted time."""
    fixed: Events
    """Sorted events that keep their times, which are among the inputs'."""
    next_us: int | None = None
    """When the next run begins, unless a silence comes first."""


def paced(beats: Iterable[Beat], gain: float, reach: int) -> Iterator[Events]:
    """New events may pass `reach` inputs in time."""
    recent_us = waiting = np.empty(0, np.int64)
    held, fixed, start, stop = Events.empty(), Events.empty(), 0, 0
    done_us = -MAX_TIME_US
    for beat in chain(beats, [None]):
        horizon_us = MAX_TIME_US + 1
        if beat is not None:
            if stop + len(beat.new) > len(held):
                held, start, stop = (
                    _with_room(held[start:stop], stop - start + 2 * len(beat.new)),
                    0,
                    stop - start,
                )
            stop += len(beat.new)
            _merge(beat.new.columns, held[start:stop].columns)
            recent_us = np.concatenate([recent_us, beat.input_us])[-reach:]
            waiting, fixed = np.concatenate([waiting, beat.scene_us]), Events.join([fixed, beat.fixed])
            horizon_us = int(recent_us[0])
        t = held.t[start:stop]
        if len(waiting):
            # Within one long burst, what is held must still be let go.
            ready = max(int(waiting.searchsorted(horizon_us)), len(waiting) - reach)
            used, dealt = _deal(waiting, ready, t, gain, int(gain * reach))
            waiting = waiting[used:]
        else:
            dealt = int(t.searchsorted(horizon_us))
            t[:dealt].clip(done_us, recent_us[-1] if len(recent_us) else None, t[:dealt])
        done_us = min(horizon_us, int(waiting[0])) if len(waiting) else horizon_us
        due = int(fixed.t.searchsorted(done_us, "right"))
        yield merged(held[start : start + dealt], fixed[:due])
        start, fixed = start + dealt, fixed[due:]


def paced_at_once(beats: Iterable[Beat]) -> Iterator[Events]:
    """For a stream with a lag, whose runs are short: each is one segment, and is followed by a tick."""
    for input_us, scene_us, new, fixed, next_us in beats:
        times, t = scene_us if len(scene_us) else input_us, np.empty_like(new.t)
        _fan(times, 0, len(times), t, 0, len(t))
        yield merged(Events(t, new.x, new.y, new.p), fixed)
        yield Tick() if next_us is None else Tick(next_us)


def merged(events: Events, others: Events) -> Events:
    """Two sorted runs as one."""
    if not len(others):
        return events
    both = _with_room(events, len(others))
    _merge(others.columns, both.columns)
    return both


def thinned(events: Events, total: int, rng: np.random.Generator) -> Events:
    """One event at random from each of `total` equal runs."""
    if total >= len(events):
        return events
    borders = np.arange(total + 1) * len(events) // max(total, 1)
    return events[rng.integers(borders[:-1], borders[1:])]


def _with_room(events: Events, room: int) -> Events:
    longer = Events.empty(len(events) + room)
    for target, source in zip(longer.columns, events.columns, strict=True):
        target[: len(source)] = source
    return longer


@kernel
def _merge(new: tuple[np.ndarray, ...], held: tuple[np.ndarray, ...]) -> None:
    """Merge from the back into columns that end in just enough room, so that only the overlap moves."""
    (new_t, new_x, new_y, new_p), (t, x, y, p) = new, held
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
            stop = dealt
            while stop < len(t) and t[stop] <= times[last - 1] + gap_us // 2:
                stop += 1
            if gap_us < _SILENCE_US:
                fair = gain * (last - first)
                leeway = int(max(gain * _LEEWAY * np.sqrt(last - first), _LEEWAY_SHARE * fair))
                wanted = min(
                    max(stop - dealt, int(fair * (1 - _TOLERANCE))), int(fair * (1 + _TOLERANCE)) + 1
                )
                stop = min(max(dealt + wanted, stop - leeway), stop + leeway, len(t))
            stop = max(stop, dealt, len(t) - int(gain * (len(times) - last)) - slack)
        _fan(times, first, last, t, dealt, stop)
        first, dealt = last, stop
    return first, dealt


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
