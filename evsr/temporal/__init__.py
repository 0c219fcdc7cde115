"""Temporal up-sampling: more events on the same sensor, along the scene's motion.

`flow` finds the motion, `xiang2022` is the paper's method and `learned` the default. Each method adds what it
did to a `Tally`. numba is loaded only when one runs.
"""

from collections.abc import Callable, Iterator
from dataclasses import asdict

import numpy as np

from evsr.choices import Motion, Process
from evsr.events import Events, Stream
from evsr.temporal.flow.table import MOTION_DTYPE
from evsr.temporal.settings import Settings
from evsr.temporal.tally import Tally

__all__ = ["MOTION_DTYPE", "upsample_temporal"]


def upsample_temporal(
    stream: Stream,
    rate: float = 2.0,
    *,
    motion: Motion = "local",
    process: Process = "diffusion",
    window_us: int | None = None,
    window_events: int | None = None,
    main_threshold: int = 2,
    added_only: bool = False,
    seed: int = 0,
    on_motion: Callable[[np.ndarray], None] | None = None,
    measure: bool = False,
) -> Stream:
    """Keep every event and add new ones along the motion, to multiply the scene's events by `rate`.

    `motion="global", process="hawkes"` is the method of Xiang et al. (2022); `motion="none"` and
    `process="poisson"` are its ablations. Windows follow the scene's speed unless `window_us` or
    `window_events` fixes them. To the paper, an event is main when its trajectory holds `main_threshold`
    events, and noise otherwise. `added_only` leaves the input events out.

    `on_motion` receives each window's rows of `MOTION_DTYPE`, in stream order. Once the stream has been
    read, its `report` holds the main, noise and added counts and the achieved rate, and with `measure`
    the variance and gradient of the warped image before and after, at equal event counts.
    """
    settings = Settings(
        float(rate), motion, process, window_us, window_events, main_threshold, bool(added_only), seed
    )

    if process != "diffusion":
        stream.refuse_lag(f"--process {process}", "use the default process")

    def chunks() -> Iterator[Events]:
        if settings.process == "diffusion":
            from evsr.temporal.learned import upsample
        else:
            from evsr.temporal.xiang2022.algorithm import upsample

        tally = Tally(on_motion, measure and not stream.lag)  # Sharpness is for windows that do not overlap.
        yield from upsample(stream, settings, tally)
        dense.report.update(tally.report(stream.name, settings.rate))

    step = {"step": "upsample-temporal", **asdict(settings)}
    dense = stream.derive(chunks, step, gain=rate - 1 if added_only else rate).looking_ahead()
    return dense
