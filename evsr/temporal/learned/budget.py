"""How many events each window gains: its share, less if it is noise, and more to make up for noise before."""

import numpy as np

from evsr.temporal.flow.tracking import Block

# A window earns its full share once one event in this many has more support than noise explains.
_SIGNAL_FOR_SHARE = 20
# No window gains more than this many times what it has earned.
_MAKE_UP = 3


class Budget:
    def __init__(self, rate: float) -> None:
        self._gain = rate - 1
        self._seen = self._granted = 0

    def grant(self, block: Block, supported: np.ndarray, in_noise: float) -> np.ndarray:
        """The events that each window of the stream's next block should gain."""
        sizes = np.diff(block.edges)
        starts = block.edges[:-1]
        cool = sizes - np.add.reduceat(block.hot, starts, dtype=np.int64)
        support = np.add.reduceat(supported, starts, dtype=np.int64)
        earned = np.minimum(sizes, _SIGNAL_FOR_SHARE * _signal(support, cool, in_noise, 0))
        overall = _SIGNAL_FOR_SHARE * _signal(support.sum(), cool.sum(), in_noise, 3)
        self._seen += len(block.events)
        owed = round(self._gain * self._seen) - self._granted
        total = min(owed, int(_MAKE_UP * self._gain * min(earned.sum(), overall)))
        self._granted += total
        shares = np.rint(total * np.cumsum(earned) / max(earned.sum(), 1e-9)).astype(np.int64)
        return np.diff(shares, prepend=0)


def _signal(support: np.ndarray, count: np.ndarray, in_noise: float, deviations: float) -> np.ndarray:
    """The events with support beyond what noise, and this many standard deviations of it, would give."""
    return np.maximum(support - in_noise * count - deviations * np.sqrt(in_noise * count), 0)


def most_added(main_events: int, rate: float) -> int:
    """The same limit for diffusion, which finds its main events only as it runs."""
    return int(_MAKE_UP * _SIGNAL_FOR_SHARE * (rate - 1) * main_events)
