"""How a job reads its input."""

from typing import TypedDict

from evsr.choices import Disorder, Polarity, TimeUnit


class Reading(TypedDict, total=False):
    """The keywords of `evsr.read` that the user set."""

    format: str
    sensor: tuple[int, int]
    stream: str
    columns: str
    time_unit: TimeUnit
    start_us: int
    stop_us: int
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
    chunk_size: int
