"""Putting a file's events in time order: late strays by default, restarted clocks and worse on request."""

import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from evsr.errors import DataError
from evsr.events import CHUNK_EVENTS, EVENT_DTYPE, MAX_TIME_US, Events, Lag, Tick
from evsr.formats.base import Source
from evsr.windows import batches, padded

LATE_US = 2_000_000
LATE_EVENTS = 1 << 20
SORT_EVENTS = 1 << 21

_STEP_BACK_US = 1000
_BACK_TO_ORIGIN_US = 10
_CONTEXT = 16
_OPENING_CONTEXTS = (4, 8)
_OPENING_EVENTS = 128
_MINORITY = 8
"""Strays are outnumbered by this much among the events that they overlap."""
_EARLIEST = np.iinfo(np.int64).min


def repaired(chunks: Iterable[Events], source: Source, count: Callable[[int], None]) -> Iterator[Events]:
    """Put strays in order, and `count` them. Events are held back until no stray could precede them."""
    held: deque[Events] = deque()
    clock = _Clock(source)
    for chunk in _with_whole_opening(chunks):
        if late := clock.advance(chunk):
            count(late)
            _sort_in(held, chunk)
        else:
            held.append(chunk)
        while held and held[0].t[-1] <= clock.settled_us:
            yield held.popleft()
    clock.finish()
    while held:
        yield held.popleft()


def repaired_in_time(
    chunks: Iterable[Events], source: Source, count: Callable[[int], None], lag: Lag, salvage: bool
) -> Iterator[Events]:
    """The same within a lag, and with ticks. An event too late for it is an error, or with `salvage` lost."""
    held: deque[Events] = deque()
    newest_us = settled_us = -MAX_TIME_US
    seen = lost = 0
    for chunk in chain(chunks, [Tick()]):
        if isinstance(chunk, Tick):
            settled_us = newest_us
            yield from (held.popleft() for _ in range(len(held)))
            yield chunk
            continue
        t, seen = chunk.t, seen + len(chunk)
        if t[0] >= newest_us and chunk.is_ordered:
            held.append(chunk)
        else:
            peaks = np.maximum(np.maximum.accumulate(t), newest_us)
            missed = t < np.maximum(peaks - lag.late_us, settled_us)
            if missed.any() and not salvage:
                at = int(missed.argmax())
                raise _too_late(source, seen - len(t) + at, int(peaks[at] - t[at]), lag)
            lost += int(missed.sum())
            count(int(((t < peaks) & ~missed).sum()))
            if not missed.all():
                _sort_in(held, chunk[~missed])
        newest_us = max(newest_us, int(t.max()))
        settled_us = max(settled_us, newest_us - lag.late_us)
        while held and (due := int(held[0].t.searchsorted(settled_us, "right"))):
            first = held.popleft()
            yield first[:due]
            held.extendleft([first[due:]] if due < len(first) else [])
        yield Tick(settled_us)
    if lost:
        source.salvaged(f"dropped {lost:,} events that came too late for --lag")


def _too_late(source: Source, index: int, late_us: int, lag: Lag) -> DataError:
    cause = "after a pause" if late_us <= lag.late_us else f"and --lag waits {lag.late_us / 1e3:g} ms"
    remedy = "a longer --lag, or drop such events with --salvage" if late_us <= LATE_US // 2 else "no --lag"
    return source.error(f"event {index} is {late_us / 1e3:g} ms late, {cause}; give {remedy}")


def _sort_in(held: deque[Events], chunk: Events) -> None:
    parts, earliest = [chunk], chunk.t.min()
    while held and held[-1].t[-1] > earliest:
        parts.append(held.pop())
    chunk = Events.join(reversed(parts)).in_time_order()
    held.extend(chunk[at : at + CHUNK_EVENTS] for at in range(0, len(chunk), CHUNK_EVENTS))


def only_strays(t: np.ndarray) -> bool:
    """Whether timestamps sampled in file order show nothing too late for a stray."""
    return bool((np.maximum.accumulate(t) - t <= LATE_US).all())


def _with_whole_opening(chunks: Iterable[Events]) -> Iterator[Events]:
    rest, opening = iter(chunks), Events.empty()
    while len(opening) < _OPENING_EVENTS and (chunk := next(rest, None)) is not None:
        opening = Events.join([opening, chunk]) if len(opening) else chunk
    if len(opening):
        yield opening
    yield from rest


class _StepBack(NamedTuple):
    at: int
    before_us: int
    after_us: int
    history: tuple[tuple[int, np.ndarray], ...]


