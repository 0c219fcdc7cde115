"""Random numbers for kernels: a counter through the SplitMix64 mixer, so threads share no state."""

import numpy as np

from evsr.runtime.jit import kernel


def generator(*key: int) -> np.ndarray:
    """The state of a generator of its own for this key of non-negative numbers."""
    return np.random.SeedSequence(key).generate_state(1, np.uint64)


@kernel
def uniform(state: np.ndarray) -> float:
    """The next number, strictly between 0 and 1."""
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = state[0]
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return (np.int64(bits >> np.uint64(12)) + 0.5) * 2.0**-52
