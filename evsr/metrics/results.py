"""The dicts that `info`, `compare` and `evaluate` return, which `--json` prints. The docs define each key."""

from collections.abc import Iterable
from typing import Any, NotRequired, TypedDict


class Summary(TypedDict):
    """What the events themselves say."""

    events: int
    on_events: int
    t_first_us: int | None
    t_last_us: int | None
    duration_us: int
    mean_rate_hz: float | None
    peak_rate_hz: float | None
    active_pixels: int
    hot_pixels: int
    hot_pixel_events: int


class Info(Summary):
    """The optional keys are there when the stream was opened by `read`, or cleaned."""

    format: str | None
    width: int
    height: int
    steps: list[dict[str, Any]]
    other_streams: NotRequired[list[str]]
    late_events: NotRequired[int]
    outside_events: NotRequired[int]
    removed_events: NotRequired[dict[str, int]]


class Comparison(TypedDict):
    """A distance is None where it is undefined."""

    truth_events: int
    candidate_events: int
    dfrf_percent: float | None
    count_map_rmse: float
    van_rossum_error: float | None
    van_rossum_cosine: float | None
    iccv_rmse: float | None


class Scores(TypedDict):
    """One recording's figure for each method, or None where it is undefined."""

    file: str
    scores: dict[str, float | None]


class Evaluation(TypedDict):
    """The results of one test."""

    metric: str
    higher_is_better: bool
    mean: dict[str, float | None]
    recordings: list[Scores]


def mean(values: Iterable[float | None]) -> float | None:
    """Of those that are defined."""
    defined = [value for value in values if value is not None]
    return sum(defined) / len(defined) if defined else None
