"""What the loaders of Monash's, MVSEC's and EVREAL's layouts expect: float seconds, and indexed frames."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from evsr.events import MAX_TIME_US, Events, Stream
from evsr.formats.base import Target
from evsr.sides.items import Frame
from evsr.sides.streams import SideStream

# Past 2³³ s, neighbouring float64 values are more than a microsecond apart.
_MAX_FLOAT_US = (1 << 33) * 1_000_000
_LUMA = np.array([0.114, 0.587, 0.299])  # Of blue, green and red, by ITU-R BT.601.


def seconds(t_us: np.ndarray, target: Target) -> np.ndarray:
    for time_us in int(t_us.min(initial=0)), int(t_us.max(initial=0)):
        if not -_MAX_FLOAT_US <= time_us < _MAX_FLOAT_US:
            raise target.error(f"float seconds cannot hold t={time_us} us exactly; use --to dsec")
    return t_us / 1e6


def aligned_frames(stream: Stream) -> list[SideStream[Frame]]:
    """The loaders take one series of frames, of the events' size."""
    return [side for side in stream.sides.frames if side.size == (stream.width, stream.height)][:1]


def grey(frame: Frame, size: tuple[int, int], target: Target) -> np.ndarray:
    """The frame as 8-bit grey. White is an integer type's largest value, or 1 in floats."""
    pixels = frame.whole(size)
    if pixels.ndim == 2 and pixels.dtype == np.uint8:
        return np.ascontiguousarray(pixels)
    target.notice("wrote the frames as 8-bit grey, which is all that the layout holds")
    white = 1 if pixels.dtype.kind == "f" else np.iinfo(pixels.dtype).max
    if pixels.ndim == 3:
        pixels = pixels[..., :3] @ _LUMA if pixels.shape[2] >= 3 else pixels[..., 0]
    return np.rint(np.nan_to_num(pixels / white).clip(0, 1) * 255).astype(np.uint8)


class EventCounter:
    """Finds the events on both sides of each frame's time, as they pass."""

    def __init__(self, times_us: Sequence[int]) -> None:
        self.times_us = np.array(times_us, np.int64)
        self._total = 0
        self._counts = np.zeros(len(times_us), np.int64)
        self._before_us, self._after_us = (np.full(len(times_us), t) for t in (-MAX_TIME_US, MAX_TIME_US))

    def watch(self, chunks: Iterable[Events]) -> Iterator[Events]:
        for chunk in chunks:
            open_at = np.flatnonzero(self._counts == self._total)
            passed = chunk.t.searchsorted(self.times_us[open_at], "right")
            some, not_all = passed > 0, passed < len(chunk)
            self._before_us[open_at[some]] = chunk.t[passed[some] - 1]
            self._after_us[open_at[not_all]] = chunk.t[passed[not_all]]
            self._counts[open_at] += passed
            self._total += len(chunk)
            yield chunk

    def latest(self) -> np.ndarray:
        """The index of the last event that is not after each frame, or 0."""
        return np.maximum(self._counts - 1, 0)

    def nearest(self) -> np.ndarray:
        is_next = self._after_us - self.times_us < self.times_us - self._before_us
        return np.where(is_next & (self._counts < self._total), self._counts, self.latest())
