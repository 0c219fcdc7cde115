"""Eq. 9 and section 7.1: the parameters of the point processes, from the rate that is asked for.

The paper's λ = λ₀ · n · (main / noise + r) / log(Δt_min) has two parts. n / log(Δt_min) says how trajectories
compare, and is their weight here. The rest is one factor for the window, which as printed does not give the
rate r. `quotas` says what each window must gain instead, and `base_rate` shares that out by weight.
Rates are in events per window.
"""

from typing import NamedTuple

import numpy as np

from evsr.runtime.jit import kernel
from evsr.temporal.xiang2022.trajectories import MOST_PER_MAIN, Trajectories

_NOISE_LEVEL = 0.02  # About the events that noise gains for each of its own.


class Intensity(NamedTuple):
    weights: np.ndarray
    """Of each trajectory. Those with none are noise."""
    total_weight: float
    branching: float
    """The offspring of each event, which sets eq. 5's α."""
    noise_level: float
    """The factor before eq. 6."""


def quotas(scene: np.ndarray, windows: list[Trajectories], rate: float, poisson: bool) -> np.ndarray:
    """What each window should gain, from its count of `scene` events. None makes up for another."""
    if not poisson:
        scene = np.minimum(scene, [MOST_PER_MAIN * each.main_events for each in windows])
    return np.diff(np.floor((rate - 1) * np.cumsum(scene)).astype(np.int64), prepend=0)


def intensity(trajectories: Trajectories, quota: int, poisson: bool) -> Intensity:
    """For a window that should gain `quota` events.

    With `poisson`, every trajectory in the scene, main or not, has its count as weight, and nothing excites.
    """
    counts = np.diff(trajectories.edges).astype(float)
    if poisson:
        weights = trajectories.in_scene * counts
        return Intensity(weights, weights.sum(), 0.0, 0.0)
    noise_level = _NOISE_LEVEL * min(1.0, quota / len(trajectories.t_us))
    weights = (
        trajectories.main * counts / _log_gaps(trajectories.t_us, trajectories.edges, trajectories.members)
    )
    gain = quota / max(trajectories.main_events, 1)
    # Excitation accounts for at most half of the new events, which keeps low rates within reach.
    return Intensity(weights, weights.sum(), gain / (2 + 2 * gain), noise_level)


@kernel
def base_rate(
    weight: float, weight_left: float, quota_left: int, events_left: int, branching: float
) -> float:
    """A trajectory's μ. The trajectories that are left, with this one, share what is left of the quota.

    A Hawkes process adds (μ + branching · events) / (1 − branching) events on average.
    """
    shared = max(quota_left * (1 - branching) - branching * events_left, 0.0)
    return shared * (weight / max(weight_left, weight, 1e-9))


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
