"""From a stream to the virtual sensor's events. Only the firing itself does not run on threads."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from operator import attrgetter
from typing import NamedTuple, overload

import numpy as np

from evsr.events import MAX_TIME_US, Events, Lag, Stream, Tick
from evsr.field import pieces
from evsr.field.features import MAX_SPAN_US, UNIT
from evsr.field.firing import VirtualSensor
from evsr.field.footprints import Footprints, Target, Window, footprints_of, window_of
from evsr.field.kernels import NOISE, kernels_of
from evsr.field.network import Network
from evsr.field.pacing import merged
from evsr.field.tracks import Tracks
from evsr.metrics.pixels import hot_events
from evsr.metrics.support import scene_shown
from evsr.packing import merge
from evsr.runtime.threads import ordered_map
from evsr.windows import Padded, delayed

SCENE, STRAY, HOT = range(3)
"""The kinds of input event. Only those of the scene add to the field."""

_GRACE_US = 25  # Kernels may pass a recording's ends by this much, or one without duration would get none.
_PIECE_EVENTS_OUT = 1 << 18
_MOST_REACH, _REACH_EVENTS_OUT = 1 << 14, 1 << 20
# Under a lag, kernels reach back this many slices, and a pixel's events may precede its firing by that many.
# The network gets the rest of the look-ahead, as it gains least from it.
_KERNEL_SLICES, _FIRING_SLICES = 2, 1


class Step(NamedTuple):
    """A run of input events, and the sorted new events of about the same time."""

    inputs: Events
    kinds: np.ndarray
    fired: Events
    unanswered: float
    """How many scene events found too thin a field to get their share."""
    next_us: int | None
    """When the next run begins. None at the end and, under a lag, before a silence."""


class _Piece(NamedTuple):
    position: int
    """Of its first event in the stream."""
    inputs: Events
    reached_us: tuple[int, int]
    """The first and last time that its kernels may touch."""
    recorded_us: tuple[int, int]
    """Those of its block, with the margins."""
    stop_us: int | None
    """When the next piece begins."""


class _Task(NamedTuple):
    piece: _Piece
    hot: np.ndarray
    tracks: Tracks
    """Of the whole block, without hot pixels."""
    first: int
    """The piece's first event in those."""
    shown: np.ndarray
    """For each of its events in those."""


class _Placed(NamedTuple):
    piece: _Piece
    kinds: np.ndarray
    unplaced: float


type _Neighbourhood = tuple[_Placed, list[Footprints], list[tuple[int, int]]]


