"""The background-activity filter (Delbruck 2008)."""

from collections.abc import Callable

import numpy as np

from evsr.events import Events, Stream, checked_duration
from evsr.filters.removal import filtered
from evsr.runtime.jit import kernel

_Columns = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]


def drop_noise(stream: Stream, window_us: int) -> Stream:
    """Keep an event only if one of its eight neighbours fired less than `window_us` before it.

    Support comes from earlier events of either polarity, whether or not those were kept.
    """
    window_us = checked_duration(window_us, "the noise window")

    def start_pass() -> Callable[[Events], Events]:
        # A border of pixels that never fire spares the kernel its edge cases.
        last_us = np.full((stream.height + 2, stream.width + 2), np.iinfo(np.int64).min)

        def keep(chunk: Events) -> Events:
            kept = Events.empty(len(chunk))
            return kept[: _keep_supported(chunk.columns, last_us, window_us, kept.columns)]

        return keep

    step = {"step": "drop_noise", "window_us": window_us}
    return filtered(stream, step, start_pass, lambda: f"as noise, with no neighbour within {window_us}us")


@kernel
def _keep_supported(events: _Columns, last_us: np.ndarray, window_us: int, kept: _Columns) -> int:
    (t, x, y, p), (kept_t, kept_x, kept_y, kept_p) = events, kept
    count = 0
    for i in range(len(t)):
        left, top = x[i], y[i]
        newest = max(last_us[top + 1, left], last_us[top + 1, left + 2])
        for dx in range(3):
            newest = max(newest, last_us[top, left + dx], last_us[top + 2, left + dx])
        last_us[top + 1, left + 1] = t[i]
        kept_t[count], kept_x[count], kept_y[count], kept_p[count] = t[i], x[i], y[i], p[i]
        count += newest > t[i] - window_us
    return count
