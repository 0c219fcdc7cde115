"""Motion for a stream with a lag, whose windows cannot wait to fill, and so end at the newest event."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from evsr.events import Events
from evsr.metrics.pixels import hot_events
from evsr.packing import MAX_SPAN_US
from evsr.runtime.random import generator
from evsr.temporal.flow.motion import Flow, Tracker
from evsr.temporal.flow.windowing import adaptive_sizes
from evsr.temporal.settings import Settings
from evsr.windows import Padded

_RENEWED = 0.5
"""The motion is found again once this share of a window is new."""


class RecentMotion:
    """`report` receives each window's `Flow.rows`."""

    def __init__(
        self, settings: Settings, width: int, height: int, report: Callable[[Iterable[np.ndarray]], None]
    ) -> None:
        self._settings, self._size, self._report = settings, (width, height), report
        self._tracker = Tracker(settings.motion, width, height, generator(0, 0))
        self._flow: Flow | None = None
        self._due = 0

    def velocities(self, position: int, block: Padded) -> np.ndarray:
        """For a block that starts at `position` in the stream. Its margins get none."""
        events, own = block.events, slice(block.first, block.last)
        if self._flow is None or position + len(events) >= self._due:
            self._flow = self._follow(events)
            self._due = position + len(events) + int(_RENEWED * len(self._flow.region))
            self._report(flow.rows() for flow in [self._flow])
        flow = self._flow
        region = flow.grid.regions(events[own], flow.middle_us, flow.whole)
        found = np.zeros(len(events), np.complex64)
        found[own] = replace(flow, region=region).velocities(events[own])
        return found

    def _follow(self, events: Events) -> Flow:
        settings, stop_us = self._settings, int(events.t[-1]) + 1
        hot = hot_events(events, *self._size)
        first = int(events.t.searchsorted(stop_us - min(settings.window_us or MAX_SPAN_US, MAX_SPAN_US)))
        count = min(settings.window_events or len(events), len(events) - first)
        if settings.window_us is None and settings.window_events is None:
            backwards = events[-count:][::-1]
            backwards = Events(-backwards.t, backwards.x, backwards.y, backwards.p)
            count = next(adaptive_sizes(backwards, hot[-count:][::-1], max(self._size), count))
        return self._tracker.follow(events[-count:], hot[-count:], int(events.t[-count]), stop_us)
