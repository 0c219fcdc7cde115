"""Opening the inputs of commands that read several recordings."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from evsr import api
from evsr.cli.progress import watched
from evsr.datasets.finding import find_files
from evsr.errors import NotARecordingError, UsageError, notice
from evsr.events import Stream
from evsr.jobs.notices import counted_notices
from evsr.jobs.reading import Reading
from evsr.metrics.scales import at_other_scales, scaled_region


def _sizes_are_known_or_far_apart(first: Stream, other: Stream) -> bool:
    """Two extents on one sensor differ by chance."""
    return not (first.size_assumed and other.size_assumed) or at_other_scales(first, other)


def read_all(
    names: Sequence[str],
    reading: Reading,
    rescaled: Callable[[Stream, Stream], bool] = _sizes_are_known_or_far_apart,
) -> list[Stream]:
    """Open recordings that are read in step, with one bar for them all.

    A crop is in the first one's pixels. It is scaled to each other one that is `rescaled` from the first.
    """
    _one_pipe(names)
    whole = reading.copy()
    region, polarity = whole.pop("crop", None), whole.pop("polarity", None)
    hot_pixels, denoise_us = whole.pop("drop_hot_pixels", False), whole.pop("denoise_us", None)
    sources = [api.read(name, **whole) for name in names]
    streams = []
    for source in sources:
        own = scaled_region(region, sources[0], source) if region and rescaled(sources[0], source) else region
        streams.append(api.cleaned(source, own, polarity, hot_pixels, denoise_us))
    return [watched(streams[0]), *streams[1:]]


@contextmanager
def read_many(names: Sequence[str], reading: Reading) -> Iterator[list[Stream]]:
    """Open recordings for the block. What many of them have to say in it is told afterwards, and counted."""
    _one_pipe(names)
    with counted_notices():
        yield [api.read(name, **reading) for name in names]


def _one_pipe(names: Sequence[str]) -> None:
    if names.count("-") > 1:
        raise UsageError("only one input can be '-'; save the others to files")


def read_each(inputs: tuple[str, ...], reading: Reading) -> Iterator[Stream]:
    """Open recordings in turn. In a folder, files that are not recordings are skipped and counted."""
    skipped = 0
    for name, _ in find_files(inputs):
        try:
            yield watched(api.read(name, **reading))
        except NotARecordingError:
            if name in inputs:
                raise
            skipped += 1
    if skipped:
        notice(f"{skipped:,} skipped as not recordings")
