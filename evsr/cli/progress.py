"""Progress bars, on a terminal only."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from evsr.events import Events, Stream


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
            for chunk in stream.chunks():
                yield chunk
                advance(len(chunk))

    return stream if stream.once else replace(stream, chunks=chunks)
