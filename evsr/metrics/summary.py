"""What `info` says about the events of a recording."""

import numpy as np

from evsr.events import Stream
from evsr.metrics.histogram import Histogram
from evsr.metrics.pixels import PixelCounts
from evsr.metrics.results import Summary

PEAK_BIN_US = 1000


def summarise(stream: Stream) -> Summary:
    """Counts, times, rates and hot pixels, from one pass.

    Times are None without events, and rates are None without a duration. The peak rate is that of the
    busiest millisecond, on a grid that starts at the first event.
    """
    pixels = PixelCounts(stream.width, stream.height)
    events = on_events = peak_events = first_us = last_us = 0
    bins = Histogram.empty()
    for chunk in stream:
        first_us, last_us = first_us if events else int(chunk.t[0]), int(chunk.t[-1])
        events += len(chunk)
        on_events += int(np.count_nonzero(chunk.p))
        pixels.add(chunk)
        bins = bins.then(Histogram.count(chunk.t, first_us, PEAK_BIN_US))
        peak_events = max(peak_events, int(bins.values.max()))
        _, bins = bins.split(bins.index[-1])
    duration_us = last_us - first_us
    mean_rate_hz = events * 1e6 / duration_us if duration_us else None
    hot_counts = pixels.counts[pixels.hot()]
    return {
        "events": events,
        "on_events": on_events,
        "t_first_us": first_us if events else None,
        "t_last_us": last_us if events else None,
        "duration_us": duration_us,
        "mean_rate_hz": mean_rate_hz,
        # The last bin is partial, which in a very short recording could put the peak under the mean.
        "peak_rate_hz": mean_rate_hz and max(peak_events * 1e6 / PEAK_BIN_US, mean_rate_hz),
        "active_pixels": int(np.count_nonzero(pixels.counts)),
        "hot_pixels": len(hot_counts),
        "hot_pixel_events": int(hot_counts.sum()),
    }
