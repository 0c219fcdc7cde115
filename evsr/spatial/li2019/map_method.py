"""A checked choice of how to enlarge count maps."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from evsr.models import Model
from evsr.spatial.li2019.dictionary import Dictionary, dictionary_for


@dataclass(frozen=True)
class MapMethod:
    name: str
    scale: int
    dictionary: Dictionary | None
    """Only `ssr` has one."""

    @classmethod
    def named(cls, name: str, scale: int, model: Model | None) -> MapMethod:
        return cls(name, scale, dictionary_for(scale, model) if name == "ssr" else None)

    def enlarged(self, counts: np.ndarray) -> np.ndarray:
        """Whole numbers at the new size, with `scale²` times the sum of each of the (maps, height, width)."""
        from evsr.spatial.li2019.enlarge import enlarge_dense

        return enlarge_dense(counts, self)