@dataclass(frozen=True)
class Synthesis:
    width: int
    height: int
    network: Network
    target: Target
    seed: int
    noise_odds: tuple[float, float]
    """An event is noise above these log odds: where the picture shows a scene, and where it does not."""
    velocities: Callable[[int, Padded], np.ndarray] | None = None
    """For a network that follows the motion: a block's, given where in the stream its first margin starts."""

    @property
    def reach(self) -> int:
        """How many input events back or ahead a kernel may pass."""
        return min(_MOST_REACH, int(_REACH_EVENTS_OUT / self.target.gain))

    def steps(self, stream: Stream) -> Iterator[Step]:
        if stream.lag:
            return _regrouped(self._fired_in_time(stream, stream.lag), stream.lag, self.reach)
        sensor = VirtualSensor(self.target)
        placed = ordered_map(self._place, self._tasks(pieces.blocks(stream, self.width, self.height)))
        windows = ordered_map(_gathered, _neighbourhoods(placed, self.reach))

        def fire(own: _Placed, window: Window) -> tuple[_Placed, np.ndarray, float]:
            return own, *sensor.fire(window, int(own.piece.inputs.t[0]), own.piece.recorded_us)

        return ordered_map(_step, (fire(*found) for found in windows))

    def _fired_in_time(self, stream: Stream, lag: Lag) -> Iterator[Step | Tick]:
        """Each piece fires once no later one can reach it. One before a silence takes all that is left."""
        ahead_us = lag.ahead_us - (_KERNEL_SLICES + _FIRING_SLICES) * lag.slice_us
        tasks = self._tasks(pieces.live_blocks(stream, lag, ahead_us))
        placed = (task if isinstance(task, Tick) else self._place(_bounded(task, lag)) for task in tasks)
        sensor, start_us = VirtualSensor(self.target), -MAX_TIME_US
        parts: list[Footprints] = []
        for due in delayed(placed, _inputs_of, lag.slice_us, _KERNEL_SLICES, self.reach):
            if isinstance(due, Tick):
                yield due
                continue
            (own, _), following, fresh = due
            origin_us = int(own.piece.inputs.t[0])
            next_us = None if following is None else int(_inputs_of(following).t[0])
            stop_us = MAX_TIME_US + 1 if next_us is None else next_us
            spans_us = [(start_us, stop_us)] * len(parts) + [(-MAX_TIME_US, stop_us)] * len(fresh)
            parts += [found for _, found in fresh]
            fired = sensor.fire(window_of(parts, spans_us, origin_us), origin_us, own.piece.recorded_us)
            yield _step((own, *fired))._replace(next_us=next_us)
            start_us = -MAX_TIME_US if next_us is None else next_us
            parts = [] if next_us is None else [part for part in parts if (part.latest_us >= next_us).any()]

    @overload
    def _tasks(self, blocks: Iterable[Padded]) -> Iterator[_Task]: ...
    @overload
    def _tasks(self, blocks: Iterable[Padded | Tick]) -> Iterator[_Task | Tick]: ...
    def _tasks(self, blocks: Iterable[Padded | Tick]) -> Iterator[_Task | Tick]:
        done, reach, size = 0, self.reach, (self.width, self.height)
        for block in blocks:
            if isinstance(block, Tick):
                yield block
                continue
            events, t, offset = block.events, block.events.t, done - block.first
            hot = hot_events(events, *size)
            cool = np.flatnonzero(~hot) if hot.any() else slice(None)
            velocities = self.velocities(offset, block)[cool] if self.velocities else None
            tracks, shown = Tracks.of(events[cool], *size, velocities), scene_shown(events, hot, *size)[cool]
            edges = pieces.cuts(block, min(pieces.MOST_EVENTS, int(_PIECE_EVENTS_OUT / self.target.gain)))
            cool_edges = edges if isinstance(cool, slice) else cool.searchsorted(edges).tolist()
            for (first, last), (low, high) in zip(pairwise(edges), pairwise(cool_edges), strict=True):
                reached_us = _span_us(t[max(first - reach, 0) : last + reach])
                stop_us = int(t[last]) if last < len(t) else None
                piece = _Piece(offset + first, events[first:last], reached_us, _span_us(t), stop_us)
                yield _Task(piece, hot[first:last], tracks, low, shown[low:high])
            done += block.last - block.first

    def _place(self, task: _Task) -> tuple[_Placed, Footprints]:
        piece, hot, tracks, first, shown = task
        rng = np.random.default_rng([self.seed, piece.position])
        outputs, turns, tempos_us = self.network.predict(tracks, first, first + len(shown), rng)
        scene = np.flatnonzero(outputs[:, NOISE] < np.where(shown, *self.noise_odds) * UNIT)
        kinds = np.where(hot, np.uint8(HOT), np.uint8(STRAY))
        kinds[np.flatnonzero(~hot)[scene]] = SCENE
        velocities = None if tracks.velocities is None else tracks.velocities[first + scene]
        values = outputs.take(scene, axis=0) * np.float32(1 / UNIT)
        kernels = kernels_of(values, turns[scene], tempos_us[scene], velocities)
        found = footprints_of(tracks.events[first + scene], kernels, self.target, piece.reached_us)
        unplaced = len(scene) - float((found.rows["debt"] * found.rows["touches"]).sum())
        return _Placed(piece, kinds, unplaced), found


