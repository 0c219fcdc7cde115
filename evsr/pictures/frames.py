"""The view from the sensor: the events of a window, summed into an image."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from evsr.events import Events
from evsr.pictures import style
from evsr.pictures.page import Page
from evsr.pictures.sheet import Sheet, Size
from evsr.pictures.timeline import Timeline

_FULL_PERCENTILE = 90

Exposure = tuple[np.ndarray, int]
"""A `(2, height, width)` count map and its number of events."""


def still(timeline: Timeline, window_us: int) -> Page:
    camera = _Camera(timeline, window_us)
    return camera.draw(camera.key_us, camera.key)


def animation(timeline: Timeline, window_us: int, starts_us: Sequence[int]) -> Iterator[Page]:
    camera = _Camera(timeline, window_us)
    return map(camera.draw, starts_us, camera.expose(starts_us), strict=False)


class _Camera:
    """Each recording's colour scale is set once, on a busy window, so that animations do not flicker."""

    def __init__(self, timeline: Timeline, window_us: int) -> None:
        self._timeline = timeline
        self._window_us = window_us if timeline.absolute_time else min(window_us, timeline.span_us)
        self._sheet = Sheet(
            [(track.stream.width, track.stream.height) for track in timeline.tracks], timeline.columns
        )
        self.key_us = timeline.lively_us(window_us)
        (self.key,) = self.expose([self.key_us])
        self._fulls = [style.full_count(counts, _FULL_PERCENTILE) for counts, _ in self.key]

    def expose(self, starts_us: Sequence[int]) -> Iterator[tuple[Exposure, ...]]:
        layout = zip(self._timeline.tracks, self._sheet.pools, self._sheet.map_sizes, strict=True)
        each = [
            exposures(track.chunks(), starts_us, self._window_us, pool, size) for track, pool, size in layout
        ]
        return zip(*each, strict=True)

    def draw(self, start_us: int, shots: Sequence[Exposure]) -> Page:
        panels, captions = [], []
        for track, (counts, events), full in zip(self._timeline.tracks, shots, self._fulls, strict=True):
            panels.append(style.colour(counts, full))
            size = f"{track.stream.width}×{track.stream.height}"
            captions.append((track.label, f"{size}, {events:,} events, full colour at {full:,}"))
        marks = [track.marked for track in self._timeline.tracks]
        return self._sheet.page(panels, captions, self._timeline.caption(start_us, self._window_us), marks)


def exposures(
    chunks: Iterable[Events], starts_us: Sequence[int], window_us: int, pool: int, size: Size
) -> Iterator[Exposure]:
    """Count the events of each window, in maps of `size`. Windows may overlap or leave gaps."""
    width, height = size
    # Floats, because they saturate where integers would wrap.
    blank = np.zeros((2, height, width), np.float32)
    unfinished: deque[Exposure] = deque()
    done = 0
    for chunk in chunks:
        last_us = int(chunk.t[-1])
        carried, unfinished = unfinished, deque()
        while (index := done + len(unfinished)) < len(starts_us) and starts_us[index] <= last_us:
            counts, events = carried.popleft() if carried else (blank.copy(), 0)
            stop_us = starts_us[index] + window_us
            part = chunk[chunk.t.searchsorted(starts_us[index]) : chunk.t.searchsorted(stop_us)]
            cells = (part.p.astype(np.intp) * height + part.y // pool) * width + part.x // pool
            np.add.at(counts.reshape(-1), cells, np.float32(1))
            if stop_us <= last_us:
                done += 1
                yield counts, events + len(part)
            else:
                unfinished.append((counts, events + len(part)))
        if done == len(starts_us):
            return
    yield from unfinished
    yield from [(blank, 0)] * (len(starts_us) - done - len(unfinished))
