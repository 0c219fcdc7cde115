"""How many events each window gains: its share, less if it is noise, and more to make up for noise before."""

import numpy as np

from evsr.temporal import Settings
from evsr.temporal.blocks import Block

# A window earns its full share once one event in this many has more company than chance explains.
_SIGNAL_FOR_SHARE = 20
# No window gains more than this many times what it has earned.
_MAKE_UP = 3


class Budget:
    def __init__(self, settings: Settings) -> None:
        self._gain, self._main_only = settings.rate - 1, settings.process == "hawkes"
        self._seen = self._granted = 0

    def grant(self, block: Block) -> np.ndarray:
        """The events that each window of the stream's next block should gain."""
        sizes = np.diff(block.edges)
        starts = block.edges[:-1]
        cool = sizes - np.add.reduceat(block.hot, starts, dtype=np.int64)
        company = np.add.reduceat(block.accompanied, starts, dtype=np.int64)
        earned = np.minimum(sizes, _SIGNAL_FOR_SHARE * _signal(company, cool, block.chance, 0))
        if self._main_only:
            main = np.array([window.main_events for window in block.trajectories])
            earned = np.minimum(earned, _SIGNAL_FOR_SHARE * main)
        overall = _SIGNAL_FOR_SHARE * _signal(company.sum(), cool.sum(), block.chance, 3)
        self._seen += len(block.events)
        owed = round(self._gain * self._seen) - self._granted
        total = min(owed, int(_MAKE_UP * self._gain * min(earned.sum(), overall)))
        self._granted += total
        shares = np.rint(total * np.cumsum(earned) / max(earned.sum(), 1e-9)).astype(np.int64)
        return np.diff(shares, prepend=0)


def _signal(company: np.ndarray, count: np.ndarray, chance: float, deviations: float) -> np.ndarray:
    """The events with company beyond what chance, and this many standard deviations of it, would give."""
    return np.maximum(company - chance * count - deviations * np.sqrt(chance * count), 0)


def most_added(main_events: int, rate: float) -> int:
    """The same limit for diffusion, which finds its main events only as it runs."""
    return int(_MAKE_UP * _SIGNAL_FOR_SHARE * (rate - 1) * main_events)
