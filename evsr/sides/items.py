"""Frames, IMU samples and triggers. Their times are microseconds on the events' clock."""

from dataclasses import dataclass, replace

import numpy as np

from evsr.sides.mapping import TimeMap

IMU_DTYPE = np.dtype(
    [
        ("t", "<i8"),
        ("acceleration", "<f8", 3),
        ("angular_velocity", "<f8", 3),
        ("magnetic_field", "<f8", 3),
        ("temperature", "<f8"),
    ]
)
"""In m/s², rad/s, tesla and °C, along the IMU's own axes. What was not measured is 0."""

TRIGGER_DTYPE = np.dtype([("t", "<i8"), ("kind", "u1")])
"""`kind` indexes `TRIGGER_KINDS`."""

TRIGGER_KINDS = (
    "clock reset",
    "input rising",
    "input falling",
    "input pulse",
    "output rising",
    "output falling",
    "frame start",
    "frame end",
    "exposure start",
    "exposure end",
)

FRAME_SOURCES = (
    "unknown",
    "sensor",
    "accumulation",
    "motion compensation",
    "synthetic",
    "reconstruction",
    "visualisation",
    "other",
)

FRAME_TIMES = ("t_us", "readout_start_us", "readout_stop_us", "exposure_start_us", "exposure_stop_us")


@dataclass(frozen=True, eq=False)
class Frame:
    t_us: int
    pixels: np.ndarray
    """(height, width), or (height, width, channels) with blue first. Never change them in place."""
    x: int = 0
    y: int = 0
    """Where its top left pixel lies, if it shows only a region."""
    readout_start_us: int | None = None
    readout_stop_us: int | None = None
    exposure_start_us: int | None = None
    exposure_stop_us: int | None = None
    exposure_us: int | None = None
    source: int = 0
    """Indexes `FRAME_SOURCES`."""

    def whole(self, size: tuple[int, int]) -> np.ndarray:
        """The pixels on a canvas of `size`, black outside the frame's region, for formats without regions."""
        if (self.x, self.y, self.pixels.shape[:2]) == (0, 0, size[::-1]):
            return self.pixels
        canvas = np.zeros((*size[::-1], *self.pixels.shape[2:]), self.pixels.dtype)
        shown = self.pixels[max(0, -self.y) :, max(0, -self.x) :]
        region = canvas[max(0, self.y) :, max(0, self.x) :][: shown.shape[0], : shown.shape[1]]
        region[...] = shown[: region.shape[0], : region.shape[1]]
        return canvas


def retimed_frame(frame: Frame, times: TimeMap) -> Frame | None:
    if not times.start_us <= frame.t_us < times.stop_us:
        return None
    if not times.shift_us:
        return frame
    known = {name: time for name in FRAME_TIMES if (time := getattr(frame, name)) is not None}
    return replace(frame, **{name: time + times.shift_us for name, time in known.items()})


def retimed_samples(samples: np.ndarray, times: TimeMap) -> np.ndarray | None:
    kept = samples[(samples["t"] >= times.start_us) & (samples["t"] < times.stop_us)]
    kept["t"] += times.shift_us
    return kept if len(kept) else None
