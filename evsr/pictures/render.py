"""Pictures and animations of recordings, side by side."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from evsr.choices import VIEWS, View
from evsr.errors import UsageError
from evsr.events import Stream, checked_duration
from evsr.pictures import frames
from evsr.pictures.output import (
    MAX_FPS,
    MIN_FPS,
    STILLS,
    Destination,
    Drawing,
    is_numbered,
    picture_kind,
    save,
    save_numbered,
)
from evsr.pictures.sheet import MAX_PANELS
from evsr.pictures.timeline import Region, Timeline
from evsr.runtime.spool import rereadable

_MOST_FRAMES_BY_DEFAULT = {".gif": 250, ".mp4": 1500}
_MOST_NUMBERED_BY_DEFAULT = 250


def render(
    streams: Stream | Sequence[Stream],
    path: Destination,
    *,
    view: View = "frames",
    window_us: int | None = None,
    labels: Sequence[str] | None = None,
    fps: float = 25,
    zoom: Region | None = None,
) -> None:
    """Draw recordings side by side, at the same size and times, as a still, an animation or numbered files.

    The `frames` view sums `window_us` of events into each image: a still shows one busy window, and an
    animation runs through the recording. The `xyt` view scatters one busy window in space and time, and its
    animation turns. By default the window suits the first recording, and `labels` are the file names.
    `zoom` is a region of the first recording, which a second row shows enlarged.
    """
    kind = picture_kind(path, (*STILLS, *MAX_FPS))
    streams = [streams] if isinstance(streams, Stream) else list(streams)
    labels = [labels] if isinstance(labels, str) else labels or _names(streams)
    if view not in VIEWS:
        raise UsageError(f"there is no view {view!r}; choose {' or '.join(VIEWS)}")
    if not 1 <= len(streams) <= MAX_PANELS:
        raise UsageError(f"a picture holds 1 to {MAX_PANELS} recordings, not {len(streams)}")
    if zoom is not None and 2 * len(streams) > MAX_PANELS:
        raise UsageError(
            f"with a zoom, a picture holds 1 to {MAX_PANELS // 2} recordings, not {len(streams)}"
        )
    if len(labels) != len(streams):
        raise UsageError(f"give one label for each recording or none, not {len(labels)} for {len(streams)}")
    window_us = None if window_us is None else checked_duration(window_us, "the window")
    most_fps = MAX_FPS.get(kind, max(MAX_FPS.values()))
    if not MIN_FPS <= fps <= most_fps:
        raise UsageError(f"the frame rate of a {kind} must be from {MIN_FPS} to {most_fps}, not {fps}")
    numbered = is_numbered(path)
    most_frames = _MOST_NUMBERED_BY_DEFAULT if numbered else _MOST_FRAMES_BY_DEFAULT.get(kind)

    def drawings() -> Iterator[Drawing]:
        timeline = Timeline([rereadable(stream) for stream in streams], labels, zoom)
        yield from _drawings(timeline, view, window_us, most_frames)

    if numbered:
        save_numbered(drawings(), path)
    else:
        save(drawings(), path, fps)


def _names(streams: Sequence[Stream]) -> list[str]:
    """File names, with their folders only if that is what tells them apart."""
    short = [Path(stream.name).name for stream in streams]
    return short if len(set(short)) == len(short) else [stream.name for stream in streams]


def _drawings(
    timeline: Timeline, view: View, window_us: int | None, most_frames: int | None
) -> Iterator[Drawing]:
    """`most_frames` is None for a still."""
    if view == "xyt":
        from evsr.pictures import scatter

        window_us = window_us or scatter.DEFAULT_WINDOWS * timeline.window_us()
        yield from scatter.views(timeline, window_us, animated=most_frames is not None)
    elif most_frames is None:
        yield frames.still(timeline, window_us or timeline.window_us())
    elif window_us:
        yield from frames.animation(timeline, window_us, timeline.every_window(window_us))
    else:
        window_us = timeline.window_us()
        starts_us = timeline.watchable_windows(window_us, most_frames)
        yield from frames.animation(timeline, window_us, starts_us)