def _span_us(t: np.ndarray) -> tuple[int, int]:
    return int(t[0]) - _GRACE_US, int(t[-1]) + _GRACE_US


def _neighbourhoods(placed: Iterable[tuple[_Placed, Footprints]], reach: int) -> Iterator[_Neighbourhood]:
    """Each piece, with the footprints of all within `reach` events, and the time that no kernel passes.

    Footprints give all their earlier touches to the first piece that has them, and all their later ones to
    the last. So none is lost where one timestamp holds more events than that.
    """
    newest_taken = -1
    held: deque[tuple[_Placed, Footprints]] = deque()
    waiting: deque[_Placed] = deque()

    def apart(earlier: _Piece, later_position: int, later_us: int) -> bool:
        end = earlier.position + len(earlier.inputs)
        return later_position >= end + reach or later_us > int(earlier.inputs.t[-1]) + MAX_SPAN_US

    def take() -> _Neighbourhood:
        nonlocal newest_taken
        own = waiting.popleft()
        end, stop_us = own.piece.position + len(own.kinds), own.piece.stop_us
        parts, spans_us = [found for _, found in held], []
        for other in [other.piece for other, _ in held]:
            start_us = -MAX_TIME_US if other.position > newest_taken else int(own.piece.inputs.t[0])
            if stop_us is None or apart(other, end, stop_us):
                spans_us.append((start_us, MAX_TIME_US + 1))
                held.popleft()
            else:
                spans_us.append((start_us, stop_us))
            newest_taken = max(newest_taken, other.position)
        return own, parts, spans_us

    for newest, found in placed:
        held.append((newest, found))
        waiting.append(newest)
        piece = newest.piece
        while apart(waiting[0].piece, piece.position + len(piece.inputs), int(piece.inputs.t[-1])):
            yield take()
    while waiting:
        yield take()


def _inputs_of(placed: tuple[_Placed, Footprints]) -> Events:
    return placed[0].piece.inputs


def _bounded(task: _Task, lag: Lag) -> _Task:
    """Kernels reach back only to pieces that have yet to fire, and may pass the newest event by a slice."""
    piece, t = task.piece, task.tracks.events.t
    first_us = int(piece.inputs.t[0])
    at = int(t.searchsorted(first_us - first_us % lag.slice_us - _KERNEL_SLICES * lag.slice_us))
    start_us = max(piece.reached_us[0], min([first_us, *t[at : at + 1].tolist()]))
    stop_us = piece.recorded_us[1] + lag.slice_us
    return task._replace(
        piece=piece._replace(reached_us=(start_us, stop_us), recorded_us=(piece.recorded_us[0], stop_us))
    )


def _regrouped(steps: Iterable[Step | Tick], lag: Lag, reach: int) -> Iterator[Step]:
    """Give each step the new events of its own time, though a later one may have fired them."""
    held = Events.empty()
    for due in delayed(steps, attrgetter("inputs"), lag.slice_us, _FIRING_SLICES, reach):
        if not isinstance(due, Tick):
            own, _, fresh = due
            held = reduce(merged, (step.fired for step in fresh), held)
            stop_us = MAX_TIME_US if own.next_us is None else (int(own.inputs.t[-1]) + own.next_us) // 2
            count = int(held.t.searchsorted(stop_us, "right"))
            yield own._replace(fired=held[:count])
            held = held[count:]


def _gathered(found: _Neighbourhood) -> tuple[_Placed, Window]:
    own, parts, spans_us = found
    return own, window_of(parts, spans_us, int(own.piece.inputs.t[0]))


def _step(found: tuple[_Placed, np.ndarray, float]) -> Step:
    (piece, kinds, unplaced), packed, forgiven = found
    fired = merge(Events.empty(), packed, int(piece.inputs.t[0]))
    return Step(piece.inputs, kinds, fired, forgiven + unplaced, piece.stop_us)
