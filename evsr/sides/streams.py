"""A camera's side streams, and what cutting and each change of geometry do to them."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from evsr.errors import notice
from evsr.sides.items import Frame, retimed_frame, retimed_samples
from evsr.sides.mapping import MAX_TIME_US, PixelMap, TimeMap
from evsr.sides.resampling import resampled


@dataclass(frozen=True, eq=False)
class SideStream[Item: (Frame, np.ndarray)]:
    """Frames one at a time, or IMU samples or triggers in arrays. Each iteration reads them anew."""

    name: str
    read: Callable[[int, int], Iterable[Item]] = field(repr=False)
    """Starts a pass, in the file's order. It may skip what lies outside the given half-open range."""
    described: str | None = None
    """Such as `59 frames`, for `info` and the line on what was left out. None if it is known to be empty."""
    size: tuple[int, int] | None = None
    """Of the frames' sensor. They are aligned with the events if it is that of the events."""
    notes: Mapping[str, str] = field(default_factory=dict, repr=False)
    """What only its own format has a place for, under keys that begin with that format's name."""

    def __iter__(self) -> Iterator[Item]:
        return iter(self.read(-MAX_TIME_US, MAX_TIME_US))


AnySideStream = SideStream[Frame] | SideStream[np.ndarray]


@dataclass(frozen=True, eq=False)
class Sides:
    """What one camera recorded beside its events. Iterating over it gives every side stream."""

    camera: str | None = None
    frames: tuple[SideStream[Frame], ...] = ()
    imu: tuple[SideStream[np.ndarray], ...] = ()
    triggers: tuple[SideStream[np.ndarray], ...] = ()
    notes: Mapping[str, str] = field(default_factory=dict, repr=False)
    """As a side stream's, for the stream of events."""

    def __iter__(self) -> Iterator[AnySideStream]:
        return iter((*self.frames, *self.imu, *self.triggers))

    def retimed(self, times: Callable[[], TimeMap]) -> Sides:
        """Cut and shift every stream. `times` is first called when one of them is read."""
        return replace(
            self,
            frames=tuple(_retimed(side, times, retimed_frame) for side in self.frames),
            imu=tuple(_retimed(side, times, retimed_samples) for side in self.imu),
            triggers=tuple(_retimed(side, times, retimed_samples) for side in self.triggers),
        )

    def moved(self, mapping: PixelMap, before: tuple[int, int], after: tuple[int, int]) -> Sides:
        """Follow the events from a sensor of one size to another. Frames that were not aligned are lost."""
        if mapping == PixelMap() and before == after:
            return self
        frames = tuple(_moved(side, mapping, after) for side in self.frames if side.size == before)
        imu = tuple(map(_unturned, self.imu)) if mapping.reorients else self.imu
        return replace(self, frames=frames, imu=imu)


def _retimed[Item: (Frame, np.ndarray)](
    side: SideStream[Item], times: Callable[[], TimeMap], apply: Callable[[Item, TimeMap], Item | None]
) -> SideStream[Item]:
    def read(start_us: int, stop_us: int) -> Iterator[Item]:
        wanted = times().then(TimeMap(start_us, stop_us))
        for item in side.read(wanted.start_us, wanted.stop_us):
            if (kept := apply(item, wanted)) is not None:
                yield kept

    return replace(side, read=read)


def _moved(side: SideStream[Frame], mapping: PixelMap, size: tuple[int, int]) -> SideStream[Frame]:
    def read(start_us: int, stop_us: int) -> Iterator[Frame]:
        return filter(None, (resampled(frame, mapping, size) for frame in side.read(start_us, stop_us)))

    return replace(side, read=read, size=size)


def _unturned(side: SideStream[np.ndarray]) -> SideStream[np.ndarray]:
    """No format says how the IMU is mounted, so its samples cannot be turned with the picture."""
    told = False

    def read(start_us: int, stop_us: int) -> Iterator[np.ndarray]:
        nonlocal told
        for samples in side.read(start_us, stop_us):
            if not told:
                told = True
                notice(
                    "IMU samples keep the sensor's own axes; only events and frames are flipped or transposed"
                )
            yield samples

    return replace(side, read=read)
