"""How a job reads its input."""

from typing import TYPE_CHECKING, Any, TypedDict

import evsr
from evsr.choices import Disorder, Polarity, TimeUnit

if TYPE_CHECKING:
    from evsr.events import Stream

_FILTERS = ("flip_x", "flip_y", "transpose", "crop", "polarity", "drop_hot_pixels", "denoise_us")

Size = tuple[int, int]


class Reading(TypedDict, total=False):
    """The keywords of `evsr.read` that are set: by the user or, for `extent`, by a folder run."""

    format: str
    sensor: Size
    extent: Size
    stream: str
    columns: str
    time_unit: TimeUnit
    round_coordinates: bool
    start_us: int
    stop_us: int
    absolute_time: bool
    zero_time: bool
    disorder: Disorder
    salvage: bool
    flip_x: bool
    flip_y: bool
    transpose: bool
    invert_polarity: bool
    crop: tuple[int, int, int, int]
    polarity: Polarity
    drop_hot_pixels: bool
    denoise_us: int
    lag_us: int
    chunk_size: int


def opened(source: str, reading: Reading) -> Stream:
    """The input as the file has it: not turned, cropped or cleaned."""
    keywords: dict[str, Any] = {name: value for name, value in reading.items() if name not in _FILTERS}
    return evsr.read(source, **keywords)
