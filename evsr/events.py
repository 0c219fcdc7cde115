"""The event type and the stream, with their invariants."""

from collections import ChainMap
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypedDict

import numpy as np

from evsr.errors import UsageError
from evsr.layouts import FileLayout
from evsr.sides.mapping import MAX_TIME_US as MAX_TIME_US
from evsr.sides.mapping import PixelMap, TimeMap
from evsr.sides.streams import Sides

MAX_SIDE = 32_767
MAX_PIXELS = 1 << 27
CHUNK_EVENTS = 1 << 16

EVENT_DTYPE = np.dtype([("t", "<i8"), ("x", "<u2"), ("y", "<u2"), ("p", "u1")])
"""Events as users see them, in `Stream.to_array` and in `.npy` files."""

# Freeing one large block makes glibc keep freed memory below that size. Otherwise it hands every chunk's
# temporaries back to the kernel, and faulting them in again can triple a pipeline's time.
np.empty(30 << 20, np.uint8)


class EventColumns(TypedDict):
    """int64 microseconds, int16 coordinates and int8 polarity, 1 for ON. PyTorch computes with all three."""

    t: np.ndarray
    x: np.ndarray
    y: np.ndarray
    p: np.ndarray


class Events:
    """A run of events, as four contiguous columns of equal length.

    `t` is int64 microseconds, `x` and `y` are uint16 from the top left, and `p` is uint8 with 1 for ON.
    The constructor casts without checking. Columns are shared between stages: never change them in
    place. They are flagged writable all the same, so that numba compiles each kernel once.
    """

    __slots__ = ("_is_ordered", "p", "t", "x", "y")

    def __init__(self, t: np.ndarray, x: np.ndarray, y: np.ndarray, p: np.ndarray) -> None:
        self.t = _column(t, np.int64)
        self.x = _column(x, np.uint16)
        self.y = _column(y, np.uint16)
        self.p = _column(p, np.uint8)
        self._is_ordered: bool | None = None

    @classmethod
    def empty(cls, count: int = 0) -> Events:
        """Allocate uninitialised columns for a kernel to fill."""
        return cls(*(np.empty(count, EVENT_DTYPE[name]) for name in "txyp"))

    @classmethod
    def join(cls, parts: Iterable[Events]) -> Events:
        columns = [part.columns for part in parts]
        if len(columns) <= 1:
            return cls(*columns[0]) if columns else cls.empty()
        return cls(*(np.concatenate(column) for column in zip(*columns, strict=True)))

    @property
    def columns(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        return self.t, self.x, self.y, self.p

    @property
    def is_ordered(self) -> bool:
        """Whether time never decreases. Worked out once, or set by a decoder that has seen every step."""
        if self._is_ordered is None:
            self._is_ordered = not np.count_nonzero(self.t[1:] < self.t[:-1])
        return self._is_ordered

    @is_ordered.setter
    def is_ordered(self, value: bool) -> None:
        self._is_ordered = value

    def __len__(self) -> int:
        return len(self.t)

    def __getitem__(self, index: slice | np.ndarray) -> Events:
        return Events(self.t[index], self.x[index], self.y[index], self.p[index])

    def in_time_order(self) -> Events:
        """Sort by time; equal timestamps keep their order."""
        return self[np.argsort(self.t, kind="stable")]

    def to_array(self, dtype: np.dtype = EVENT_DTYPE) -> np.ndarray:
        """Pack into a structured array with fields t, x, y, p. Any padding is zero."""
        array = np.zeros(len(self), dtype)
        for name, column in zip("txyp", self.columns, strict=True):
            array[name] = column
        return array


def _column(values: np.ndarray, dtype: type) -> np.ndarray:
    column: np.ndarray = np.ascontiguousarray(values, dtype)
    return column if column.flags.writeable and column.flags.aligned else column.copy()


class Tick(Events):
    """A chunk of no events, which says that none earlier than `until_us` will follow.

    Under a `Lag`, ticks tell the stages that hold events when to let go, even if a filter has left nothing
    else to pass. The tick for a pause in the input lets all go, and promises nothing.
    """

    __slots__ = ("until_us",)

    def __init__(self, until_us: int = MAX_TIME_US) -> None:
        super().__init__(*Events.empty().columns)
        self.until_us = until_us

    @property
    def is_pause(self) -> bool:
        return self.until_us == MAX_TIME_US


@dataclass(frozen=True)
class Lag:
    """The most recording time that a pipeline may hold back, and each stage's share of it."""

    total_us: int
    spent: bool = False
    """Whether a method has taken `ahead_us`."""

    def __post_init__(self) -> None:
        if not 1000 <= self.total_us <= 10_000_000:
            raise UsageError(f"the lag is from 1ms to 10s, not {self.total_us}us")

    @property
    def late_us(self) -> int:
        """For putting events in order."""
        return self.total_us // 10

    @property
    def slice_us(self) -> int:
        """For gathering them. Methods and packets share one grid, so this is spent only once."""
        return self.total_us // 5

    @property
    def ahead_us(self) -> int:
        """For a method's look-ahead."""
        return self.total_us - self.late_us - self.slice_us

    @property
    def pause_s(self) -> float:
        """How long a pipe must be silent to have paused. The 40 ms are for its writer's own unevenness."""
        return self.total_us / 1e6 + 0.04


@dataclass(frozen=True)
class Chunks:
    """What starts a pass over a stream. A subclass may know a faster way to load all of it."""

    start: Callable[[], Iterable[Events]]

    def __call__(self) -> Iterable[Events]:
        return self.start()

    def load(self) -> Events:
        """All the events, in columns that nothing else refers to."""
        return Events.join([Events.empty(), *self()])


@dataclass(frozen=True)
class Stream:
    """A lazy recording: iterate over it for `Events` chunks.

    Chunks are never empty, time never decreases within or between them, and every event lies on the
    sensor, so kernels may index with x, y and p unchecked. Where the chunks are cut means nothing.
    Each iteration starts from the beginning, except on a pipe, which can be read once.
    """

    width: int
    height: int
    chunks: Callable[[], Iterable[Events]] = field(repr=False)
    name: str = "events"
    """The input's name, for messages. It is never written to an output."""
    total: int | None = None
    """Roughly how many events to expect, for progress bars."""
    origin_us: Callable[[], int | None] = field(default=lambda: None, repr=False)
    """The time that `--start` names, if it was given; known once the first chunk has arrived."""
    steps: tuple[dict[str, Any], ...] = ()
    """What made this stream, with every parameter that affects the result. Outputs record it."""
    report: ChainMap[str, Any] = field(default_factory=ChainMap, repr=False)
    """Figures for `--metrics`, which stages fill in as they run. It shows those of earlier stages too."""
    sides: Sides = field(default_factory=Sides, repr=False)
    """The camera's name, and the frames, IMU samples and triggers that go with these events."""
    pixel_map: PixelMap = field(default=PixelMap(), repr=False)
    """From the input's pixels to these, through every step since it was read."""
    time_map: Callable[[], TimeMap] | None = field(default=TimeMap, repr=False)
    """Likewise for times. None after `--disorder join`, which moves each part by its own amount."""
    absolute_time: bool = False
    """Whether window grids count from time 0."""

    once: bool = False
    """Whether this comes from a pipe."""
    path: Path | None = field(default=None, repr=False)
    """The input's absolute path, if it is a file."""
    size_assumed: bool = False
    """Whether the size is only the extent of the events, so that the sensor may be larger."""
    layout: FileLayout | None = field(default=None, repr=False)
    """What to give a writer for a file like the input. None if evsr cannot write one."""
    indexed_us: Callable[[], tuple[int, int] | None] = field(default=lambda: None, repr=False)
    """The span of the input's time index, if it has one; known once the first chunk has arrived."""
    lag: Lag | None = None
    """If there is one, `chunks` gives `Tick`s too. Iterating over the stream leaves those out."""

    def __post_init__(self) -> None:
        check_size(self.width, self.height)

    def __iter__(self) -> Iterator[Events]:
        return (chunk for chunk in self.chunks() if len(chunk))

    def each(self, change: Callable[[Events], Events]) -> Iterator[Events]:
        """A pass for a stage that holds nothing back: every chunk changed, and the ticks as they are."""
        return (change(chunk) if len(chunk) else chunk for chunk in self.chunks())

    def refuse_lag(self, what: str, instead: str = "leave one of them out") -> None:
        """For a stage that cannot keep the bound."""
        if self.lag:
            raise UsageError(f"{what} cannot keep a --lag; {instead}")

    def looking_ahead(self) -> Stream:
        """This stream as the output of a method that takes the lag's look-ahead, which only one can."""
        if self.lag and self.lag.spent:
            raise UsageError("one lag serves one learned method; read its output with a lag of its own")
        return replace(self, lag=self.lag and replace(self.lag, spent=True))

    def derive(
        self,
        chunks: Callable[[], Iterable[Events]],
        step: dict[str, Any],
        *,
        size: tuple[int, int] | None = None,
        mapping: PixelMap | None = None,
        gain: float = 1.0,
    ) -> Stream:
        """The stream that one more processing `step`, such as `{"step": "downscale", "scale": 2}`, gives.

        `mapping` is where the step moves pixels. By default it stretches the old sensor over the new `size`.
        """
        width, height = size or (self.width, self.height)
        mapping = mapping or PixelMap.scaling(width / self.width, height / self.height)
        return replace(
            self,
            width=width,
            height=height,
            chunks=chunks,
            total=None if self.total is None else round(self.total * gain),
            steps=(*self.steps, step),
            report=self.report.new_child(),
            sides=self.sides.moved(mapping, (self.width, self.height), (width, height)),
            pixel_map=self.pixel_map.then(mapping),
        )

    @property
    def pixel_matrix(self) -> np.ndarray:
        """The 3×3 matrix from (x, y, 1) in the input to this stream. Whole numbers are pixel centres."""
        return self.pixel_map.matrix()

    @property
    def grid_origin_us(self) -> int | None:
        """A time that the methods' window grids pass through. None leaves it to the first event."""
        return 0 if self.absolute_time else None

    def grid_start_us(self, first_us: int, window_us: int | None) -> int:
        """Where a grid of windows begins, given the time of the first event to arrive."""
        origin_us = self.origin_us()
        start_us = first_us if origin_us is None else origin_us
        return start_us - start_us % window_us if self.absolute_time and window_us else start_us

    def to_array(self) -> np.ndarray:
        """Load the whole stream as a structured array with fields t, x, y, p."""
        return self._loaded().to_array()

    def to_columns(self) -> EventColumns:
        """Load the whole stream as four contiguous arrays of signed integers, which are the caller's own."""
        t, x, y, p = self._loaded().columns
        return {"t": t, "x": x.view(np.int16), "y": y.view(np.int16), "p": p.view(np.int8)}

    def _loaded(self) -> Events:
        return (self.chunks if isinstance(self.chunks, Chunks) else Chunks(self.chunks)).load()

    def __array__(self, dtype: np.dtype | None = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.to_array(), dtype)


def check_size(width: int, height: int) -> None:
    if not (0 < width <= MAX_SIDE and 0 < height <= MAX_SIDE and width * height <= MAX_PIXELS):
        raise UsageError(
            f"a {width}x{height} sensor is outside the limits of 1 to {MAX_SIDE:,} pixels a side "
            f"and {MAX_PIXELS:,} in all; use a smaller size or scale"
        )


def checked_duration(value: float, what: str) -> int:
    if not 1 <= value < MAX_TIME_US or value != int(value):
        raise UsageError(f"{what} must be a whole number of microseconds, at least 1us, not {value}")
    return int(value)
