"""Events per pixel, and the one rule for which pixels are hot."""

import numpy as np

from evsr.events import Events

HOT_MIN_EVENTS = 30
HOT_RATIO = 4

_NEIGHBOURS = np.array([(dy, dx) for dy in (-1, 0, 1) for dx in (-1, 0, 1) if dy or dx])
_BLOCK_PIXELS = 1 << 15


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

    def add(self, events: Events) -> None:
        # Unlike bincount, this costs nothing per pixel.
        np.add.at(self.counts, pixel_index(events, self._width), 1)

    def hot(self) -> np.ndarray:
        """A mask, indexed by `pixel_index`, of pixels that fire far more than all around them.

        A hot pixel has at least `HOT_MIN_EVENTS` events, and over `HOT_RATIO` times those of each of its
        eight neighbours. Two adjacent pixels that stand out together are hot too. An edge or a line, however
        thin, busies three or more in a row, and so is never hot.
        """
        found = [self._peaks(start) for start in range(0, len(self.counts), _BLOCK_PIXELS)]
        peaks, partners = np.concatenate(found, axis=1)
        mask = np.zeros(len(self.counts), bool)
        mask[peaks] = True
        mask[peaks] = mask[partners]
        return mask

    def _peaks(self, start: int) -> np.ndarray:
        """Pixels of one block that tower over all neighbours but one at most, and that one or themselves."""
        pixels = start + np.flatnonzero(self.counts[start : start + _BLOCK_PIXELS] >= HOT_MIN_EVENTS)
        y, x = pixels // self._width + _NEIGHBOURS[:, :1], pixels % self._width + _NEIGHBOURS[:, 1:]
        inside = (x >= 0) & (x < self._width) & (y >= 0) & (y < self._height)
        around = (y * self._width + x) * inside
        rivals = inside & (HOT_RATIO * self.counts[around] >= self.counts[pixels])
        partners = np.where(rivals.any(axis=0), (around * rivals).sum(axis=0), pixels)
        # With fewer than three neighbours, as on a sensor one pixel wide, a pair cannot stand out.
        peak = rivals.sum(axis=0) < np.minimum(inside.sum(axis=0), 3) - 1
        return np.stack([pixels[peak], partners[peak]])
