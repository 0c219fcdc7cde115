"""Writing a stream to a file, whole or not at all, or to stdout."""

import os
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from evsr.errors import UsageError, notice
from evsr.events import Stream
from evsr.formats import table
from evsr.formats.base import Target, WriteOptions
from evsr.layouts import FileLayout
from evsr.runtime.atomic import atomic, refuse_overlap

_TEXT_MODULE = "text"


def check_output(name: str, format: str | FileLayout | None, compression: str | None) -> table.Format:
    """Choose the format, and refuse what can be refused without any data."""
    row = table.for_output(name, format.format if isinstance(format, FileLayout) else format)
    if compression not in (None, *row.compressions):
        choices = ", ".join(row.compressions)
        raise UsageError(
            f"{name}: {row.name} has "
            + (f"compressions {choices}" if choices else "no choice of compression")
        )
    if not row.pipes and is_pipe(name):
        raise UsageError(f"{name}: {row.name} cannot be written to a pipe; name a file, or use aedat4 or csv")
    if name == "-" and row.module != _TEXT_MODULE and sys.stdout.isatty():
        raise UsageError("binary output to a terminal is refused; pipe it, name a file, or use --to csv")
    return row


def write_stream(stream: Stream, name: str, format: str | FileLayout | None, compression: str | None) -> None:
    row = check_output(name, format, compression)
    refuse_overlap([str(stream.path)] if stream.path else [], [name])
    layout = format if isinstance(format, FileLayout) else FileLayout(row.name)
    with _opened(name) as target:
        written = row.load().write(stream, target, WriteOptions(layout, compression)) or ()
    others = Counter(stream.report.get("other_streams", ())) - Counter(side.described for side in written)
    if left_out := list(others.elements()):
        notice(f"{stream.name}: left out {', '.join(left_out)}")


def is_pipe(name: str) -> bool:
    return name == "-" or (os.path.exists(name) and not os.path.isfile(name) and not os.path.isdir(name))


@contextmanager
def _opened(name: str) -> Iterator[Target]:
    if name == "-":
        sys.stdout.flush()
        with open(sys.stdout.fileno(), "wb", closefd=False) as file:
            yield Target("stdout", file, None)
    elif is_pipe(name):
        with atomic(name) as path, path.open("wb") as file:
            yield Target(name, file, None)
    else:
        with atomic(name) as path, path.open("r+b") as file:
            yield Target(name, file, path)
