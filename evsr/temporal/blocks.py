"""Blocks, the unit of parallel work: runs of events, cut into windows whose motion is known."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np

from evsr.errors import notice
from evsr.events import Events, Stream
from evsr.temporal import Settings
from evsr.temporal.background import survey
from evsr.temporal.chance import generator
from evsr.temporal.motion import Flow, Tracker
from evsr.temporal.packing import MAX_SPAN_US
from evsr.temporal.trajectories import Trajectories, trace
from evsr.windows import Window, windows

_BLOCK_EVENTS = 1 << 17
_MAX_ADDED = 1 << 20  # By one window, which is held whole.
_MAX_WINDOWS = 256
_FIRST_WINDOW_EVENTS = 2048
_LEAST_WINDOW_EVENTS = 256
_SHARPNESS = [0.5]
_SILENCE_US = 100_000


@dataclass(frozen=True)
class Block:
    """Window `k` is `events[edges[k]:edges[k + 1]]`, with `flows[k]` and the motion table `rows[k]`."""

    index: int
    events: Events
    edges: list[int]
    flows: list[Flow]
    rows: list[np.ndarray]
    trajectories: list[Trajectories]
    main: np.ndarray
    hot: np.ndarray
    accompanied: np.ndarray
    chance: float


def window_limit(settings: Settings, width: int, height: int) -> int:
    """The most events in a window: enough for a large sensor to show motion, if memory allows."""
    wanted = settings.window_events or max(_BLOCK_EVENTS, min(width * height // 2, 4 * _BLOCK_EVENTS))
    return min(wanted, int(_MAX_ADDED / max(settings.rate - 1, 1)))


def runs(stream: Stream, settings: Settings) -> Iterator[list[Window]]:
    """Each block's windows if the user fixed them, and otherwise one long window for `track` to cut."""
    limit = window_limit(settings, stream.width, stream.height)
    if settings.window_events is not None and limit < settings.window_events:
        notice(f"{stream.name}: windows hold at most {limit:,} events at rate {settings.rate:g}")
    adaptive = settings.window_us is None and settings.window_events is None
    duration_us = min(settings.window_us or MAX_SPAN_US, MAX_SPAN_US)
    run: list[Window] = []
    held = 0
    for window in windows(stream, duration_us, max(limit, _BLOCK_EVENTS) if adaptive else limit):
        full = adaptive or held >= _BLOCK_EVENTS or len(run) == _MAX_WINDOWS
        if run and (full or window.stop_us - run[0].start_us > MAX_SPAN_US):
            yield run
            run, held = [], 0
        run.append(window)
        held += len(window.events)
    if run:
        yield run


def track(index: int, run: list[Window], settings: Settings, width: int, height: int) -> Block:
    """Find a block's hot pixels, its windows and their motion."""
    events = Events.join(window.events for window in run)
    hot, accompanied, chance = survey(events, width, height)
    random = generator(0, index)  # The motion does not depend on the seed.
    tracker = Tracker(settings.motion, width, height, random)
    if settings.window_us is None and settings.window_events is None:
        sizes = _adaptive_sizes(events, hot, tracker, window_limit(settings, width, height))
    else:
        sizes = [len(window.events) for window in run]
    edges = [0, *accumulate(sizes)]
    flows, trajectories, main = [], [], np.zeros(len(events), bool)
    for k, (first, last) in enumerate(pairwise(edges)):
        bounds = (run[k].start_us, run[k].stop_us) if settings.window_us else _bounds(events.t, first, last)
        flows.append(tracker.follow(events[first:last], hot[first:last], *bounds))
        trajectories.append(trace(events[first:last], hot[first:last], flows[-1]))
        counts = np.diff(trajectories[-1].edges)
        main[first:last][trajectories[-1].members] = np.repeat(counts >= settings.main_threshold, counts)
    rows = [tracker.rows(flow) for flow in flows]
    return Block(index, events, edges, flows, rows, trajectories, main, hot, accompanied, chance)


def _adaptive_sizes(events: Events, hot: np.ndarray, tracker: Tracker, limit: int) -> list[int]:
    """Size each window so that the scene travels a few times the width of its edges.

    Sizes are in events, which a scene makes in proportion to the distance it travels, at any speed.
    """
    sizes: list[int] = []
    first, size, tries = 0, min(_FIRST_WINDOW_EVENTS, limit), 0
    while first < len(events):
        left = len(events) - first
        wanted = min(-(-left // max(1, round(left / size))), limit)
        count = _steady_count(events.t[first : first + wanted])
        sharpness = tracker.sharpness(events[first : first + count], hot[first : first + count])
        growth = min(max(sharpness / _SHARPNESS[0], 0.7) ** 1.5, 2.5)
        size = int(min(max(count * growth, size / 2, _LEAST_WINDOW_EVENTS), limit))
        tries += 1
        too_short = growth > 1.4 and count == wanted < min(left, limit)
        too_long = growth < 0.6 and count > 2 * _LEAST_WINDOW_EVENTS
        if not (too_short or too_long) or tries > (2 if sizes else 6):
            sizes.append(count)
            first, tries = first + count, 0
    return sizes


def _steady_count(t: np.ndarray) -> int:
    """How many events come before a silence or a sharp change of rate, which no window should span."""
    while len(t) > 1 and t[-1] > t[0]:
        lead = np.arange(len(t)) / (len(t) - 1) - (t - t[0]) / (t[-1] - t[0])
        at = int(np.abs(lead).argmax())
        count = at + 1 if lead[at] > 0 else at
        worthwhile = min(count, len(t) - count) >= _LEAST_WINDOW_EVENTS or t[-1] - t[0] > _SILENCE_US
        if abs(lead[at]) < 0.4 or not worthwhile:
            break
        t = t[:count]
    return len(t)


def _bounds(t: np.ndarray, first: int, last: int) -> tuple[int, int]:
    """A window runs up to the next one, unless a silence lies between."""
    start_us, end_us = int(t[first]), int(t[last - 1])
    following_us = int(t[last]) if last < len(t) else end_us
    close = following_us - end_us <= (end_us - start_us) // 8
    return start_us, max(following_us if close else end_us, end_us + 1)
