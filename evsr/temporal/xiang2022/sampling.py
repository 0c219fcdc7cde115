"""The paper's step 2: run a point process on every trajectory of a window."""

import numpy as np

from evsr.events import Events
from evsr.runtime.jit import kernel
from evsr.temporal.flow.motion import Flow
from evsr.temporal.packing import pack
from evsr.temporal.xiang2022.processes import hawkes, self_correcting
from evsr.temporal.xiang2022.trajectories import Trajectories

_NOISE_LEVEL = 0.05  # About the events that noise gains for each of its own.


def sample(
    events: Events,
    trajectories: Trajectories,
    flow: Flow,
    size: tuple[int, int],
    poisson: bool,
    origin_us: int,
    out: np.ndarray,
    random: np.ndarray,
) -> int:
    """Fill `out` with packed events, as nearly as chance allows; return how many there are.

    With `poisson`, every trajectory, main or not, gets a Poisson process in proportion to its count.
    """
    edges, members, position, velocity, main, main_events = trajectories
    last_us = int(events.t[-1])
    t_us = (events.t - last_us).astype(float)
    # A fixed window may reach far into a silence, which should stay one.
    stop_us = min(float(flow.stop_us - last_us), 1 - t_us[0] / len(events))
    spans = _spans(position, velocity, *size, t_us[0], stop_us)
    counts = np.diff(edges).astype(float)
    weights = counts if poisson else main * counts / _log_gaps(t_us, edges, members)
    gain = len(out) / max(main_events, 1)
    # Excitation accounts for at most half of the new events, which keeps low rates within reach.
    branching = 0.0 if poisson else gain / (2 + 2 * gain)
    level = _NOISE_LEVEL * min(1.0, len(out) / len(events))
    sources, paths = (t_us, events.p, last_us - origin_us, *size), (edges, members, position, velocity, spans)
    return _run(sources, paths, weights, main_events, branching, level, out, random) if len(out) else 0


@kernel
def _spans(
    position: np.ndarray, velocity: np.ndarray, width: int, height: int, start_us: float, stop_us: float
) -> np.ndarray:
    """When each trajectory is both in the window and on the sensor, relative to the reference time."""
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


@kernel
def _log_gaps(t_us: np.ndarray, edges: np.ndarray, members: np.ndarray) -> np.ndarray:
    """Eq. 9's log of the shortest interval, as log(e + Δt) so that gaps of 0 and 1 µs are defined."""
    logs = np.empty(len(edges) - 1)
    for k in range(len(logs)):
        gap_us = -t_us[0]
        for at in range(edges[k] + 1, edges[k + 1]):
            gap_us = min(gap_us, t_us[members[at]] - t_us[members[at - 1]])
        logs[k] = np.log(np.e + gap_us)
    return logs


@kernel
def _run(
    sources: tuple,
    paths: tuple,
    weights: np.ndarray,
    main_events: int,
    branching: float,
    level: float,
    out: np.ndarray,
    random: np.ndarray,
) -> int:
    """Main trajectories have weight. Their base rate is normalised by what is still to be added."""
    t_us, p, shift_us, width, height = sources
    edges, members, position, velocity, spans = paths
    history, times = np.empty(len(members)), np.empty(len(out))
    weight_left, added = weights.sum(), 0
    for turn in range(2 * len(weights)):
        k = turn % len(weights)
        main = turn >= len(weights)
        if main != (weights[k] > 0):
            continue
        begin, duration = spans[k, 0], max(spans[k, 1] - spans[k, 0], 1e-3)
        held = edges[k + 1] - edges[k]
        base = max((len(out) - added) * (1 - branching) - branching * main_events, 0.0)
        base *= weights[k] / max(weight_left, weights[k], 1e-9)
        for polarity in range(2):
            own = 0
            for at in range(edges[k], edges[k + 1]):
                history[own] = min(max((t_us[members[at]] - begin) / duration, 0.0), 1.0)
                own += p[members[at]] == polarity
            if own == 0:
                continue
            room = times[: len(out) - added]
            if main:
                count = hawkes(history[:own], base * own / held, branching, room, random)
            else:
                count = self_correcting(history[:own], level, float(own), room, random)
            for new in range(count):
                now_us = max(np.floor(min(begin + times[new] * duration, spans[k, 1] - 1e-3)), t_us[0])
                place = position[k] + velocity[k] * now_us + (0.5 + 0.5j)
                x, y = min(max(int(place.real), 0), width - 1), min(max(int(place.imag), 0), height - 1)
                out[added + new] = pack(shift_us + int(now_us), x, y, polarity)
            added += count
        if main:
            weight_left, main_events = weight_left - weights[k], main_events - held
    return added
