"""Undoing the wraps of a clock with few bits."""

from dataclasses import dataclass

import numpy as np


@dataclass
class Clock:
    """An unsigned counter of `bits` bits, followed from one block to the next.

    A fall is a wrap if that leaves a step of under `wrap_step` ticks. After a wrap, a rise to within
    `late` ticks of a whole period is a late value from before it.
    """

    bits: int
    wrap_step: int
    late: int = 0
    _last: int | None = None
    _wraps: int = 0

    def unwrap(self, ticks: np.ndarray, offset: int = 0) -> np.ndarray:
        """The next values of the counter as int64, with the wraps so far and `offset` added."""
        values = ticks.astype(np.int64)
        if not len(values):
            return values
        period = 1 << self.bits
        previous = int(values[0]) if self._last is None else self._last
        self._last = int(values[-1])
        offset += self._wraps * period
        highest = max(previous, int(ticks.max()))
        if highest > period - self.wrap_step and min(previous, int(ticks.min())) < self.wrap_step:
            values += self._new_wraps(np.diff(values, prepend=previous)) * period
        if offset:
            values += offset
        return values

    def _new_wraps(self, steps: np.ndarray) -> np.ndarray:
        period = 1 << self.bits
        changes = (steps + period < self.wrap_step).astype(np.int64) - (period - steps < self.late)
        wraps = self._wraps + np.cumsum(changes)
        wraps -= np.minimum(np.minimum.accumulate(wraps), 0)  # Nothing is late from before the start.
        before, self._wraps = self._wraps, int(wraps[-1])
        return wraps - before
