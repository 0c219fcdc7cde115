"""Garrick Orchard's MATLAB struct `TD`, which counts pixels from 1, and sometimes polarities too."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from posixpath import basename

import numpy as np

from evsr.formats.base import ReadOptions, Source
from evsr.formats.shared.arrays.rows import BLOCK_ROWS, Fetch, Rows, UnreadableError
from evsr.formats.shared.arrays.tables import Array, Column
from evsr.formats.shared.columns import choice_of, positions_of

NAME = "TD"


def preferred(options: ReadOptions, arrays: Mapping[str, Array]) -> ReadOptions:
    """`EM` beside it has the same fields, but holds exposure measurements."""
    is_open = options.stream is None and not choice_of(options.columns).names
    return replace(options, stream=NAME) if is_open and {"TD/x", "EM/x"} <= set(arrays) else options


def from_one(source: Source, options: ReadOptions, rows: Rows) -> str:
    """Which of x, y and p count from 1. Columns that `--columns` names are taken as stored."""
    table = rows.table
    if basename(table.path) != NAME or not table.is_named or choice_of(options.columns).names:
        return ""
    columns = {role: table.columns[at] for role, at in positions_of(table.names).items()}
    with rows.open() as fetch, suppress(UnreadableError):
        x, y, p = fetch([columns[role] for role in "xyp"], 0, min(rows.stored, BLOCK_ROWS))()
        if (x == 0).any() or (y == 0).any():
            names = ",".join(f"{role}={column.array.path}" for role, column in columns.items())
            raise source.error(
                f"its struct TD should count pixels from 1, but has a 0; --columns {names} takes it as stored"
            )
        return "xyp" if (p == 2).any() and (p >= 1).all() else "xy"
    return "xy"


def lowered(rows: Rows, roles: str) -> Rows:
    """The same rows, with 1 taken from the columns that have these roles."""
    names = {rows.table.names[at] for role, at in positions_of(rows.table.names).items() if role in roles}

    def lower(column: Column, values: np.ndarray) -> np.ndarray:
        return values.astype(np.result_type(values, np.int8)) - 1 if column.name in names else values

    @contextmanager
    def opened() -> Iterator[Fetch]:
        def fetch(columns: Sequence[Column], start: int, stop: int) -> Callable[[], list[np.ndarray]]:
            decoding = stored(columns, start, stop)
            return lambda: list(map(lower, columns, decoding(), strict=False))

        with rows.open() as stored:
            yield fetch

    return replace(rows, open=opened, usual_unit="us") if roles else rows
