"""Trajectories: the pixels of the warped image, each with the events that land on it."""

from typing import NamedTuple

import numpy as np

from evsr.events import Events
from evsr.runtime.jit import kernel
from evsr.temporal.flow.motion import Flow

_INDEX_BITS = 20  # No window has more events.


class Trajectories(NamedTuple):
    """Trajectory `k` holds the events `members[edges[k]:edges[k + 1]]`, in time order."""

    edges: np.ndarray
    members: np.ndarray
    position: np.ndarray
    """Complex, at the time of the window's last event, which is the paper's reference time."""
    velocity: np.ndarray
    main: np.ndarray
    main_events: int


def trace(events: Events, hot: np.ndarray, flow: Flow, threshold: int) -> Trajectories:
    """Group a window's events, except those of hot pixels. Main trajectories have `threshold` or more."""
    cool = np.flatnonzero(~hot)
    keys = _keys(events.t, events.x, events.y, cool, flow.region, flow.velocity)
    keys.sort()
    edges, *details = _group(keys, events.t, events.x, events.y, flow.region, flow.velocity)
    counts = np.diff(edges)
    main = counts >= threshold
    return Trajectories._make((edges, *details, main, int(counts[main].sum())))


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
) -> tuple:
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
