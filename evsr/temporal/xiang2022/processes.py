"""The point processes of Xiang et al. (eqs. 5 and 6), on a time axis from 0 to 1.

Each takes the sorted times of the input events as `history`, writes new times to `out` until it is full,
and returns how many it wrote.
"""

import numpy as np

from evsr.runtime.jit import kernel
from evsr.runtime.random import uniform

DECAY = 8.0
"""Excitation fades by e in an eighth of a window, which is about a pixel of travel."""


@kernel(fastmath=True)
def hawkes(history: np.ndarray, base: float, branching: float, out: np.ndarray, random: np.ndarray) -> int:
    """Ogata's thinning for λ(t) = base + branching · DECAY · Σ exp(−DECAY (t − tᵢ)).

    The sum runs over input and new events. It starts at its long-run mean, which stands for the history
    before the window, so the rate does not dip at seams. With no branching this is a Poisson process.
    """
    excitation = branching * (base + len(history)) / (1 - branching)
    now, count, seen = 0.0, 0, 0
    while count < len(out):
        bound = base + excitation  # The intensity only falls until the next event.
        wait = -np.log(uniform(random)) / (bound + 1e-300)
        horizon = history[seen] if seen < len(history) else 1.0
        if now + wait < horizon:
            now += wait
            excitation *= np.exp(-DECAY * wait)
            if uniform(random) * bound <= base + excitation:
                out[count] = now
                count += 1
                excitation += branching * DECAY
        elif seen < len(history):
            excitation = excitation * np.exp(-DECAY * (horizon - now)) + branching * DECAY
            now, seen = horizon, seen + 1
        else:
            break
    return count


@kernel(fastmath=True)
def self_correcting(
    history: np.ndarray, level: float, growth: float, out: np.ndarray, random: np.ndarray
) -> int:
    """λ(t) = level · exp(growth · t − N(t)), where N counts input and new events, by exact inversion."""
    now, count, seen = 0.0, 0, 0
    while count < len(out):
        intensity = level * np.exp(max(growth * now - count - seen, -600.0))
        wait = np.log1p(-growth * np.log(uniform(random)) / intensity) / growth
        horizon = history[seen] if seen < len(history) else 1.0
        if now + wait < horizon:
            now += wait
            out[count] = now
            count += 1
        elif seen < len(history):
            now, seen = horizon, seen + 1
        else:
            break
    return count
