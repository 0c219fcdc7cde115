"""Putting a file's events in time order: late strays by default, restarted clocks and worse on request."""

import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from evsr.errors import DataError
from evsr.events import CHUNK_EVENTS, EVENT_DTYPE, Events
from evsr.formats.base import Source
from evsr.windows import batches, padded

LATE_US = 2_000_000
LATE_EVENTS = 1 << 20
SORT_EVENTS = 1 << 21

_STEP_BACK_US = 1000
_CONTEXT = 16
_EARLIEST = np.iinfo(np.int64).min


def repaired(chunks: Iterable[Events], source: Source, count: Callable[[int], None]) -> Iterator[Events]:
    """Put strays in order, and `count` them. Events are held back until no stray could precede them."""
    held: deque[Events] = deque()
    clock = _Clock(source)
    for chunk in chunks:
        if late := clock.advance(chunk.t):
            count(late)
            parts, earliest = [chunk], chunk.t.min()
            while held and held[-1].t[-1] > earliest:
                parts.append(held.pop())
            chunk = Events.join(reversed(parts)).in_time_order()
            held.extend(chunk[at : at + CHUNK_EVENTS] for at in range(0, len(chunk), CHUNK_EVENTS))
        else:
            held.append(chunk)
        while held and held[0].t[-1] <= clock.settled_us:
            yield held.popleft()
    clock.finish()
    while held:
        yield held.popleft()


