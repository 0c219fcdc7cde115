"""Count maps as one picture."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from evsr.errors import notice
from evsr.maps.counting import CountMap, CountMaps
from evsr.pictures import style
from evsr.pictures.output import Destination, picture_kind, save
from evsr.pictures.page import Page
from evsr.pictures.sheet import MAX_PANELS, Sheet
from evsr.pictures.timeline import times

# Long windows gather noise in most pixels, so the scene lies higher up the counts than in a frame.
_FULL_PERCENTILE = 98


def draw_count_maps(maps: CountMaps, path: Destination) -> None:
    """Draw a PNG from one pass: a lone map as an OFF and an ON panel, or a grid of evenly spaced windows."""
    picture_kind(path)

    def images() -> Iterator[Page]:
        yield _draw(_spaced(maps), f"{maps.width}×{maps.height}", maps.stream.absolute_time)

    save(images(), path)


def _spaced(maps: CountMaps) -> list[CountMap]:
    """At most `MAX_PANELS` maps, pooled as they arrive to a size that fits so many."""
    kept: list[CountMap] = []
    stride = pool = 1
    index = 0
    for index, each in enumerate(maps):
        if index == stride * MAX_PANELS:
            kept, stride = kept[::2], 2 * stride
        if index % stride == 0:
            kept.append(_pooled(each, pool))
            height, width = kept[0].counts.shape[1:]
            if (more := Sheet([(width, height)] * max(len(kept), 2)).pools[0]) > 1:
                kept, pool = [_pooled(held, more) for held in kept], pool * more
    if stride > 1:
        notice(f"{maps.stream.name}: drew {len(kept)} of {index + 1:,} windows; .npy or .h5 holds them all")
    return kept or [CountMap(0, 0, np.zeros((2, 1, 1), np.int64), True)]


def _pooled(each: CountMap, pool: int) -> CountMap:
    counts = each.counts
    for axis in (1, 2):
        counts = np.add.reduceat(counts, np.arange(0, counts.shape[axis], pool), axis)
    return replace(each, counts=counts)


def _draw(maps: list[CountMap], size: str, absolute_time: bool) -> Page:
    zero_us = 0 if absolute_time else maps[0].start_us
    span_us = maps[-1].stop_us - zero_us
    panels = [each.counts for each in maps]
    titles = [times(each.start_us - zero_us, each.stop_us - each.start_us, span_us) for each in maps]
    if len(maps) == 1:
        panels = [panels[0] * side[:, None, None] for side in np.eye(2, dtype=np.int64)]
        length = style.duration(maps[0].stop_us - maps[0].start_us)
        titles = [f"{polarity}, {length}" for polarity in ("OFF", "ON")]
    full = style.full_count(np.concatenate([counts[counts > 0] for counts in panels]), _FULL_PERCENTILE)
    captions = [(title, f"{counts.sum():,} counts") for title, counts in zip(titles, panels, strict=True)]
    sheet = Sheet([(counts.shape[2], counts.shape[1]) for counts in panels])
    return sheet.page([style.colour(c, full) for c in panels], captions, f"{size}, full colour at {full:,}")
