"""Monash's `/images`, with a dataset for each frame; MVSEC's `image_raw`; and the camera's name."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, lru_cache
from typing import Any

import h5py
import numpy as np

from evsr.errors import DamageError
from evsr.events import MAX_PIXELS, MAX_SIDE, MAX_TIME_US
from evsr.formats.base import Source
from evsr.formats.codecs.hdf5.codec import FILTERS, encode
from evsr.formats.codecs.hdf5.opening import FAILURES, attribute, cause, opened
from evsr.formats.codecs.hdf5.storage import check_readable
from evsr.formats.shared.arrays import Array, UnreadableError
from evsr.formats.shared.arrays.stacks import Opened, stacked_frames
from evsr.formats.shared.columns.conversion import POWERS
from evsr.sides.items import FRAME_TIMES, Frame
from evsr.sides.streams import SideStream

GROUP = "images"
CAMERA = "evsr_camera"
"""The root attribute with the camera's name."""

_OWN = {f"evsr_{name}": name for name in (*FRAME_TIMES[1:], "exposure_us", "source")}
"""Attributes for what the layout has no place for, and the fields of `Frame` that they hold."""

_MAX_CHANNELS = 4
_CHUNK_BYTES = 4 << 20


def camera_of(source: Source, file: h5py.File) -> str | None:
    name = attribute(source, file, CAMERA) if CAMERA in file.attrs else None
    return name.decode(errors="replace") if isinstance(name, bytes) else None


def find_frames(
    source: Source, file: h5py.File, unit: str, offset_us: int, salvage: bool
) -> tuple[tuple[SideStream[Frame], ...], tuple[str, ...]]:
    """The frames, whose times are as the events', or else a description of what cannot be read as frames."""
    try:
        if not isinstance(file.get(GROUP, getlink=True), h5py.HardLink):
            return (), ()
        group = file[GROUP]
        if not isinstance(group, h5py.Group):
            return (), (f"/{GROUP}",)
        if not len(group):
            return (), ()
        reader, name = _Reader(source, unit, offset_us, salvage), next(iter(group))
        described = f"{len(group):,} frames"
        if (first := _picture(group, name)) is None or reader.time_us(first) is None:
            return (), (described,)
        return (SideStream("frames", reader.frames, described, first.shape[1::-1]),), ()
    except FAILURES as error:
        if not salvage:
            raise source.error(f"/{GROUP} is damaged ({cause(error)})", DamageError) from None
        return (), ("any frames",)


def find_stack(
    source: Source, pictures: Array | None, times: Array | None, unit: str, salvage: bool
) -> tuple[SideStream[Frame], ...]:
    if pictures is None or times is None:
        return ()

    @contextmanager
    def open_stack() -> Iterator[Opened]:
        with opened(source, salvage) as file:
            try:
                stack, stamps = file[pictures.path], file[times.path]
                for dataset in stack, stamps:
                    check_readable(source, dataset)
                yield stamps[()], stack.__getitem__
            except FAILURES as error:
                raise UnreadableError(cause(error)) from error

    return stacked_frames(source, (pictures, times), open_stack, unit, salvage)


def _picture(group: h5py.Group, name: str) -> h5py.Dataset | None:
    node = group[name] if isinstance(group.get(name, getlink=True), h5py.HardLink) else None
    if not isinstance(node, h5py.Dataset) or node.dtype.kind not in "iuf" or node.is_virtual or node.external:
        return None
    height, width, channels, *more = (*(node.shape or ()), 1, 1, 1)[: max(3, node.ndim)]
    fits = max(height, width) <= MAX_SIDE and 0 < height * width <= MAX_PIXELS and not more
    return node if node.ndim >= 2 and fits and 0 < channels <= _MAX_CHANNELS else None


