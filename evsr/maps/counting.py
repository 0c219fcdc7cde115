"""Count maps: how many OFF and ON events each pixel has, in a whole recording or per window."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, groupby
from typing import Any

import numpy as np

from evsr.choices import MAP_METHODS, MapMethodName
from evsr.errors import DataError, UsageError
from evsr.events import CHUNK_EVENTS, Events, Stream, check_size, checked_duration
from evsr.sides.mapping import PixelMap
from evsr.spatial.li2019 import MapMethod, enlarge_counts
from evsr.spatial.options import checked_scale, method_and_model
from evsr.windows import windows

# The output may hold this many counts, and more for each event: only a stray time or window is refused.
FREE_COUNTS = 1 << 32
COUNTS_PER_EVENT = 1 << 12


@dataclass(frozen=True)
class CountMap:
    """The half-open span from `start_us` to `stop_us`."""

    start_us: int
    stop_us: int
    counts: np.ndarray
    """int64, (2, height, width), with OFF first. Windows without events share one read-only array."""
    empty: bool


@dataclass(frozen=True)
class CountMaps:
    """Lazy maps: iterate for one `CountMap` after another. Each iteration reads the stream again."""

    stream: Stream
    window_us: int | None
    method: MapMethod | None
    width: int
    height: int
    steps: tuple[dict[str, Any], ...]

    @property
    def pixel_map(self) -> PixelMap:
        scale = self.width // self.stream.width
        return self.stream.pixel_map.then(PixelMap.scaling(scale, scale))

    def __iter__(self) -> Iterator[CountMap]:
        chunks = iter(self.stream)
        first = next(chunks, None)
        nothing = np.broadcast_to(np.int64(0), (2, self.height, self.width))
        if first is None:
            if self.window_us is None:
                origin_us = self.stream.origin_us() or 0
                yield CountMap(origin_us, origin_us, nothing, True)
            return
        due_us = self.stream.grid_start_us(int(first.t[0]), self.window_us)
        for each in self._occupied(self._within_limit(chain([first], chunks), due_us), due_us):
            while self.window_us and due_us < each.start_us:
                yield CountMap(due_us, due_us + self.window_us, nothing, True)
                due_us += self.window_us
            due_us = each.stop_us
            yield replace(each, counts=enlarge_counts(each.counts, self.method)) if self.method else each

    def to_array(self) -> np.ndarray:
        """Load every map, as (windows, 2, height, width)."""
        maps = [each.counts for each in self]
        return np.array(maps, np.int64).reshape(-1, 2, self.height, self.width)

    def edges_us(self) -> np.ndarray:
        """The windows' edges, one more than there are maps. This reads the stream too."""
        plain = replace(self, method=None)
        spans = [(each.start_us, each.stop_us) for each in plain]
        return np.array([spans[0][0] if spans else 0, *(stop_us for _, stop_us in spans)], np.int64)

    def __array__(self, dtype: np.dtype | None = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.to_array(), dtype)

    def _occupied(self, chunks: Iterator[Events], origin_us: int) -> Iterator[CountMap]:
        """The windows that hold events, at the input's size."""
        width, height, window_us = self.stream.width, self.stream.height, self.window_us
        pieces = windows(chunks, window_us, CHUNK_EVENTS, origin_us)
        for offset_us, run in groupby(
            pieces, lambda piece: (piece.start_us - origin_us) // window_us * window_us if window_us else 0
        ):
            counts = np.zeros(2 * height * width, np.int64)
            for piece in run:
                events = piece.events
                np.add.at(counts, (events.p * np.int32(height) + events.y) * width + events.x, 1)
            start_us = origin_us + offset_us
            stop_us = start_us + window_us if window_us else piece.stop_us
            yield CountMap(start_us, stop_us, counts.reshape(2, height, width), False)

    def _within_limit(self, chunks: Iterator[Events], origin_us: int) -> Iterator[Events]:
        size = max(2 * self.width * self.height, COUNTS_PER_EVENT)
        read = 0
        for chunk in chunks:
            allowance = FREE_COUNTS + read * COUNTS_PER_EVENT
            if self.window_us and (int(chunk.t[-1]) - origin_us) // self.window_us >= allowance // size:
                index = (chunk.t - origin_us) // self.window_us
                beyond = index[index >= (allowance + np.arange(len(chunk)) * COUNTS_PER_EVENT) // size]
                if len(beyond):
                    raise DataError(
                        f"{self.stream.name}: would give over {beyond[0]:,} nearly empty maps of "
                        f"{self.width}x{self.height}; use a longer --window, or --start and --stop"
                    )
            read += len(chunk)
            yield chunk


def count_map(
    stream: Stream,
    *,
    window_us: int | None = None,
    scale: int | None = None,
    method: MapMethodName | None = None,
    model: str | os.PathLike[str] | None = None,
) -> CountMaps:
    """Count each pixel's OFF and ON events, in one map or in one per window, empty windows included.

    Windows lie on a grid from the stream's start time, if it was read with one, or else its first event.
    If it was read with `absolute_time`, their edges are multiples of `window_us`.
    With `scale`, maps are enlarged by `nearest`, `bicubic` (the default) or `ssr`, and sum to `scale²` times
    the events. A `model` from `train` implies `ssr`.
    """
    window_us = None if window_us is None else checked_duration(window_us, "window")
    step: dict[str, Any] = {"step": "count-map", "window_us": window_us}
    if scale is None:
        if method is not None or model is not None:
            raise UsageError("a method or model only says how to enlarge count maps; give a scale as well")
        return CountMaps(stream, window_us, None, stream.width, stream.height, (*stream.steps, step))
    scale = checked_scale(scale)
    size = stream.width * scale, stream.height * scale
    check_size(*size)
    name, loaded = method_and_model(method, model, MAP_METHODS, "bicubic")
    step |= {"scale": scale, "method": name} | ({"model": loaded.digest} if loaded else {})
    return CountMaps(stream, window_us, MapMethod.named(name, scale, loaded), *size, (*stream.steps, step))
