"""What a file of arrays says beside its events: the sensor's size, what made it, and what else it holds."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from evsr.errors import UsageError
from evsr.events import check_size
from evsr.formats.base import ReadOptions, Source
from evsr.formats.shared.arrays.tables import Array, Table
from evsr.formats.shared.columns import unit_of

PROVENANCE = "evsr_provenance"
TIME_UNIT = "time_unit"
UNIT_NOTES = (TIME_UNIT, "time_units", "t_unit", "t_units", "timestamp_unit", "unit", "units")

_BOOKKEEPING = re.compile(r"(^|/)(ms_to_idx|ms_map_idx|t_offset|width|height|indexes|calib/.*)$")


def few(items: Iterable[str], most: int = 12) -> str:
    """A list that fits on one line."""
    listed = [(item if item.isprintable() else repr(item))[:100] for item in items]
    return ", ".join(listed[:most]) + (f" and {len(listed) - most:,} more" if len(listed) > most else "")


def stored_size(source: Source, options: ReadOptions, width: Any, height: Any) -> tuple[int, int] | None:
    """Check a size that a file states. `--sensor` replaces it, however wrong it is."""
    sides = [np.ravel(side) for side in (width, height)]
    if any(side.size != 1 or side.dtype.kind not in "iuf" or not 0 < side[0] < np.inf for side in sides):
        return None
    size = int(sides[0][0]), int(sides[1][0])
    try:
        check_size(*size)
    except UsageError:
        if options.sensor is not None:
            return None
        raise source.error(f"states a size of {size[0]}x{size[1]}, past the limits; give --sensor") from None
    return size


def stated_unit(notes: Iterable[Any]) -> str | None:
    """The first time unit that any of these notes names, such as `ns` or `microseconds since 1970`."""
    values = (value for note in notes for value in np.ravel(note).tolist()[:1])
    texts = (value.decode(errors="replace") if isinstance(value, bytes) else value for value in values)
    return next(filter(None, (unit_of(text) for text in texts if isinstance(text, str))), None)


def left_out(arrays: Mapping[str, Array], table: Table) -> tuple[str, ...]:
    """The arrays that hold something other than these events and their index."""
    used = {array.path for array in table.arrays}
    others = [
        str(array)
        for path, array in arrays.items()
        if path not in used and array.shape and all(array.shape) and not _BOOKKEEPING.search(path)
    ]
    return (few(others, 4),) if others else ()
