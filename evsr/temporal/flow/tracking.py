"""A stream in, and its windows out, each with its motion.

Windows come in blocks, the unit of parallel work. No block depends on another.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from evsr.errors import notice
from evsr.events import Events, Stream
from evsr.metrics.pixels import hot_events
from evsr.packing import MAX_SPAN_US
from evsr.runtime.random import generator
from evsr.runtime.threads import ordered_map
from evsr.temporal.flow.motion import Flow, Tracker
from evsr.temporal.flow.windowing import adaptive_sizes
from evsr.temporal.settings import Settings
from evsr.windows import Window, windows

_BLOCK_EVENTS = 1 << 17
_MAX_ADDED = 1 << 19  # By one window, which is held whole; twice that on sensors with more pixels.
_MAX_WINDOWS = 256


class TrackedWindow(NamedTuple):
    events: Events
    hot: np.ndarray
    """Which events are from hot pixels. They take no part in the motion."""
    flow: Flow


@dataclass(frozen=True)
class Block:
    """Window `k` is `events[edges[k]:edges[k + 1]]`, and has the motion `flows[k]`."""

    index: int
    events: Events
    hot: np.ndarray
    edges: list[int]
    flows: list[Flow]

    def window(self, k: int) -> TrackedWindow:
        span = slice(self.edges[k], self.edges[k + 1])
        return TrackedWindow(self.events[span], self.hot[span], self.flows[k])

    def velocities(self) -> np.ndarray:
        """Each event's, as complex64 in px/µs."""
        spans = zip(self.flows, pairwise(self.edges), strict=True)
        return np.concatenate([flow.velocities(self.events[first:last]) for flow, (first, last) in spans])


def tracked_blocks(stream: Stream, settings: Settings) -> Iterator[Block]:
    """Every event once, in order. The settings' motion and window apply, and the rate limits a window."""
    size = stream.width, stream.height
    return ordered_map(lambda run: _track(*run, settings, *size), enumerate(_runs(stream, settings)))


def _window_limit(settings: Settings, width: int, height: int) -> int:
    """The most events in a window: enough for a large sensor to show motion, if memory allows."""
    wanted = settings.window_events or max(_BLOCK_EVENTS, min(width * height // 2, 4 * _BLOCK_EVENTS))
    most_added = _MAX_ADDED * (2 if width * height > _MAX_ADDED else 1)
    return min(wanted, int(most_added / max(settings.rate - 1, 1)))


def _runs(stream: Stream, settings: Settings) -> Iterator[list[Window]]:
    """Each block's windows if the user fixed them, and otherwise one long window for `_track` to cut."""
    limit = _window_limit(settings, stream.width, stream.height)
    if settings.window_events is not None and limit < settings.window_events:
        notice(f"{stream.name}: windows hold at most {limit:,} events at rate {settings.rate:g}")
    adaptive = settings.window_us is None and settings.window_events is None
    duration_us = min(settings.window_us or MAX_SPAN_US, MAX_SPAN_US)
    origin_us = stream.grid_origin_us if settings.window_us else None
    run: list[Window] = []
    held = 0
    for window in windows(stream, duration_us, max(limit, _BLOCK_EVENTS) if adaptive else limit, origin_us):
        full = adaptive or held >= _BLOCK_EVENTS or len(run) == _MAX_WINDOWS
        if run and (full or window.stop_us - run[0].start_us > MAX_SPAN_US):
            yield run
            run, held = [], 0
        run.append(window)
        held += len(window.events)
    if run:
        yield run


def _track(index: int, run: list[Window], settings: Settings, width: int, height: int) -> Block:
    """Find a block's hot pixels, its windows and their motion."""
    events = Events.join(window.events for window in run)
    hot = hot_events(events, width, height)
    random = generator(0, index)  # The motion does not depend on the seed.
    tracker = Tracker(settings.motion, width, height, random)
    if settings.window_us is None and settings.window_events is None:
        sizes = [*adaptive_sizes(events, hot, max(width, height), _window_limit(settings, width, height))]
    else:
        sizes = [len(window.events) for window in run]
    edges = [0, *accumulate(sizes)]
    flows = []
    for k, (first, last) in enumerate(pairwise(edges)):
        bounds = (run[k].start_us, run[k].stop_us) if settings.window_us else _bounds(events.t, first, last)
        flows.append(tracker.follow(events[first:last], hot[first:last], *bounds))
    return Block(index, events, hot, edges, flows)


def _bounds(t: np.ndarray, first: int, last: int) -> tuple[int, int]:
    """A window runs up to the next one, unless a silence lies between."""
    start_us, end_us = int(t[first]), int(t[last - 1])
    following_us = int(t[last]) if last < len(t) else end_us
    close = following_us - end_us <= (end_us - start_us) // 8
    return start_us, max(following_us if close else end_us, end_us + 1)