@dataclass(frozen=True)
class _Reader:
    source: Source
    unit: str
    offset_us: int
    salvage: bool

    def time_us(self, picture: h5py.Dataset) -> int | None:
        if (stored := self._number(picture, "timestamp")) is None:
            return None
        time_us = round(Fraction(stored) * Fraction(10) ** POWERS[self.unit]) + self.offset_us
        return time_us if abs(time_us) < MAX_TIME_US else None

    def _number(self, picture: h5py.Dataset, name: str) -> float | None:
        value = np.ravel(attribute(self.source, picture, name) if name in picture.attrs else [])
        is_number = value.size == 1 and value.dtype.kind in "iuf" and np.isfinite(value[0])
        return value.item() if is_number else None

    def frames(self, start_us: int, stop_us: int) -> Iterator[Frame]:
        times_us, names = self._index
        with opened(self.source, self.salvage) as file:
            for at in range(bisect_left(times_us, start_us), bisect_left(times_us, stop_us)):
                try:
                    frame = self._frame(file[GROUP][names[at]], times_us[at])
                except FAILURES as error:
                    self._damaged(names[at], cause(error))
                else:
                    yield frame

    @cached_property
    def _index(self) -> tuple[list[int], list[str]]:
        """In the order of time, which that of the names need not be."""
        found, name = [], ""
        with opened(self.source, self.salvage) as file:
            try:
                group = file[GROUP]
                for name in group:
                    found += self._entry(group, name)
            except FAILURES as error:
                self._damaged(f"{name} and later ones", cause(error))
        found.sort()
        return [time_us for time_us, _ in found], [name for _, name in found]

    def _entry(self, group: h5py.Group, name: str) -> list[tuple[int, str]]:
        try:
            if (picture := _picture(group, name)) is not None and (t := self.time_us(picture)) is not None:
                return [(t, name)]
            problem = "not a picture with a timestamp"
        except FAILURES as error:
            problem = cause(error)
        self._damaged(name, problem)
        return []

    def _frame(self, picture: h5py.Dataset, time_us: int) -> Frame:
        check_readable(self.source, picture)
        pixels = picture[()].astype(picture.dtype.newbyteorder("="), copy=False)
        own = {
            field: int(n) for name, field in _OWN.items() if (n := self._number(picture, name)) is not None
        }
        return Frame(time_us, pixels[..., 0] if pixels.shape[2:] == (1,) else pixels, **own)

    def _damaged(self, name: str, problem: str) -> None:
        if not self.salvage:
            raise self.source.error(
                f"cannot read /{GROUP}/{name} ({problem}); --salvage leaves it out", DamageError
            )
        self.source.notice(f"dropped the frames in /{GROUP} that cannot be read")


def write_frames(
    run: Callable[..., Any],
    frames: Iterable[Frame],
    size: tuple[int, int],
    last_us: Sequence[int],
    chunk_events: int,
) -> int:
    """Add frames to a file that has its events, whose chunks end at the times `last_us`. Return how many."""

    @lru_cache(1)
    def seconds(chunk: int) -> np.ndarray:
        return run(lambda file: file["events/ts"][chunk * chunk_events : (chunk + 1) * chunk_events])

    def events_before(time_us: int) -> int:
        chunk = min(bisect_left(last_us, time_us), len(last_us) - 1)
        return chunk * chunk_events + int(seconds(chunk).searchsorted(time_us / 1e6)) if last_us else 0

    count = 0
    for count, frame in enumerate(frames, 1):
        pixels = np.ascontiguousarray(frame.whole(size))
        attributes = {
            "size": pixels.shape,
            "timestamp": frame.t_us / 1e6,
            "type": np.bytes_("greyscale" if pixels.ndim == 2 else "color_bgr"),
            "event_idx": max(0, events_before(frame.t_us) - 1),
            **{name: value for name, field in _OWN.items() if (value := getattr(frame, field)) is not None},
        }
        run(_store, f"{GROUP}/image{count - 1:09}", pixels, attributes)
    return count


def _store(file: h5py.File, path: str, pixels: np.ndarray, attributes: dict[str, Any]) -> None:
    rows = min(len(pixels), max(1, _CHUNK_BYTES // pixels[0].nbytes))
    chunks = (rows, *pixels.shape[1:])
    dataset = file.create_dataset(
        path, pixels.shape, pixels.dtype, chunks=chunks, track_times=False, **FILTERS
    )
    for top in range(0, len(pixels), rows):
        chunk = encode(pixels[top : top + rows].ravel(), rows * pixels[0].size)
        dataset.id.write_direct_chunk((top, *[0] * (pixels.ndim - 1)), chunk)
    for name, value in attributes.items():
        dataset.attrs.modify(name, value)
