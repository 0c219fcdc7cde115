"""The method's parameters, checked. The defaults for the bin and the kernel come from the paper."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from evsr.errors import UsageError
from evsr.events import checked_duration
from evsr.models import Model
from evsr.spatial.li2019.dictionary import Dictionary, dictionary_for

WINDOW_US = 50_000
BIN_US = 500
KERNEL = (0, 1, 0, 1, 12, 1, 0, 1, 0)
"""The matrix W of section 2.2.2, times 16."""


@dataclass(frozen=True)
class MapMethod:
    """How to enlarge count maps: `nearest`, `bicubic` or `ssr`."""

    name: str
    scale: int
    dictionary: Dictionary | None
    """Only `ssr` has one."""

    @classmethod
    def named(cls, name: str, scale: int, model: Model | None) -> MapMethod:
        return cls(name, scale, dictionary_for(scale, model) if name == "ssr" else None)


@dataclass(frozen=True)
class Parameters:
    maps: MapMethod
    window_us: int
    bin_us: int
    kernel: np.ndarray

    @classmethod
    def checked(
        cls, maps: MapMethod, window_us: int | None, bin_us: int | None, kernel: ArrayLike | None
    ) -> Parameters:
        """None stands for a default."""
        return cls(
            maps,
            checked_duration(WINDOW_US if window_us is None else window_us, "window"),
            checked_duration(BIN_US if bin_us is None else bin_us, "bin"),
            _checked_kernel(KERNEL if kernel is None else kernel),
        )

    def recorded(self) -> dict[str, Any]:
        """What an output's record of this step holds, beside the method's name, scale and model."""
        return {"window_us": self.window_us, "bin_us": self.bin_us, "kernel": self.kernel.ravel().tolist()}


def _checked_kernel(kernel: ArrayLike) -> np.ndarray:
    """As 3×3 weights that sum to 1."""
    problem = (
        "kernel must be nine numbers, row by row, none negative and not all zero, such as 0,1,0,1,12,1,0,1,0"
    )
    try:
        weights = np.array(kernel, float)
    except (TypeError, ValueError) as error:
        raise UsageError(problem) from error
    if weights.shape not in ((9,), (3, 3)) or not (weights >= 0).all() or not 0 < weights.max() < np.inf:
        raise UsageError(problem)
    weights = np.ldexp(weights, -np.frexp(weights.max())[1])  # Exact, and keeps the sum finite.
    return weights.reshape(3, 3) / weights.sum()
