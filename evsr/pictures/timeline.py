"""Several recordings on one clock, and which stretches of it to show."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from evsr.errors import UsageError, notice
from evsr.events import Events, Stream
from evsr.filters.selection import crop
from evsr.metrics.scales import scaled_region
from evsr.pictures import style
from evsr.pictures.survey import Survey

MAX_FRAMES = 20_000
_FEW_FRAMES = 40
_LONG_SILENCE_US = 1_000_000

Region = tuple[int, int, int, int]


@dataclass(frozen=True)
class Track:
    """A recording whose time `zero_us` is 0 on the shared clock. Without events it has no survey."""

    stream: Stream
    label: str
    survey: Survey | None
    zero_us: int
    marked: Region | None = None
    """The region that another track shows enlarged."""

    def chunks(self) -> Iterator[Events]:
        return (Events(chunk.t - self.zero_us, *chunk.columns[1:]) for chunk in self.stream)


class Timeline:
    """Times count from the earliest event. The first recording that has events sets the defaults."""

    def __init__(self, streams: Sequence[Stream], labels: Sequence[str], zoom: Region | None = None) -> None:
        regions = [scaled_region(zoom, streams[0], stream) for stream in streams] if zoom else []
        details = [crop(streams[at], *region, quietly=True) for at, region in enumerate(regions)]
        surveys = [Survey.of(stream) for stream in streams]
        found = [survey for survey in surveys if survey]
        self.absolute_time = streams[0].absolute_time
        apart = (
            bool(found)
            and not self.absolute_time
            and max(s.first_us for s in found) > min(s.last_us for s in found)
        )
        if apart:
            notice("the recordings share no moment, so each is drawn from its own first event")
        earliest_us = min((survey.first_us for survey in found), default=0)
        self.tracks = [
            Track(stream, label, survey, survey.first_us if survey and apart else earliest_us)
            for stream, label, survey in zip(streams, labels, surveys, strict=True)
        ]
        self._surveys = [(track.survey, track.zero_us) for track in self.tracks if track.survey]
        self.span_us = 1 + max((survey.last_us - zero_us for survey, zero_us in self._surveys), default=0)
        self.clock_us = earliest_us if self.absolute_time else 0
        """What captions call time 0."""
        self.columns = len(details) or None
        """With a zoom, the second row of tracks shows it."""
        for at, (region, detail) in enumerate(zip(regions, details, strict=True)):
            whole, title = self.tracks[at], "{2}×{3} at ({0}, {1})".format(*region)
            self.tracks[at] = replace(whole, marked=region)
            self.tracks.append(Track(detail, title, Survey.of(detail), whole.zero_us))

    def caption(self, start_us: int, window_us: int) -> str:
        return times(self.clock_us + start_us, window_us, abs(self.clock_us) + self.span_us)

    def window_us(self) -> int:
        return self._surveys[0][0].window_us() if self._surveys else 1

    def lively_us(self, window_us: int) -> int:
        """The start of a busy window, at a time that all recordings cover."""
        if not self._surveys or window_us >= self.span_us:
            return 0
        first_us = max(survey.first_us - zero_us for survey, zero_us in self._surveys)
        last_us = min(survey.last_us - zero_us for survey, zero_us in self._surveys)
        survey, zero_us = self._surveys[0]
        return survey.lively_us(window_us, zero_us + first_us, zero_us + last_us) - zero_us

    def every_window(self, window_us: int) -> list[int]:
        """The starts of back-to-back windows over the whole span."""
        starts_us = range(-(self.clock_us % window_us), self.span_us, window_us)
        if len(starts_us) > MAX_FRAMES:
            raise UsageError(
                f"windows of {style.duration(window_us)} make {len(starts_us):,} frames, and the limit is "
                f"{MAX_FRAMES:,}; use a longer --window or none, or --start and --stop"
            )
        return list(starts_us)

    def watchable_windows(self, window_us: int, most: int) -> list[int]:
        """At most `most` starts. Windows overlap in a short recording and are spaced out in a long one."""
        stretches = self._between_silences(max(_LONG_SILENCE_US, 10 * window_us))
        windows = sum(stop_us - start_us for start_us, stop_us in stretches) / window_us
        overlap = 1 if windows >= _FEW_FRAMES else 2 if 2 * windows >= _FEW_FRAMES else 5
        step_us = max(
            math.ceil(window_us / overlap), window_us * math.ceil(windows / most) * (windows > most)
        )
        if self.absolute_time:
            stretches = [(start - (self.clock_us + start) % step_us, stop) for start, stop in stretches]
        starts_us = [
            at_us
            for start_us, stop_us in stretches
            for at_us in range(start_us, max(stop_us - max(window_us - step_us, 0), start_us + 1), step_us)
        ]
        return starts_us[:: math.ceil(len(starts_us) / most)]

    def _between_silences(self, silence_us: int) -> list[tuple[int, int]]:
        known = [survey.times_us - zero_us for survey, zero_us in self._surveys]
        times_us = np.sort(np.concatenate([[0, self.span_us - 1], *known]))
        runs = np.split(times_us, np.flatnonzero(np.diff(times_us) > silence_us) + 1)
        return [(int(run[0]), int(run[-1]) + 1) for run in runs]


def times(start_us: int, window_us: int, span_us: int) -> str:
    """A window in words, such as `0.120 to 0.140 s`, with as many digits in every frame of an animation."""
    name, unit_us = style.time_unit(span_us)
    digits = max(0, len(str(unit_us)) - len(str(window_us)) + 1)
    digits = min(digits, len(str(unit_us)) - 1)
    return f"{start_us / unit_us:.{digits}f} to {(start_us + window_us) / unit_us:.{digits}f} {name}"