class _Clock:
    """Follows a file's timestamps, and refuses disorder that is more than strays."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._seen = 0
        self._newest = int(_EARLIEST)
        self._peaks: deque[tuple[int, np.ndarray]] = deque()  # Running maxima, after their first index.
        self._recent = np.empty(0, np.int64)
        self._last_late = -_CONTEXT
        self._behind: tuple[int, int, int] | None = None  # An open step back: index, time before, fall.
        self.settled_us = int(_EARLIEST)
        """No acceptable event can still arrive with an earlier time."""

    def advance(self, t: np.ndarray) -> int:
        """Take the next timestamps and return how many are late."""
        late = np.empty(0, np.intp)
        peaks = t
        if t[0] < self._newest or (t[1:] < t[:-1]).any():
            peaks = np.maximum(np.maximum.accumulate(t), self._newest)
            late = np.flatnonzero(t < peaks)
            self._last_late = self._seen + int(late[-1])
        self._peaks.append((self._seen, peaks))
        if len(late):
            self._check_lateness(t[late], self._seen + late, peaks[late])
        if self._behind or self._last_late > self._seen - _CONTEXT:
            self._follow_step_backs(np.concatenate([self._recent, t]), self._seen - len(self._recent))
        self._recent = np.concatenate([self._recent, t[-2 * _CONTEXT :]])[1 - 2 * _CONTEXT :]
        self._seen, self._newest = self._seen + len(t), int(peaks[-1])
        self._settle()
        return len(late)

    def finish(self) -> None:
        if self._behind:
            raise self._restart(self._behind)

    def _settle(self) -> None:
        self.settled_us = max(self.settled_us, self._newest - LATE_US)
        while self._peaks:
            first, peaks = self._peaks[0]
            if first + len(peaks) > self._seen - LATE_EVENTS and peaks[-1] > self.settled_us:
                break
            self.settled_us = max(self.settled_us, int(peaks[-1]))
            self._peaks.popleft()

    def _check_lateness(self, t: np.ndarray, index: np.ndarray, peak: np.ndarray) -> None:
        earliest = t.min()
        history = [(first, peaks) for first, peaks in self._peaks if peaks[-1] > earliest]
        overtaker = history[0][0] + np.concatenate([peaks for _, peaks in history]).searchsorted(t, "right")
        worse = (t < self.settled_us) | (peak - t > LATE_US) | (index - overtaker > LATE_EVENTS)
        if worse.any():
            at = int(worse.argmax())
            raise self._error(
                f"event {index[at]} is {(peak[at] - t[at]) / 1e6:g} s late, too far for a stray"
            )

    def _follow_step_backs(self, t: np.ndarray, first: int) -> None:
        """A late block ends with a jump back to the present; a restarted clock gets there by running on."""
        at = len(self._recent)
        starts = iter(_step_backs(t).tolist())
        while True:
            if self._behind is None:
                at = next(starts, -1)
                if at < 0:
                    return
                self._behind = first + at, int(t[at - 1]), int(t[at - 1] - t[at])
            _, before, fall = self._behind
            caught_up = t[at:] >= before
            if not caught_up.any():
                return
            if 4 * (before - int(t[at + caught_up.argmax() - 1])) < fall:
                raise self._restart(self._behind)
            self._behind = None

    def _restart(self, behind: tuple[int, int, int]) -> DataError:
        return self._error(f"the clock steps back {behind[2] / 1e6:g} s at event {behind[0]} and runs on")

    def _error(self, problem: str) -> DataError:
        return self._source.error(
            f"{problem}; use --disorder join to put the parts end to end, or --disorder sort to sort by time"
        )


def _step_backs(t: np.ndarray) -> np.ndarray:
    """Indices where time falls by a millisecond or more, between two steady runs of events."""
    if len(t) < 2 * _CONTEXT:
        return np.empty(0, np.intp)
    around = sliding_window_view(t, 2 * _CONTEXT)
    falls = np.flatnonzero(around[:, _CONTEXT - 1] - around[:, _CONTEXT] >= _STEP_BACK_US)
    before, after = around[falls, :_CONTEXT], around[falls, _CONTEXT:]
    fall = before[:, -1] - after[:, 0]
    steady = np.diff(after).min(axis=1) >= -fall // 10
    apart = (np.median(before - after[:, :1], axis=1) > 0) & (after.max(axis=1) < before[:, -1])
    return falls[steady & apart] + _CONTEXT


def joined(chunks: Iterable[Events], source: Source) -> Iterator[Events]:
    """Shift each part after a restart of the clock, to begin a microsecond after the one before it."""
    shift_us = restarts = 0
    for batch in padded(chunks, CHUNK_EVENTS, _CONTEXT):
        t = batch.events.t
        falls = -np.diff(t, prepend=t[0])
        restart = falls > LATE_US
        restart[_step_backs(t)] = True
        own = slice(batch.first, batch.last)
        shifts = shift_us + np.cumsum(np.where(restart, falls + 1, 0)[own])
        shift_us, restarts = int(shifts[-1]), restarts + int(restart[own].sum())
        yield Events(t[own] + shifts, *batch.events[own].columns[1:])
    if restarts:
        source.notice(f"joined {restarts + 1} parts end to end; the last moved by {shift_us / 1e6:g} s")


def sorted_on_disk(chunks: Iterable[Events], count: Callable[[int], None]) -> Iterator[Events]:
    """A stable merge sort through a temporary file. `count` is told of the late events."""
    with tempfile.TemporaryFile() as file:
        runs: list[range] = []
        newest = _EARLIEST
        for batch in batches(chunks, SORT_EVENTS):
            peaks = np.maximum(np.maximum.accumulate(batch.t), newest)
            count(int((batch.t < peaks).sum()))
            newest = peaks[-1]
            file.write(batch.in_time_order().to_array().data)
            first = runs[-1].stop if runs else 0
            runs.append(range(first, first + len(batch)))

        def blocks(run: range) -> Iterator[Events]:
            step = max(1, min(CHUNK_EVENTS, SORT_EVENTS // len(runs)))
            for at in run[::step]:
                file.seek(at * EVENT_DTYPE.itemsize)
                block = np.frombuffer(file.read(min(step, run.stop - at) * EVENT_DTYPE.itemsize), EVENT_DTYPE)
                yield Events(*(block[name] for name in "txyp"))

        yield from _merged([blocks(run) for run in runs])


def _merged(runs: list[Iterator[Events]]) -> Iterator[Events]:
    fronts = {number: next(run) for number, run in enumerate(runs)}
    while fronts:
        horizon, lowest = min((front.t[-1], number) for number, front in fronts.items())
        parts = []
        for number, front in list(fronts.items()):
            # Ties at the horizon wait in later runs, since the lowest run may hold more of them.
            cut = int(front.t.searchsorted(horizon, "right" if number <= lowest else "left"))
            parts.append(front[:cut])
            fronts[number] = front[cut:] or next(runs[number], Events.empty())
            if not fronts[number]:
                del fronts[number]
        yield Events.join(parts).in_time_order()
