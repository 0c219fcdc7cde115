"""A first pass over a recording, to choose what to show of it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from evsr.events import Events, Stream
from evsr.metrics.pixels import PixelCounts, pixel_index

_SAMPLE_EVENTS = 1 << 16
_FEW_EVENTS = 1500  # Too few to recognise a scene by, unless they would cover its every pixel.
_EVENTS_PER_BUSY_PIXEL = 0.4
_MIN_RUN = 16  # Fewer sampled events than this say little about the rate.


def thinned(chunks: Iterable[Events], most: int = _SAMPLE_EVENTS) -> tuple[Events, int]:
    """At most `most` events, and the power of two `stride` such that they are every `stride`th."""
    parts: list[Events] = []
    seen, stride = 0, 1
    for chunk in chunks:
        # Indexing copies, where a slice would keep the whole chunk alive.
        if len(picked := np.arange(-seen % stride, len(chunk), stride)):
            parts.append(chunk[picked])
        seen += len(chunk)
        while seen > most * stride:
            parts, stride = [Events.join(parts)[::2]], 2 * stride
    return Events.join(parts), stride


@dataclass(frozen=True)
class Survey:
    first_us: int
    last_us: int
    hot: np.ndarray
    """The hot pixels, as `pixel_index` numbers them."""
    times_us: np.ndarray
    """Every `stride`th timestamp, without those of hot pixels unless there are no others."""
    stride: int
    frame_events: float
    """About how many events draw the scene's edges without smearing them."""

    @classmethod
    def of(cls, stream: Stream) -> Survey | None:
        """Read the stream once. None if it has no events."""
        pixels = PixelCounts(stream.width, stream.height)
        last_us = 0

        def counted(chunk: Events) -> Events:
            nonlocal last_us
            pixels.add(chunk)
            last_us = int(chunk.t[-1])
            return chunk

        sample, stride = thinned(map(counted, stream))
        if not len(sample):
            return None
        hot = pixels.hot()
        times_us = sample.t[~hot[pixel_index(sample, stream.width)]]
        counts = pixels.counts[(pixels.counts > 0) & ~hot].astype(float)
        # This many pixels would be active if all were equally so; thin background noise adds little.
        busy_pixels = counts.sum() ** 2 / max(np.square(counts).sum(), 1)
        frame_events = max(_EVENTS_PER_BUSY_PIXEL * busy_pixels, min(_FEW_EVENTS, len(counts)), 1)
        times_us = times_us if len(times_us) else sample.t
        return cls(int(sample.t[0]), last_us, np.flatnonzero(hot), times_us, stride, frame_events)

    def window_us(self) -> int:
        """A round duration that typically holds `frame_events`; typical for an event, so silence is moot."""
        run = max(round(self.frame_events / self.stride), _MIN_RUN if self.stride > 1 else 1)
        spans_us = self.times_us[run:] - self.times_us[:-run]
        # A flash of every pixel, or a coarse clock, puts whole runs on one timestamp.
        spans_us = spans_us[spans_us > 0]
        if not len(spans_us):
            return self.last_us - self.first_us + 1
        span_us = max(1.0, float(np.quantile(spans_us, 0.3)) * self.frame_events / (run * self.stride))
        decade = 10 ** math.floor(math.log10(span_us))
        return decade * min((1, 2, 3, 5, 10), key=lambda step: abs(math.log(step * decade / span_us)))

    def lively_us(self, window_us: int, first_us: int, last_us: int) -> int:
        """The start of a busy window between these times. The very busiest is often a flash or a glitch."""
        times_us = self.times_us[(self.times_us >= first_us) & (self.times_us <= last_us)]
        if not len(times_us):
            return first_us
        half_us = min(window_us // 2, last_us - first_us)
        around = times_us.searchsorted(times_us + half_us, "right") - times_us.searchsorted(
            times_us - half_us
        )
        middle_us = int(times_us[np.argsort(around, kind="stable")[len(around) * 3 // 4]])
        return max(first_us, min(middle_us - half_us, last_us + 1 - window_us))
