"""Trajectories: the pixels of the warped image, each with the events that land on it."""

from typing import NamedTuple

import numpy as np

from evsr.runtime.jit import kernel
from evsr.temporal.flow.tracking import TrackedWindow

MOST_PER_MAIN = 20
"""One main event stands for at most this many of the scene's."""

_INDEX_BITS = 20  # No window has more events.


class Trajectories(NamedTuple):
    """Trajectory `k` holds the events `members[edges[k]:edges[k + 1]]`, in time order."""

    edges: np.ndarray
    members: np.ndarray
    in_scene: np.ndarray
    main: np.ndarray
    main_events: int
    position: np.ndarray
    """Complex, at the reference time."""
    velocity: np.ndarray
    spans_us: np.ndarray
    """When each trajectory is both in the window and on the sensor."""
    reference_us: int
    """The time of the window's last event, as in the paper. The other times here count from it."""
    t_us: np.ndarray
    """Of each of the window's events, as is `p`."""
    p: np.ndarray
    width: int
    height: int


def trace(window: TrackedWindow, shown: np.ndarray, threshold: int, size: tuple[int, int]) -> Trajectories:
    """Group a window's events, except those of hot pixels.

    A trajectory is in the scene if `shown` marks at least half its events. It is main if it also has
    `threshold` events.
    """
    events, hot, flow = window
    keys = _keys(events.t, events.x, events.y, np.flatnonzero(~hot), flow.region, flow.velocity)
    keys.sort()
    edges, members, position, velocity = _group(
        keys, events.t, events.x, events.y, flow.region, flow.velocity
    )
    counts = np.diff(edges)
    in_scene = 2 * np.add.reduceat(shown[members], edges[:-1], dtype=np.int32) >= counts
    main = in_scene & (counts >= threshold)
    if threshold == 2 and MOST_PER_MAIN * counts[main].sum() < counts[in_scene].sum():
        main = in_scene  # In a flash, or a very short window, even a scene's pixels fire only once.
    reference_us = int(events.t[-1])
    t_us = (events.t - reference_us).astype(float)
    # A fixed window may reach far into a silence, which should stay one.
    stop_us = min(float(flow.stop_us - reference_us), 1 - t_us[0] / len(events))
    spans_us = _spans(position, velocity, *size, t_us[0], stop_us)
    paths = position, velocity, spans_us, reference_us
    return Trajectories(
        edges, members, in_scene, main, int(counts[main].sum()), *paths, t_us, events.p, *size
    )


@kernel
def _warped(x: int, y: int, velocity: complex, ahead_us: int) -> tuple[int, int]:
    """The pixel that an event reaches after this time (eq. 2)."""
    return int(np.floor(x + velocity.real * ahead_us + 0.5)), int(
        np.floor(y + velocity.imag * ahead_us + 0.5)
    )


@kernel
def _keys(
    t: np.ndarray, x: np.ndarray, y: np.ndarray, cool: np.ndarray, region: np.ndarray, velocity: np.ndarray
) -> np.ndarray:
    keys = np.empty(len(cool), np.int64)
    for k, i in enumerate(cool):
        column, row = _warped(x[i], y[i], velocity[region[i]], t[-1] - t[i])
        keys[k] = (np.int64(region[i]) << 30 | (row & 0x7FFF) << 15 | column & 0x7FFF) << _INDEX_BITS | i
    return keys


@kernel
def _group(
    keys: np.ndarray, t: np.ndarray, x: np.ndarray, y: np.ndarray, region: np.ndarray, velocity: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    edges, members = np.empty(len(keys) + 1, np.int32), np.empty(len(keys), np.int32)
    positions, velocities = np.empty(len(keys), np.complex64), np.empty(len(keys), np.complex64)
    count = 0
    for k in range(len(keys)):
        i = members[k] = keys[k] & (1 << _INDEX_BITS) - 1
        if k == 0 or keys[k] >> _INDEX_BITS != keys[k - 1] >> _INDEX_BITS:
            column, row = _warped(x[i], y[i], velocity[region[i]], t[-1] - t[i])
            edges[count], positions[count], velocities[count] = k, complex(column, row), velocity[region[i]]
            count += 1
    edges[count] = len(keys)
    return edges[: count + 1], members, positions[:count], velocities[:count]


@kernel
def _spans(
    position: np.ndarray, velocity: np.ndarray, width: int, height: int, start_us: float, stop_us: float
) -> np.ndarray:
    spans = np.empty((len(position), 2))
    for k in range(len(position)):
        begin, end = start_us, stop_us
        for at, speed, side in (
            (position[k].real, velocity[k].real, width),
            (position[k].imag, velocity[k].imag, height),
        ):
            if speed != 0:
                low, high = (-0.5 - at) / speed, (side - 0.5 - at) / speed
                begin, end = max(begin, min(low, high)), min(end, max(low, high))
        spans[k, 0], spans[k, 1] = begin, end
    return spans
