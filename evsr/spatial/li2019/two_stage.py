"""The method of Li, Li and Shi (2019) over a stream: its parameters, its windows and their totals."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from evsr.errors import UsageError, notice
from evsr.events import Events, Stream, checked_duration
from evsr.runtime.threads import ordered_map
from evsr.spatial.li2019.map_method import MapMethod
from evsr.windows import Window, windows

WINDOW_US = 50_000
BIN_US = 500
KERNEL = (0, 1, 0, 1, 12, 1, 0, 1, 0)

MAX_WINDOW_EVENTS = 1 << 17
MAX_WINDOW_OUTPUT = 1 << 21
_JOB_OUTPUT = 1 << 16  # Windows that give less are grouped, so that calls cost little per event.
_JOB_WINDOWS = 1024


@dataclass
class Job:
    """Consecutive windows, and how many events each must give."""

    seed: int
    origin_us: int
    windows: list[Window] = field(default_factory=list)
    totals: list[int] = field(default_factory=list)


@dataclass(frozen=True)
class TwoStage:
    maps: MapMethod
    window_us: int
    bin_us: int
    kernel: np.ndarray

    @classmethod
    def checked(
        cls, maps: MapMethod, window_us: int | None, bin_us: int | None, kernel: ArrayLike | None
    ) -> TwoStage:
        return cls(
            maps,
            checked_duration(WINDOW_US if window_us is None else window_us, "window"),
            checked_duration(BIN_US if bin_us is None else bin_us, "bin"),
            _checked_kernel(KERNEL if kernel is None else kernel),
        )

    def parameters(self) -> dict[str, Any]:
        return {"window_us": self.window_us, "bin_us": self.bin_us, "kernel": self.kernel.ravel().tolist()}

    def upscale(self, stream: Stream, gain: float, seed: int) -> Iterator[Events]:
        from evsr.spatial.li2019.redraw import redraw

        growth = max(gain, self.maps.scale**2)
        cut = _cut(stream, self.window_us, min(MAX_WINDOW_EVENTS, int(MAX_WINDOW_OUTPUT / growth)))
        jobs = _jobs(cut, gain, seed, _JOB_OUTPUT / growth)
        return ordered_map(lambda job: redraw(job, self, stream.width, stream.height), jobs)


def _cut(stream: Stream, window_us: int, max_events: int) -> Iterator[Window]:
    full = 0
    for window in windows(stream, window_us, max_events):
        full += len(window.events) == max_events
        yield window
    if full:
        notice(
            f"{stream.name}: {full:,} of the windows closed early, at their limit of {max_events:,} events"
        )


def _jobs(cut: Iterable[Window], gain: float, seed: int, enough_events: float) -> Iterator[Job]:
    """After every window, the events given so far are `gain` times those read, rounded."""
    job = None
    read = given = grouped = 0
    for window in cut:
        job = job or Job(seed, window.start_us)
        read += len(window.events)
        job.windows.append(window)
        job.totals.append(round(read * gain) - given)
        given += job.totals[-1]
        if read - grouped >= enough_events or len(job.windows) == _JOB_WINDOWS:
            yield job
            job, grouped = Job(seed, job.origin_us), read
    if job and job.windows:
        yield job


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
