"""Writing version 5: by default the column vectors t, x, y and p, with the sensor's size."""

from functools import reduce
from typing import Any

import numpy as np

from evsr.events import Events, Stream
from evsr.formats.base import Target, WriteOptions, provenance
from evsr.formats.codecs.matlab.library import scipy_io
from evsr.formats.codecs.matlab.screening import MAX_BYTES
from evsr.formats.shared.arrays.notes import PROVENANCE, TIME_UNIT
from evsr.formats.shared.columns.storing import stored, tell_of_widening, widened
from evsr.layouts import Columns

_TITLE = b"MATLAB 5.0 MAT-file, written by evsr".ljust(116)  # In place of scipy's, which has the date.
_NOTE_BYTES = 1 << 20


def write(stream: Stream, target: Target, options: WriteOptions) -> None:
    wanted = options.layout.columns or Columns()
    chunks, count = [], 0
    for chunk in stream:
        chunks.append(chunk)
        _refuse_size(count := count + len(chunk), wanted, target)
    events = Events.join(chunks)
    chunks.clear()
    if "x" in wanted.from_one:
        events = Events(events.t, events.x + 1, events.y + 1, events.p)
    columns = widened(wanted, events, target)
    tell_of_widening(wanted, columns, target)
    _refuse_size(count, columns, target)
    variables: dict[str, Any] = {}
    for path, array in _arrays(events, columns).items():
        *structs, name = path.split("/")
        place = reduce(lambda outer, inner: outer.setdefault(inner, {}), structs, variables)
        place[name] = array if columns.transposed else array.T
    notes = {"width": float(stream.width), "height": float(stream.height), TIME_UNIT: columns.time_unit}
    scipy_io().savemat(
        target.file, {**notes, PROVENANCE: provenance(stream), **variables}, long_field_names=True
    )
    target.file.seek(0)
    target.file.write(_TITLE)


def _arrays(events: Events, columns: Columns) -> dict[str, np.ndarray]:
    """By path, each with the events along its rows."""
    if not columns.names:
        table = np.empty((4, len(events)), columns.dtypes[0])
        for row, role in zip(table, columns.order, strict=True):
            row[:] = stored(events, columns, role)
        return {columns.array or "events": table}
    arrays = {role: stored(events, columns, role)[None] for role in columns.order}
    if "p" in columns.from_one:
        arrays["p"] = arrays["p"] + 1
    return dict(zip(columns.names, arrays.values(), strict=True))


def _refuse_size(count: int, columns: Columns, target: Target) -> None:
    most = (MAX_BYTES - _NOTE_BYTES) // sum(np.dtype(dtype).itemsize for dtype in columns.dtypes)
    if count > most:
        raise target.error(
            f"a .mat file is written whole, up to 1 GiB, which is {most:,} events; "
            "write .h5, which MATLAB's h5read opens, or cut it with --stop"
        )
