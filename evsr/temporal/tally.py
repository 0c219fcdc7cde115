"""What a method reports beside its events: counts, the motion table and the sharpness figures."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from evsr.errors import notice

SHARPNESS_NAMES = ("variance_before", "variance_after", "gradient_before", "gradient_after")

_RATE_TOLERANCE = 0.05


class Counts(NamedTuple):
    given: int
    main: int
    """Of the given events."""
    added: int


@dataclass
class Tally:
    """A method calls this from one thread, in stream order."""

    on_motion: Callable[[np.ndarray], None] | None
    measure: bool
    """Whether the sharpness figures are wanted."""
    _counts: np.ndarray = field(default_factory=lambda: np.zeros(len(Counts._fields), np.int64))
    _sharpness: np.ndarray = field(default_factory=lambda: np.zeros(len(SHARPNESS_NAMES)))

    def add_counts(self, counts: Counts) -> None:
        self._counts += counts

    def add_motion(self, tables: Iterable[np.ndarray]) -> None:
        """Each window's `Flow.rows`, which are not read unless wanted."""
        if self.on_motion is not None:
            for rows in tables:
                self.on_motion(rows)

    def add_sharpness(self, weighted: np.ndarray) -> None:
        """What `flow.sharpness.weighted_figures` gives."""
        self._sharpness += weighted

    def report(self, name: str, wanted_rate: float) -> dict[str, Any]:
        """The figures for `--metrics`. A rate well short of the wanted one also gets a notice."""
        given, main, added = self._counts.tolist()
        rate = 1 + added / given if given else None
        report = {
            "main_events": main,
            "noise_events": given - main,
            "added_events": added,
            "achieved_rate": rate,
        }
        if self.measure and given:
            report.update(zip(SHARPNESS_NAMES, (self._sharpness / given).tolist(), strict=True))
        if rate is not None and rate < wanted_rate * (1 - _RATE_TOLERANCE):
            notice(
                f"{name}: reached rate {rate:.2f}, not {wanted_rate:g}: {given - main:,} of its {given:,} "
                "events are noise, which is not multiplied"
            )
        return report
