"""Writing a stream to a file, whole or not at all, to stdout, or to the network."""

import os
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO, cast

from evsr.errors import UsageError, notice
from evsr.events import Stream
from evsr.formats import network, table
from evsr.formats.base import Target, WriteOptions
from evsr.formats.wrappers import wrapped
from evsr.layouts import Columns, FileLayout
from evsr.runtime.atomic import atomic, refuse_overlap

_TEXT_MODULE = "text"


def check_output(
    name: str, format: str | FileLayout | None, compression: str | None, live: bool = False
) -> table.Format:
    """Choose the format, and refuse what can be refused without any data."""
    return _checked(name, format, compression, live)[0]


def _checked(
    name: str, format: str | FileLayout | None, compression: str | None, live: bool
) -> tuple[table.Format, FileLayout, str]:
    """The format, its layout, and the wrapper's extension."""
    given = format.format if isinstance(format, FileLayout) else format
    row, wrapper = table.for_output(name, given), table.wrapper_for(name, given)
    wrapper = "" if (row.name, wrapper) == ("npz", ".zip") else wrapper
    if compression not in (None, *row.compressions):
        choices = ", ".join(row.compressions)
        raise UsageError(
            f"{name}: {row.name} has "
            + (f"compressions {choices}" if choices else "no choice of compression")
        )
    if network.is_address(name):
        network.address_of(name)
        if row.name != "aedat4" or wrapper or compression not in (None, "none"):
            raise UsageError(f"{name}: DV's stream is plain AEDAT 4; leave out --to and --compression")
    if live and is_pipe(name) and (wrapper or not row.live):
        raise UsageError(f"{name}: {row.name}{wrapper} on a pipe cannot keep a --lag; use aedat4 or csv")
    if not row.pipes and is_pipe(name):
        raise UsageError(f"{name}: {row.name} cannot be written to a pipe; name a file, or use aedat4 or csv")
    if not row.pipes and wrapper:
        raise UsageError(f"{name}: {row.name} cannot be written into a {wrapper} file; leave that ending out")
    if name == "-" and (row.module != _TEXT_MODULE or wrapper) and sys.stdout.isatty():
        raise UsageError("binary output to a terminal is refused; pipe it, name a file, or use --to csv")
    return row, format if isinstance(format, FileLayout) else _layout(row, format or ""), wrapper


def _layout(row: table.Format, given: str) -> FileLayout:
    """`npy:x,y,t,p` is a plain table in that order, and `t_s` in place of `t` gives the unit."""
    _, has_order, order = given.partition(":")
    if not has_order:
        return FileLayout(row.name)
    if not row.reorders:
        others = ", ".join(other.name for other in table.FORMATS if other.reorders)
        raise UsageError(f"--to {given}: {row.name} has no choice of column order; these have: {others}")
    from evsr.formats.shared.columns.names import role_of, unit_of

    names = order.split(",") if "," in order else [*order]
    roles = "".join(role_of(name) or "?" for name in names)
    if sorted(roles) != sorted("txyp"):
        raise UsageError(f"--to {given}: name t, x, y and p once each, as in {row.name}:x,y,t,p")
    unit = unit_of(names[roles.index("t")]) or ("s" if row.name == "txt" else "us")
    dtype = "<f8" if unit in ("s", "ms") else "<i8"
    return FileLayout(row.name, Columns(roles, unit, dtypes=(dtype,) * 4, names=()))


def write_stream(stream: Stream, name: str, format: str | FileLayout | None, compression: str | None) -> None:
    row, layout, wrapper = _checked(name, format, compression, stream.lag is not None)
    refuse_overlap([stream.path, *table.files_of(stream.path)] if stream.path else [], [name])
    with _opened(name, row, stream) as outer, wrapped(outer, wrapper, "".join(row.extensions[:1])) as target:
        written = row.load().write(stream, target, WriteOptions(layout, compression)) or ()
    others = Counter(stream.report.get("other_streams", ())) - Counter(side.described for side in written)
    if left_out := list(others.elements()):
        notice(f"{stream.name}: left out {', '.join(left_out)}")


def is_pipe(name: str) -> bool:
    return (
        name == "-"
        or network.is_address(name)
        or (os.path.exists(name) and not os.path.isfile(name) and not os.path.isdir(name))
    )


@contextmanager
def _opened(name: str, row: table.Format, stream: Stream) -> Iterator[Target]:
    file: BinaryIO
    if row.members:
        with atomic(name, row.load().FILES) as folder, (folder / row.members[0]).open("w+b") as file:
            yield Target(name, file, folder / row.members[0])
    elif name == "-":
        sys.stdout.flush()
        with open(sys.stdout.fileno(), "wb", closefd=False) as file:
            yield Target("stdout", file, None)
    elif network.is_address(name):
        with network.Server(name, live=stream.once and stream.lag is not None) as server:
            yield Target(name, cast(BinaryIO, server), None)
    elif is_pipe(name):
        with atomic(name) as path, path.open("wb") as file:
            yield Target(name, file, None)
    else:
        with atomic(name) as path, path.open("r+b") as file:
            yield Target(name, file, path)
