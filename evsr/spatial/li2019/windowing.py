"""Section 2.2.4's time windows, and how many events each must give."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from evsr.errors import notice
from evsr.events import Stream
from evsr.spatial.li2019.parameters import Parameters
from evsr.windows import Window, windows

MAX_WINDOW_EVENTS = 1 << 17
MAX_WINDOW_OUTPUT = 1 << 21
_GROUP_OUTPUT = 1 << 16  # Windows that give less are grouped, so that calls cost little per event.
_GROUP_WINDOWS = 1024


@dataclass
class WindowGroup:
    """Consecutive windows, kept apart but worked on in one go."""

    origin_us: int
    """Where the grids of windows and bins start."""
    windows: list[Window] = field(default_factory=list)
    totals: list[int] = field(default_factory=list)
    """The new events of each window."""


def window_groups(stream: Stream, parameters: Parameters, gain: float) -> Iterator[WindowGroup]:
    """After every window, the events given so far are `gain` times those read, rounded."""
    growth = max(gain, parameters.maps.scale**2)
    max_events = min(MAX_WINDOW_EVENTS, int(MAX_WINDOW_OUTPUT / growth))
    group = None
    read = given = grouped = 0
    for window in _cut(stream, parameters.window_us, max_events):
        group = group or WindowGroup(0 if stream.absolute_time else window.start_us)
        read += len(window.events)
        group.windows.append(window)
        group.totals.append(round(read * gain) - given)
        given += group.totals[-1]
        if read - grouped >= _GROUP_OUTPUT / growth or len(group.windows) == _GROUP_WINDOWS:
            yield group
            group, grouped = WindowGroup(group.origin_us), read
    if group and group.windows:
        yield group


def _cut(stream: Stream, window_us: int, max_events: int) -> Iterator[Window]:
    full = 0
    for window in windows(stream, window_us, max_events, stream.grid_origin_us):
        full += len(window.events) == max_events
        yield window
    if full:
        notice(
            f"{stream.name}: {full:,} of the windows closed early, at their limit of {max_events:,} events"
        )
