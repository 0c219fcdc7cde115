"""Undoing the wraps of a clock with few bits."""

from dataclasses import dataclass

import numpy as np

MINUTE_US = 60_000_000


@dataclass
class Clock:
    """An unsigned counter of `bits` bits, followed from one block to the next.

    A fall is a wrap if that leaves a step of under `wrap_step` ticks, and one that is like those before
    it: under `usual_step`, or at most twice the longest. Otherwise it stays a fall, which is a restart.
    After a wrap, a rise to within `late` ticks of a whole period is a late value from before it.
    """

    bits: int
    wrap_step: int
    usual_step: int
    late: int = 0
    trusting: bool = False
    """Whether the file's writer vouches that the clock never restarts, so that any step may be unusual."""
    trusted: bool = False
    """Whether that has mattered."""
    _longest: int = 0
    _last: int | None = None
    _wraps: int = 0

    @property
    def offset(self) -> int:
        """The ticks that the wraps so far have added."""
        return self._wraps << self.bits

    def passes(self, first: int, last: int, widest_step: int) -> bool:
        """Follow a run of values without seeing them, if they need only `offset`. Otherwise, `unwrap` it."""
        if 2 * max(widest_step, 0 if self._last is None else abs(first - self._last)) >= self.usual_step:
            return False
        self._last = last
        return True

    def unwrap(self, ticks: np.ndarray, offset: int = 0) -> np.ndarray:
        """The next values of the counter as int64, with the wraps so far and `offset` added."""
        values = ticks.astype(np.int64)
        if not len(values):
            return values
        period = 1 << self.bits
        previous = int(values[0]) if self._last is None else self._last
        self._last = int(values[-1])
        offset += self.offset
        lowest, highest = min(previous, int(ticks.min())), max(previous, int(ticks.max()))
        if (
            2 * (highest - lowest) >= self.usual_step
        ):  # Otherwise no step is a wrap, or long enough to matter.
            steps = np.diff(values, prepend=previous)
            if highest - lowest > period - self.wrap_step:
                values += self.follow(steps)
            else:
                self._longest = max(self._longest, int(steps.max()))
        if offset:
            values += offset
        return values

    def follow(self, steps: np.ndarray) -> np.ndarray:
        """The ticks that wraps add to `offset` after each step. Steps under half the usual can be omitted."""
        period = 1 << self.bits
        is_late, is_wrap = period - steps < self.late, steps + period < self.wrap_step
        longest = np.maximum(np.maximum.accumulate(np.where(is_late, 0, steps)), self._longest)
        self._longest = int(longest[-1])
        is_unusual = is_wrap & (steps + period >= self.usual_step) & (steps + period > 2 * longest)
        self.trusted |= bool(is_unusual.any())
        changes = (is_wrap if self.trusting else is_wrap & ~is_unusual).astype(np.int64) - is_late
        wraps = self._wraps + np.cumsum(changes)
        wraps -= np.minimum(np.minimum.accumulate(wraps), 0)  # Nothing is late from before the start.
        before, self._wraps = self._wraps, int(wraps[-1])
        return (wraps - before) * period
