"""Events to columns of another's choosing: their order, unit and types, with no value changed."""

from dataclasses import replace

import numpy as np

from evsr.events import Events
from evsr.formats.base import Target
from evsr.formats.shared.columns.conversion import POWERS, microseconds
from evsr.layouts import Columns


def stored(events: Events, columns: Columns, role: str) -> np.ndarray:
    """One of t, x, y and p in the file's type, which `widened` must have approved."""
    return _column(events, columns, role, columns.dtypes[columns.order.index(role)])


def widened(columns: Columns, events: Events, target: Target) -> Columns:
    """The same columns, with a 64-bit type for each that cannot hold these events."""
    dtypes = []
    for role, dtype in zip(columns.order, columns.dtypes, strict=True):
        choices = (dtype, "<f8") if np.dtype(dtype).kind == "f" else (dtype, "<i8", "<f8")
        fitting = next((choice for choice in choices if _holds(events, columns, role, choice)), None)
        if fitting is None:
            raise target.error(
                f"a column of {columns.time_unit} cannot hold t={events.t[-1]} us exactly; use --to npy"
            )
        dtypes.append(fitting)
    if not columns.names and tuple(dtypes) != columns.dtypes:
        dtypes = ["<f8" if "<f8" in dtypes else "<i8"] * 4
    return replace(columns, dtypes=tuple(dtypes))


def tell_of_widening(wanted: Columns, columns: Columns, target: Target) -> None:
    changes = zip(wanted.order, wanted.dtypes, columns.dtypes, strict=True)
    if wider := [f"{role} as {np.dtype(new)}" for role, old, new in changes if old != new]:
        target.notice(f"wrote {', '.join(wider)}, as the input's type cannot hold the events")


def _holds(events: Events, columns: Columns, role: str, dtype: str) -> bool:
    if role == "p":
        return True
    values = _column(events, columns, role, dtype)
    if role == "t":
        return np.array_equal(microseconds(values, columns.time_unit), events.t)
    return np.array_equal(values, getattr(events, role))


def _column(events: Events, columns: Columns, role: str, dtype: str) -> np.ndarray:
    values: np.ndarray = getattr(events, role)
    power = POWERS[columns.time_unit]
    if role == "p" and columns.off:
        values = 2 * values.view(np.int8) - 1
    elif role == "t" and power < 0:
        values = values * 10**-power
    elif role == "t" and power:
        values = values / 10**power if np.dtype(dtype).kind == "f" else values // 10**power
    with np.errstate(over="ignore"):
        return values.astype(dtype, copy=False)
