"""The options of temporal up-sampling."""

from dataclasses import dataclass

from evsr.checks import checked_seed, whole_number
from evsr.choices import MOTIONS, PROCESSES, Motion, Process
from evsr.errors import UsageError
from evsr.events import checked_duration

MAX_RATE = 64


@dataclass(frozen=True)
class Settings:
    """Every option that affects the result, checked."""

    rate: float
    motion: Motion
    process: Process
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
