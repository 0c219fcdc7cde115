"""Progress bars, on a terminal only."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from evsr import api
from evsr.errors import NotARecordingError, UsageError, notice
from evsr.events import Events, Stream
from evsr.jobs.plan import find_files


@contextmanager
def bar(total: int | None, unit: str, label: str | None = None) -> Iterator[Callable[..., object]]:
    """Yield the function that advances it."""
    if not sys.stderr.isatty():
        yield lambda count=1: None
        return
    from tqdm import tqdm

    with tqdm(total=total, unit=f" {unit}", unit_scale=unit == "events", desc=label, leave=False) as shown:
        yield shown.update


def watched(stream: Stream) -> Stream:
    """A pipe gets no bar: the command that feeds it is already drawing one."""

    def chunks() -> Iterator[Events]:
        with bar(stream.total, "events", stream.name) as advance:
            for chunk in stream:
                yield chunk
                advance(len(chunk))

    return stream if stream.once else replace(stream, chunks=chunks)


def read_all(names: tuple[str, ...], reading: dict[str, Any]) -> list[Stream]:
    """Open recordings that are read in step, with one bar for them all."""
    if names.count("-") > 1:
        raise UsageError("only one input can be '-'; save the others to files")
    first, *others = (api.read(name, **reading) for name in names)
    return [watched(first), *others]


def read_each(inputs: tuple[str, ...], reading: dict[str, Any]) -> Iterator[Stream]:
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
