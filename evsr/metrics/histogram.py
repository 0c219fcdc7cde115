"""Sparse time histograms: empty bins are not stored, so silence costs nothing."""

from dataclasses import dataclass

import numpy as np

# A binary search per bin edge beats a division per event from about this many events a bin.
_DENSE_EVENTS_PER_BIN = 16


@dataclass(frozen=True)
class Histogram:
    """Integer `values` of the bins numbered `index`, which strictly increases. Other bins hold zero."""

    index: np.ndarray
    values: np.ndarray

    @classmethod
    def empty(cls) -> Histogram:
        return cls(np.empty(0, np.int64), np.empty(0, np.int64))

    @classmethod
    def count(cls, t: np.ndarray, origin_us: int, bin_us: int) -> Histogram:
        """Count sorted timestamps on the grid whose bin 0 starts at `origin_us`."""
        if not len(t):
            return cls.empty()
        first, last = ((int(end) - origin_us) // bin_us for end in (t[0], t[-1]))
        if (last - first) * _DENSE_EVENTS_PER_BIN < len(t):
            index = np.arange(first, last + 1)
            starts = t.searchsorted(origin_us + index * bin_us)
        else:
            each = (t - origin_us) // bin_us
            starts = np.concatenate([[0], np.flatnonzero(each[1:] != each[:-1]) + 1])
            index = each[starts]
        return cls(index, np.concatenate([starts[1:], [len(t)]]) - starts)

    def __len__(self) -> int:
        return len(self.index)

    def then(self, later: Histogram) -> Histogram:
        """Append bins that start at or after the last of these."""
        if not len(self) or not len(later):
            return self if len(self) else later
        shared = int(self.index[-1] == later.index[0])
        values = np.concatenate([self.values, later.values[shared:]])
        values[len(self) - 1] += shared * later.values[0]
        return Histogram(np.concatenate([self.index, later.index[shared:]]), values)

    def split(self, index: int) -> tuple[Histogram, Histogram]:
        """The bins before `index`, and the rest."""
        at = self.index.searchsorted(index)
        return Histogram(self.index[:at], self.values[:at]), Histogram(self.index[at:], self.values[at:])

    def at(self, index: np.ndarray) -> np.ndarray:
        """The values of the bins numbered `index`."""
        if not len(self):
            return np.zeros(len(index), np.int64)
        nearest = np.minimum(self.index.searchsorted(index), len(self) - 1)
        return self.values[nearest] * (self.index[nearest] == index)
