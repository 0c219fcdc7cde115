"""Events per pixel, and the one rule for which pixels are hot.

A cluster of touching pixels is hot if it fits in 3×3, and its quietest pixel has at least `HOT_MIN_EVENTS`
events and over `HOT_RATIO` times those of every pixel around it. One pixel is a cluster too. An edge,
a line or the trail of a small object busies more than three pixels in a row, and so is not hot.
"""

import numpy as np

from evsr.events import Events, Stream
from evsr.runtime.jit import loop

HOT_MIN_EVENTS = 30
HOT_RATIO = 4
HOT_SIDE = 3

_BLOCK_PIXELS = 1 << 15

_blank_counts: list[np.ndarray] = []
"""One for each thread that has needed it at a time. Clearing a new one would cost more than a small block."""


def pixel_index(events: Events, width: int) -> np.ndarray:
    """Each event's position in a flattened image."""
    index = events.y * np.uint32(width)
    index += events.x
    return index.astype(np.intp)


class PixelCounts:
    """How often each pixel fired, both polarities together."""

    def __init__(self, width: int, height: int) -> None:
        self._width, self._height = width, height
        self.counts = np.zeros(width * height, np.int64)
        """Indexed by `pixel_index`."""

    @classmethod
    def of(cls, stream: Stream) -> PixelCounts:
        pixels = cls(stream.width, stream.height)
        for chunk in stream:
            pixels.add(chunk)
        return pixels

    def add(self, events: Events) -> None:
        # Unlike bincount, this costs nothing per pixel.
        np.add.at(self.counts, pixel_index(events, self._width), 1)

    def hot(self) -> np.ndarray:
        """A mask of the hot pixels, indexed by `pixel_index`."""
        mask = np.zeros(len(self.counts), bool)
        for start in range(0, len(self.counts), _BLOCK_PIXELS):
            suspects = self._suspects(start)
            hot = _room_for_clusters(suspects)
            mask[hot[: _find_clusters(suspects, self.counts, self._width, self._height, hot)]] = True
        return mask

    def hot_alone(self) -> np.ndarray:
        """The same, for the pixels that are a hot cluster by themselves."""
        mask, counts = self.hot(), self.counts.reshape(self._height, self._width)
        for pixel in np.flatnonzero(mask):
            y, x = divmod(pixel, self._width)
            around = counts[max(y - 1, 0) : y + 2, max(x - 1, 0) : x + 2]
            mask[pixel] = np.count_nonzero(HOT_RATIO * around >= counts[y, x]) == 1
        return mask

    def _suspects(self, start: int) -> np.ndarray:
        """One block's busy pixels with a quiet one near on every side: few enough to do without numba."""
        pixels = start + np.flatnonzero(self.counts[start : start + _BLOCK_PIXELS] >= HOT_MIN_EVENTS)
        steps = np.arange(1, HOT_SIDE + 1)[:, None]
        for right, down in ((1, 0), (0, 1), (-1, 0), (0, -1)):
            x, y = pixels % self._width + right * steps, pixels // self._width + down * steps
            inside = (x >= 0) & (x < self._width) & (y >= 0) & (y < self._height)
            near = self.counts[(y * self._width + x) * inside] * inside
            pixels = pixels[HOT_RATIO * near.min(axis=0) < self.counts[pixels]]
        return pixels


def hot_events(events: Events, width: int, height: int) -> np.ndarray:
    """Which events are at pixels that these events alone make hot. The cost ignores the sensor's area."""
    flags = np.zeros(len(events), bool)
    if len(events) < HOT_MIN_EVENTS:
        return flags
    counts = _take_blank_counts(width * height)
    busy = np.empty(len(events) // HOT_MIN_EVENTS + 1, np.intp)
    busy = busy[: _count(events.x, events.y, width, counts, busy)]
    hot = _room_for_clusters(busy)
    counts[hot[: _find_clusters.compiled(busy, counts, width, height, hot)]] = -1
    _flag_and_clear(events.x, events.y, width, counts, flags)
    _blank_counts.append(counts)
    return flags


def _take_blank_counts(pixels: int) -> np.ndarray:
    try:
        counts = _blank_counts.pop()
    except IndexError:
        return np.zeros(pixels, np.int32)
    return counts if len(counts) == pixels else np.zeros(pixels, np.int32)


def _room_for_clusters(suspects: np.ndarray) -> np.ndarray:
    return np.empty(HOT_SIDE**2 * len(suspects), np.intp)


@loop(15_000)
def _find_clusters(suspects: np.ndarray, counts: np.ndarray, width: int, height: int, hot: np.ndarray) -> int:
    """List in `hot` the pixels of each hot cluster whose quietest pixel is a suspect, and count them."""
    found = 0
    for suspect in suspects:
        quietest = counts[suspect]
        top = bottom = suspect // width
        left = right = suspect % width
        hot[found] = suspect
        visited, end = found, found + 1
        possible, bordered = True, False
        while possible and visited < end:
            y, x = divmod(hot[visited], width)
            visited += 1
            for row in range(max(y - 1, 0), min(y + 2, height)):
                for column in range(max(x - 1, 0), min(x + 2, width)):
                    other = row * width + column
                    if HOT_RATIO * counts[other] < quietest:
                        bordered = True
                        continue
                    top, bottom = min(top, row), max(bottom, row)
                    left, right = min(left, column), max(right, column)
                    possible = counts[other] >= quietest and max(bottom - top, right - left) < HOT_SIDE
                    if not possible:
                        break
                    member = found
                    while member < end and hot[member] != other:
                        member += 1
                    hot[member], end = other, max(end, member + 1)
                if not possible:
                    break
        if possible and bordered:
            found = end
    return found


@loop(0)
def _count(x: np.ndarray, y: np.ndarray, width: int, counts: np.ndarray, busy: np.ndarray) -> int:
    """Count events, list in `busy` the pixels that have enough to be hot, and count those."""
    found = 0
    for i in range(len(x)):
        pixel = np.uint64(y[i]) * np.uint64(width) + np.uint64(x[i])
        counts[pixel] += 1
        if counts[pixel] == HOT_MIN_EVENTS:
            busy[found] = pixel
            found += 1
    return found


@loop(0)
def _flag_and_clear(x: np.ndarray, y: np.ndarray, width: int, counts: np.ndarray, flags: np.ndarray) -> None:
    """Flag the events at pixels with negative counts, and leave the counts blank."""
    for i in range(len(x)):
        flags[i] = counts[np.uint64(y[i]) * np.uint64(width) + np.uint64(x[i])] < 0
    for i in range(len(x)):
        counts[np.uint64(y[i]) * np.uint64(width) + np.uint64(x[i])] = 0
