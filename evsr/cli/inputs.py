"""Opening the inputs of commands that read several recordings."""

from collections.abc import Iterator

from evsr import api
from evsr.cli.progress import watched
from evsr.errors import NotARecordingError, UsageError, notice
from evsr.events import Stream
from evsr.jobs.plan import find_files
from evsr.jobs.reading import Reading


def read_all(names: tuple[str, ...], reading: Reading) -> list[Stream]:
    """Open recordings that are read in step, with one bar for them all."""
    if names.count("-") > 1:
        raise UsageError("only one input can be '-'; save the others to files")
    first, *others = (api.read(name, **reading) for name in names)
    return [watched(first), *others]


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
