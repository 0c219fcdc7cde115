"""Temporal up-sampling: more events on the same sensor, along the scene's motion."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass

import numpy as np

from evsr.checks import checked_seed, whole_number
from evsr.choices import MOTIONS, PROCESSES
from evsr.errors import UsageError
from evsr.events import Events, Stream, checked_duration

MAX_RATE = 64

MOTION_DTYPE = np.dtype(
    [(name, "<i8") for name in ("t_start_us", "t_stop_us", "x", "y", "width", "height", "events")]
    + [("vx", "<f8"), ("vy", "<f8")]
)
"""One region in one window. Velocities are px/s, positive right and down."""


@dataclass(frozen=True)
class Settings:
    """Every option that affects the result, checked."""

    rate: float
    motion: str
    process: str
    window_us: int | None
    window_events: int | None
    main_threshold: int
    added_only: bool
    seed: int

    def __post_init__(self) -> None:
        if not 1 <= self.rate <= MAX_RATE:
            raise UsageError(f"rate must be from 1 to {MAX_RATE}, not {self.rate}")
        for name, choices in (("motion", MOTIONS), ("process", PROCESSES)):
            if getattr(self, name) not in choices:
                raise UsageError(f"{name} must be one of {', '.join(choices)}, not {getattr(self, name)!r}")
        if self.window_us is not None and self.window_events is not None:
            raise UsageError("give the window as a duration or as a number of events, not both")
        if self.window_us is not None:
            object.__setattr__(self, "window_us", checked_duration(self.window_us, "the window"))
        if self.window_events is not None:
            object.__setattr__(self, "window_events", whole_number("window_events", self.window_events, 1))
        object.__setattr__(self, "main_threshold", whole_number("main_threshold", self.main_threshold, 1))
        object.__setattr__(self, "seed", checked_seed(self.seed))


def upsample_temporal(
    stream: Stream,
    rate: float = 2.0,
    *,
    motion: str = "local",
    process: str = "diffusion",
    window_us: int | None = None,
    window_events: int | None = None,
    main_threshold: int = 2,
    added_only: bool = False,
    seed: int = 0,
    on_motion: Callable[[np.ndarray], None] | None = None,
    measure: bool = False,
) -> Stream:
    """Keep every event and add new ones along the motion, to give `rate` events out per event in.

    `motion="global", process="hawkes"` is the method of Xiang et al. (2022); `motion="none"` and
    `process="poisson"` are its ablations. Windows follow the scene's speed unless `window_us` or
    `window_events` fixes them. An event is main when its trajectory holds `main_threshold` events, and
    noise otherwise. `added_only` leaves the input events out.

    `on_motion` receives each window's rows of `MOTION_DTYPE`, in stream order. Once the stream has been
    read, its `report` holds the main, noise and added counts and the achieved rate, and with `measure`
    the variance and gradient of the warped image before and after, at equal event counts.
    """
    settings = Settings(
        float(rate), motion, process, window_us, window_events, main_threshold, bool(added_only), seed
    )

    def chunks() -> Iterator[Events]:
        from evsr.temporal.pipeline import upsampled

        return upsampled(stream, settings, on_motion, measure, dense.report)

    step = {"step": "upsample-temporal", **asdict(settings)}
    dense = stream.derive(chunks, step, gain=rate - 1 if added_only else rate)
    return dense
