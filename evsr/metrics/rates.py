"""DFRF, the difference between firing rate functions (Li, Li and Shi 2019, eq. 4)."""

import math
from collections import deque
from collections.abc import Callable

import numpy as np

from evsr.errors import DataError, notice
from evsr.events import MAX_TIME_US, Stream, checked_duration
from evsr.metrics.histogram import Histogram

BIN_US = 500


def dfrf(reference: Stream, candidate: Stream, bin_us: int = BIN_US) -> float:
    """The RMS difference of two event-rate curves over the mean of the reference's, in percent.

    Each curve counts events in bins of `bin_us` over the reference's time span, and is divided by its
    stream's event total. The sensors may differ in size. Each stream is read once.
    """
    return RateDifference(bin_us).measure(reference, candidate)


class RateDifference:
    """DFRF of timestamps pushed as they arrive, each side in time order.

    Only the stretch by which one side leads the other is held. The sums are integers, so the result does
    not depend on how the sides are cut or interleaved. `watch` receives both sides' counts, once for every
    stretch of bins.
    """

    def __init__(
        self, bin_us: int = BIN_US, watch: Callable[[Histogram, Histogram], None] | None = None
    ) -> None:
        self.bin_us = checked_duration(bin_us, "the bin")
        self.reference_events = self.candidate_events = 0
        self.first_us = self.last_us = 0
        """The reference's span so far."""
        self._watch = watch
        self._reference = self._candidate = Histogram.empty()
        self._shared = False  # Whether any candidate event lies in the reference's span.
        self._candidate_last_us = -MAX_TIME_US
        self._ahead: deque[np.ndarray] = deque()  # Candidate times that count only if the reference goes on.
        self._reference_ended = False
        self._sums = (0, 0, 0)

    def add_reference(self, t: np.ndarray) -> None:
        if len(t):
            if not self.reference_events:
                self.first_us = int(t[0])
            self.last_us = int(t[-1])
            self.reference_events += len(t)
            self._reference = self._reference.then(Histogram.count(t, self.first_us, self.bin_us))
            self._advance()

    def add_candidate(self, t: np.ndarray) -> None:
        if len(t):
            self._candidate_last_us = int(t[-1])
            self.candidate_events += len(t)
            self._ahead.append(t)
            self._advance()

    def end_reference(self) -> None:
        """Promise that no more reference events come, so that a longer candidate is not held."""
        self._reference_ended = True

    def end_candidate(self) -> None:
        """Promise that no more candidate events come, so that a longer reference is not held."""
        self._candidate_last_us = MAX_TIME_US

    @property
    def bins(self) -> int:
        return (self.last_us - self.first_us) // self.bin_us + 1

    def percent(self) -> float | None:
        """DFRF of the events so far, or None while either side has none."""
        n, m = self.reference_events, self.candidate_events
        if not n or not m:
            return None
        rr, rc, cc = self._sums_with(self._reference, self._candidate)
        return 100 * math.sqrt(self.bins * (rr * m * m - 2 * rc * n * m + cc * n * n) / (n * m) ** 2)

    def measure(self, reference: Stream, candidate: Stream) -> float:
        """Read both streams to their ends, in step, and return their DFRF."""
        candidates = iter(candidate)
        for chunk in reference:
            self.add_reference(chunk.t)
            while self._candidate_last_us < self.last_us:
                if (other := next(candidates, None)) is None:
                    self.end_candidate()
                else:
                    self.add_candidate(other.t)
        self.end_reference()
        for other in candidates:
            self.add_candidate(other.t)
        self._settle(self.bins)
        if (percent := self.percent()) is None:
            empty = candidate if self.reference_events else reference
            raise DataError(f"{empty.name}: has no events, so no rate curve; check the file and time range")
        self.tell_if_apart(reference, candidate)
        return percent

    def tell_if_apart(self, reference: Stream, candidate: Stream) -> None:
        if self.reference_events and self.candidate_events and not self._shared:
            notice(
                f"{candidate.name}: none of its {self.candidate_events:,} events lies in the time span of "
                f"{reference.name}; if only their clocks differ, give --zero-time"
            )

    def _advance(self) -> None:
        """Bin the candidate as far as the reference has come, and sum the bins that both have left."""
        if self.reference_events:
            while self._ahead and self._ahead[0][0] <= self.last_us:
                t = self._ahead.popleft()
                start, stop = t.searchsorted(self.first_us), t.searchsorted(self.last_us, "right")
                self._candidate = self._candidate.then(
                    Histogram.count(t[start:stop], self.first_us, self.bin_us)
                )
                self._shared |= bool(start < stop)
                if stop < len(t):
                    self._ahead.appendleft(t[stop:])
            if self._candidate_last_us > self.first_us:
                self._settle((min(self.last_us, self._candidate_last_us) - self.first_us) // self.bin_us)
        if self._reference_ended:
            self._ahead.clear()

    def _settle(self, stop_bin: int) -> None:
        reference, self._reference = self._reference.split(stop_bin)
        candidate, self._candidate = self._candidate.split(stop_bin)
        if len(reference) or len(candidate):
            self._sums = self._sums_with(reference, candidate)
            if self._watch:
                self._watch(reference, candidate)

    def _sums_with(self, reference: Histogram, candidate: Histogram) -> tuple[int, int, int]:
        """Σ reference², Σ reference·candidate and Σ candidate², over the settled bins and these."""
        # No sum exceeds the larger total squared; past int64, Python's integers take over.
        exact = np.int64 if max(self.reference_events, self.candidate_events) < 3e9 else object
        r, c, c_at_r = (
            values.astype(exact, copy=False)
            for values in (reference.values, candidate.values, candidate.at(reference.index))
        )
        rr, rc, cc = self._sums
        return rr + int(r @ r), rc + int(r @ c_at_r), cc + int(c @ c)
