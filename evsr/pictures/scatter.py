"""The papers' x-y-t view: one dot per event, with time running to the right."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from evsr.events import Events
from evsr.metrics.pixels import pixel_index
from evsr.pictures import style
from evsr.pictures.figure import ink, new_figure
from evsr.pictures.sheet import grid
from evsr.pictures.survey import thinned
from evsr.pictures.timeline import Timeline, Track

DEFAULT_WINDOWS = 15
"""The default time span, in the windows of the frames view."""

_PANEL = (640, 520)
_MOST_DOTS = 60_000
_TURN_FRAMES = 40
_AZIMUTH, _SWING = -50, 35  # Degrees.


def views(timeline: Timeline, window_us: int, animated: bool) -> Iterator[Figure]:
    """One picture of a busy window, or a loop in which the viewpoint swings around it."""
    window_us = min(window_us, timeline.span_us)
    start_us = timeline.lively_us(window_us)
    samples = [thinned(_clipped(track, start_us, window_us), _MOST_DOTS) for track in timeline.tracks]
    columns, rows = grid(len(samples), timeline.columns)
    name, unit_us = style.time_unit(timeline.span_us)
    shown_us = timeline.clock_us + start_us
    with new_figure(columns * _PANEL[0], rows * _PANEL[1] + 20) as figure:
        figure.subplots_adjust(0, 0.02, 1 - 0.08 / columns, 1 - 0.08 / rows, 0.04, 0.1)
        panels: list[Any] = [
            *figure.subplots(rows, columns, squeeze=False, subplot_kw={"projection": "3d"}).flat
        ]
        for axes in panels[len(samples) :]:
            axes.remove()
        for axes, track, (events, stride) in zip(panels, timeline.tracks, samples, strict=False):
            _draw(axes, track, Events(events.t + timeline.clock_us, *events.columns[1:]), stride, unit_us)
            axes.set(xlim=(shown_us / unit_us, (shown_us + window_us) / unit_us), xlabel=f"t ({name})")
        keys = [Line2D([], [], marker="o", linestyle="", color=ink(c)) for c in (style.ON, style.OFF)]
        figure.legend(keys, ["ON", "OFF"], loc="lower left", ncols=2, frameon=False)
        for frame in range(_TURN_FRAMES if animated else 1):
            for axes in panels:
                axes.view_init(16, _AZIMUTH + _SWING * math.sin(2 * math.pi * frame / _TURN_FRAMES))
            yield figure


def _clipped(track: Track, start_us: int, window_us: int) -> Iterator[Events]:
    """The window's events, without hot pixels, which could take every dot."""
    for chunk in track.chunks():
        part = chunk[chunk.t.searchsorted(start_us) : chunk.t.searchsorted(start_us + window_us)]
        if len(part) and track.survey:
            yield part[~np.isin(pixel_index(part, track.stream.width), track.survey.hot)]
        if chunk.t[-1] >= start_us + window_us:
            return


def _draw(axes: Any, track: Track, events: Events, stride: int, unit_us: int) -> None:
    width, height = track.stream.width, track.stream.height
    colours = np.divide([style.OFF, style.ON], 255)[events.p]
    area = min(12.0, 25_000 / max(len(events), 1))
    where = events.t / unit_us, events.x + 0.5, events.y + 0.5
    axes.scatter(*where, s=area, c=colours, linewidths=0, depthshade=False, rasterized=True)
    axes.set(ylim=(0, width), zlim=(height, 0), ylabel="x", zlabel="y")
    axes.set_box_aspect((1.5, 1, min(max(height / width, 0.5), 1.5)), zoom=1.02)
    axes.locator_params(nbins=5)
    axes.grid(False)
    hot = len(track.survey.hot) if track.survey else 0
    notes = [f"{width}×{height}", f"{len(events):,} events" if stride == 1 else f"1 event in {stride:,}"]
    notes += [f"{hot:,} hot pixel{'' if hot == 1 else 's'} left out"] if hot else []
    axes.set_title(f"{style.caption(track.label, 60)}\n{', '.join(notes)}", fontsize=10, y=0.98)