class _Clock:
    """Follows a file's timestamps, and refuses disorder that is more than strays."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._seen = 0
        self._newest = int(_EARLIEST)
        self._peaks: deque[tuple[int, np.ndarray]] = deque()  # Running maxima, after their first index.
        self._recent = np.empty(0, np.int64)
        self._last_late = -_CONTEXT
        self._origin_us = self._caught_up_at = 0
        self._behind: _StepBack | None = None
        self.settled_us = int(_EARLIEST)
        """No acceptable event can still arrive with an earlier time."""

    def advance(self, chunk: Events) -> int:
        """Take the next events and return how many are late."""
        t = chunk.t
        if not self._seen:
            self._origin_us = int(t[0])
        late = np.empty(0, np.intp)
        peaks = t
        if t[0] < self._newest or not chunk.is_ordered:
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
            self._refuse_restart(self._behind, self._seen, int(self._recent[-1]), None)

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
        """Follow each step back until the clock has caught up; `first` is the index of `t[0]`."""
        at = len(self._recent)
        starts = iter(_step_backs(t, self._origin_us, opening=not self._seen).tolist())
        while True:
            if self._behind is None:
                at = next((start for start in starts if first + start > self._caught_up_at), -1)
                if at < 0:
                    return
                self._behind = _StepBack(first + at, int(t[at - 1]), int(t[at]), tuple(self._peaks))
            caught_up = t[at:] >= self._behind.before_us
            if not caught_up.any():
                return
            at += int(caught_up.argmax())
            self._refuse_restart(self._behind, first + at, int(t[at - 1]), int(t[at]))
            self._behind, self._caught_up_at = None, first + at

    def _refuse_restart(self, step: _StepBack, stop: int, last_us: int, next_us: int | None) -> None:
        """Judge the run of events from a step back to index `stop`, where it catches up or the file ends."""
        fall_us = step.before_us - step.after_us
        if next_us is not None and fall_us <= 2 * (next_us - last_us) <= 4 * fall_us:
            return  # A late block ends with a jump back to the present.
        overlapped = sum(
            max(0, int(peaks.searchsorted(last_us) - peaks.searchsorted(step.after_us, "right")))
            for _, peaks in step.history
        )
        few, many = sorted((overlapped, stop - step.at))
        if _to_origin(step.before_us, step.after_us, self._origin_us):
            strays = not overlapped and next_us is not None
        else:
            strays = few * _MINORITY < many
        if not strays:
            raise self._error(f"the clock steps back {fall_us / 1e6:g} s at event {step.at} and runs on")

    def _error(self, problem: str) -> DataError:
        return self._source.error(
            f"{problem}; use --disorder join to put the parts end to end, or --disorder sort to sort by time"
        )


def _to_origin(before_us: Any, after_us: Any, origin_us: int) -> Any:
    """Whether a fall returns to about the file's first timestamp, or earlier."""
    return after_us - origin_us <= (before_us - after_us) // 4


def _step_backs(t: np.ndarray, origin_us: int, opening: bool) -> np.ndarray:
    """Indices where time falls between two steady runs of events, which may be short at a file's opening."""
    found = [_falls(t, origin_us, _CONTEXT)]
    if opening:
        found += [_falls(t[: _MINORITY * context], origin_us, context) for context in _OPENING_CONTEXTS]
    return np.sort(np.concatenate(found))


def _falls(t: np.ndarray, origin_us: int, context: int) -> np.ndarray:
    if len(t) < 2 * context:
        return np.empty(0, np.intp)
    around = sliding_window_view(t, 2 * context)
    falls = np.flatnonzero(around[:, context - 1] - around[:, context] >= _BACK_TO_ORIGIN_US)
    fall = around[falls, context - 1] - around[falls, context]
    to_origin = _to_origin(around[falls, context - 1], around[falls, context], origin_us)
    falls = falls[to_origin | ((fall >= _STEP_BACK_US) & (context == _CONTEXT))]
    before, after = around[falls, :context], around[falls, context:]
    if context == _CONTEXT:
        steady = np.diff(after).min(axis=1) >= (after[:, 0] - before[:, -1]) // 10
    else:
        steady = np.minimum(np.diff(before), np.diff(after)).min(axis=1) >= 0
    most_are_later = 2 * (before > after[:, :1]).sum(axis=1) >= context
    return falls[steady & most_are_later & (after.max(axis=1) < before[:, -1])] + context


def joined(chunks: Iterable[Events], source: Source) -> Iterator[Events]:
    """Shift each part after a restart of the clock, to begin a microsecond after the one before it."""
    shift_us = restarts = origin_us = 0
    for number, batch in enumerate(padded(chunks, CHUNK_EVENTS, _CONTEXT)):
        t = batch.events.t
        origin_us = origin_us if number else int(t[0])
        falls = -np.diff(t, prepend=t[0])
        restart = falls > LATE_US
        restart[_step_backs(t, origin_us, opening=not number)] = True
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
