"""Step 2 of Algorithm 1, and eq. 7: run a point process on every trajectory of a window."""

from typing import NamedTuple

import numpy as np

from evsr.packing import pack
from evsr.runtime.jit import kernel
from evsr.temporal.xiang2022.intensity import Intensity, base_rate
from evsr.temporal.xiang2022.processes import hawkes, self_correcting
from evsr.temporal.xiang2022.trajectories import Trajectories


class _Output(NamedTuple):
    packed: np.ndarray
    shift_us: int
    """From the packed events' origin to the trajectories' reference time."""
    times: np.ndarray
    """Room for one process's new times."""


def sample(
    trajectories: Trajectories, rates: Intensity, origin_us: int, out: np.ndarray, random: np.ndarray
) -> int:
    """Fill `out` with packed events, as nearly as the draws allow; return how many there are."""
    output = _Output(out, trajectories.reference_us - origin_us, np.empty(len(out)))
    history = np.empty(len(trajectories.members))
    added = _sample_noise(trajectories, rates, history, output, random) if rates.noise_level else 0
    return _sample_main(trajectories, rates, history, output, added, random)


@kernel(_nrt=False)
def _sample_noise(
    trajectories: Trajectories, rates: Intensity, history: np.ndarray, output: _Output, random: np.ndarray
) -> int:
    added = 0
    for k in range(len(rates.weights)):
        if rates.weights[k] > 0:
            continue
        for polarity in range(2):
            own = _read_history(trajectories, k, polarity, history)
            if own:
                room = output.times[: len(output.packed) - added]
                count = self_correcting(history[:own], rates.noise_level, float(own), room, random)
                added = _place(trajectories, k, polarity, count, output, added)
    return added


@kernel(_nrt=False)
def _sample_main(
    trajectories: Trajectories,
    rates: Intensity,
    history: np.ndarray,
    output: _Output,
    added: int,
    random: np.ndarray,
) -> int:
    weight_left, events_left = rates.total_weight, trajectories.main_events
    for k in range(len(rates.weights)):
        if rates.weights[k] == 0:
            continue
        events = trajectories.edges[k + 1] - trajectories.edges[k]
        base = base_rate(
            rates.weights[k], weight_left, len(output.packed) - added, events_left, rates.branching
        )
        for polarity in range(2):
            own = _read_history(trajectories, k, polarity, history)
            if own:
                room = output.times[: len(output.packed) - added]
                count = hawkes(history[:own], base * own / events, rates.branching, room, random)
                added = _place(trajectories, k, polarity, count, output, added)
        weight_left, events_left = weight_left - rates.weights[k], events_left - events
    return added


@kernel(_nrt=False, forceinline=True)
def _read_history(trajectories: Trajectories, k: int, polarity: int, history: np.ndarray) -> int:
    """List trajectory k's times of one polarity, from 0 to 1 across its span, and count them."""
    begin_us, end_us = trajectories.spans_us[k, 0], trajectories.spans_us[k, 1]
    own = 0
    for at in range(trajectories.edges[k], trajectories.edges[k + 1]):
        event = trajectories.members[at]
        history[own] = min(
            max((trajectories.t_us[event] - begin_us) / max(end_us - begin_us, 1e-3), 0.0), 1.0
        )
        own += trajectories.p[event] == polarity
    return own


@kernel(_nrt=False, forceinline=True)
def _place(trajectories: Trajectories, k: int, polarity: int, count: int, output: _Output, added: int) -> int:
    """Turn `count` new times into events on trajectory k. Returns how many events the output then has."""
    begin_us, end_us = trajectories.spans_us[k, 0], trajectories.spans_us[k, 1]
    for new in range(count):
        now_us = begin_us + output.times[new] * max(end_us - begin_us, 1e-3)
        now_us = max(np.floor(min(now_us, end_us - 1e-3)), trajectories.t_us[0])
        place = trajectories.position[k] + trajectories.velocity[k] * now_us + (0.5 + 0.5j)
        x = min(max(int(place.real), 0), trajectories.width - 1)
        y = min(max(int(place.imag), 0), trajectories.height - 1)
        output.packed[added + new] = pack(output.shift_us + int(now_us), x, y, polarity)
    return added + count
