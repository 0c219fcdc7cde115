"""Arrays as their headers describe them, and the columns and tables that they make up."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from evsr.formats.shared.columns import Layout, positions_of
from evsr.layouts import Columns


@dataclass(frozen=True)
class Array:
    """An array as its header describes it. `path` has no leading slash."""

    path: str
    shape: tuple[int, ...]
    dtype: np.dtype
    upright: bool | None = None
    """Whether events run down the rows, where the shape alone would mislead."""

    @property
    def is_vector(self) -> bool:
        """MATLAB stores vectors as N×1 or 1×N."""
        return len(self.shape) == 1 or (len(self.shape) == 2 and 1 in self.shape)

    @property
    def axis(self) -> int:
        """The axis along which the events run."""
        if self.upright is not None:
            return int(not self.upright)
        return int(len(self.shape) == 2 and self.shape[0] in (1, 4) and self.shape[1] != 4)

    @property
    def length(self) -> int:
        return self.shape[self.axis]

    @property
    def width(self) -> int:
        return self.shape[1 - self.axis] if len(self.shape) == 2 else 1

    def __str__(self) -> str:
        return f"{self.path} ({'x'.join(map(str, self.shape)) or 'scalar'})".strip()


@dataclass(frozen=True)
class Column:
    array: Array
    name: str
    field: str | None = None
    index: int = 0
    """Its place across a two-dimensional array."""

    @property
    def dtype(self) -> np.dtype:
        return self.array.dtype if self.field is None else self.array.dtype[self.field]

    def take(self, rows: np.ndarray) -> np.ndarray:
        """Pick this column out of a run of its array's rows."""
        rows = rows if self.field is None else rows[self.field]
        if rows.ndim == 1:
            return rows
        return rows[self.index] if self.array.axis else rows[:, self.index]


@dataclass(frozen=True)
class Table:
    path: str
    """The array, or the group of arrays."""
    columns: tuple[Column, ...]

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def arrays(self) -> list[Array]:
        return list(dict.fromkeys(column.array for column in self.columns))

    @property
    def time(self) -> Column | None:
        """The column whose name says that it holds t."""
        at = positions_of(self.names).get("t")
        return None if at is None else self.columns[at]

    @property
    def is_named(self) -> bool:
        return len(positions_of(self.names)) == 4

    def columns_as(self, layout: Layout) -> Columns | None:
        """How to write a table like this one, or None if it holds more than events."""
        first = self.columns[0].array
        is_plain = len(self.arrays) == 1 and not first.dtype.names
        if len(self.columns) != 4 or len(first.dtype.names or "txyp") != 4:
            return None
        if not is_plain and any(len(array.shape) != 1 for array in self.arrays):
            return None
        fields: Mapping[Any, tuple[Any, ...]] = first.dtype.fields or {}
        described = [fields.get(column.field, ()) for column in self.columns]
        return Columns(
            layout.spelled,
            layout.unit,
            layout.written_off,
            tuple(column.dtype.str for column in self.columns),
            () if is_plain else tuple(column.field or column.array.path for column in self.columns),
            tuple(str(field[2]) if len(field) > 2 else None for field in described),
            first.path or None if len(self.arrays) == 1 else None,
            is_plain and bool(first.axis),
        )
