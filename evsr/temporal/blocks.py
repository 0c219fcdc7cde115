"""Blocks, the unit of parallel work: runs of events, cut into windows whose motion is known."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np

from evsr.errors import notice
from evsr.events import Events, Stream
from evsr.runtime.random import generator
from evsr.temporal import Settings
from evsr.temporal.background import survey
from evsr.temporal.flow.motion import Flow, Tracker
from evsr.temporal.flow.windowing import adaptive_sizes
from evsr.temporal.packing import MAX_SPAN_US
from evsr.temporal.xiang2022.trajectories import Trajectories, trace
from evsr.windows import Window, windows

_BLOCK_EVENTS = 1 << 17
_MAX_ADDED = 1 << 19  # By one window, which is held whole; twice that on sensors with more pixels.
_MAX_WINDOWS = 256


@dataclass(frozen=True)
class Block:
    """Window `k` is `events[edges[k]:edges[k + 1]]`, with `flows[k]` and the motion table `rows[k]`."""

    index: int
    events: Events
    edges: list[int]
    flows: list[Flow]
    rows: list[np.ndarray]
    trajectories: list[Trajectories]
    """Only for the point processes, which need them."""
    hot: np.ndarray
    accompanied: np.ndarray
    chance: float


def window_limit(settings: Settings, width: int, height: int) -> int:
    """The most events in a window: enough for a large sensor to show motion, if memory allows."""
    wanted = settings.window_events or max(_BLOCK_EVENTS, min(width * height // 2, 4 * _BLOCK_EVENTS))
    most_added = _MAX_ADDED * (2 if width * height > _MAX_ADDED else 1)
    return min(wanted, int(most_added / max(settings.rate - 1, 1)))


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
        sizes = adaptive_sizes(events, hot, max(width, height), window_limit(settings, width, height))
    else:
        sizes = [len(window.events) for window in run]
    edges = [0, *accumulate(sizes)]
    flows, trajectories = [], []
    for k, (first, last) in enumerate(pairwise(edges)):
        bounds = (run[k].start_us, run[k].stop_us) if settings.window_us else _bounds(events.t, first, last)
        flows.append(tracker.follow(events[first:last], hot[first:last], *bounds))
        if settings.process != "diffusion":
            trajectories.append(
                trace(events[first:last], hot[first:last], flows[-1], settings.main_threshold)
            )
    rows = [flow.rows() for flow in flows]
    return Block(index, events, edges, flows, rows, trajectories, hot, accompanied, chance)


def _bounds(t: np.ndarray, first: int, last: int) -> tuple[int, int]:
    """A window runs up to the next one, unless a silence lies between."""
    start_us, end_us = int(t[first]), int(t[last - 1])
    following_us = int(t[last]) if last < len(t) else end_us
    close = following_us - end_us <= (end_us - start_us) // 8
    return start_us, max(following_us if close else end_us, end_us + 1)
