"""Tables of labelled stretches of time, such as DVS128 Gesture's `NAME_labels.csv`."""

import csv
import io
import os
import re
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

from evsr.choices import TimeUnit
from evsr.errors import DataError
from evsr.events import MAX_TIME_US
from evsr.formats.shared.columns.conversion import POWERS
from evsr.formats.shared.columns.names import unit_of
from evsr.sides.mapping import TimeMap

ENDING = "_labels.csv"
MAX_BYTES = 16 << 20

_SEPARATORS = ",;\t "
_TITLE_ROWS = 10
_CLASS_WORDS = ("class", "label", "category", "gesture", "action", "name")
_START, _STOP = re.compile(r"start|begin|onset"), re.compile(r"stop|(?<![a-z])t?end|offset|finish")
_NUMBER = re.compile(r"[-+]?(\d{1,30}\.?\d{0,30}|\.\d{1,30})(e[-+]?\d{1,2})?", re.IGNORECASE)


class NotLabelsError(DataError):
    """A table has no columns of start and end times."""


class Label(NamedTuple):
    """A class, and its half-open span on the recording's own clock."""

    name: str
    start_us: int
    stop_us: int


class _Columns(NamedTuple):
    name: int
    start: int
    stop: int
    units: tuple[str, str]


@dataclass(frozen=True)
class LabelTable:
    """`labels[i]` was read from `rows[i]`. `head` is the rows above them."""

    labels: list[Label]
    head: list[list[str]]
    rows: list[list[str]]
    columns: _Columns
    separator: str
    line_end: str

    def retimed(self, times: TimeMap) -> str:
        """The table's text, with each span cut to the kept times and shifted. Other cells stay."""
        text = io.StringIO()
        writer = csv.writer(text, delimiter=self.separator, lineterminator=self.line_end)
        writer.writerows(self.head)
        for label, row in zip(self.labels, self.rows, strict=True):
            span = max(label.start_us, times.start_us), min(label.stop_us, times.stop_us)
            if span[0] < span[1]:
                cells = row.copy()
                for at, time_us, unit in zip(self.columns[1:3], span, self.columns.units, strict=True):
                    number = f"{Decimal(time_us + times.shift_us).scaleb(-POWERS[unit]).normalize():f}"
                    cells[at] = number.replace(".", ",") if "," in row[at] else number
                writer.writerow(cells)
        return text.getvalue()


def read_labels(path: str | os.PathLike[str], unit: TimeUnit | None = None) -> LabelTable:
    """Columns go by the header, or without one are class, start and end. `unit` overrides the header's."""
    text = _text(Path(path))
    for separator in _SEPARATORS:
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
        try:
            rows = [
                (reader.line_num, [cell.strip() for cell in row]) for row in reader if "".join(row).strip()
            ]
        except csv.Error:
            continue
        cells = [row for _, row in rows]
        if found := _find_columns(path, cells, unit):
            first, columns = found
            _refuse_thousands(path, cells[first:], columns)
            labels = [_label(f"{path}: line {line}", row, columns) for line, row in rows[first:]]
            line_end = "\r\n" if "\r\n" in text else "\n"
            return LabelTable(labels, cells[:first], cells[first:], columns, separator, line_end)
    raise NotLabelsError(f"{path}: is not a table of labels; it needs a header such as class,start_us,end_us")


def _text(path: Path) -> str:
    with path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise NotLabelsError(f"{path}: is over 16 MiB, too large for a table of labels; check the name")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise DataError(f"{path}: is not UTF-8 text; save it with that encoding") from None


def _find_columns(path: object, rows: list[list[str]], unit: str | None) -> tuple[int, _Columns] | None:
    """The number of rows above the first label, and the columns."""
    for number, row in enumerate(rows[:_TITLE_ROWS]):
        names = [re.sub(r"(?<=[a-z])(?=[A-Z])", " ", cell).casefold() for cell in row]
        starts, stops = ([at for at, n in enumerate(names) if word.search(n)] for word in (_START, _STOP))
        others = [at for at in range(len(row)) if at not in starts + stops and row[at]]
        classes = [at for word in _CLASS_WORDS for at in others if word in names[at]]
        if starts and stops and starts != stops and (classes or len(others) == 1):
            if len(starts) > 1 or len(stops) > 1:
                starts, stops = ([at for at in found if unit_of(names[at])] for found in (starts, stops))
            if not len(starts) == len(stops) == 1:
                raise DataError(f"{path}: several columns could be the start or the end; rename the others")
            first, places = number + 1, ((classes or others)[0], *starts, *stops)
            stated = unit_of(names[starts[0]]), unit_of(names[stops[0]])
        elif len(row) == 3 and None not in map(_number, row[1:]):
            if number and len(rows[number - 1]) == 3:
                return None  # A header that says something else, such as class,x,y.
            first, places, stated = number, (0, 1, 2), (None, None)
        else:
            continue
        start_unit, stop_unit = unit or stated[0] or stated[1], unit or stated[1] or stated[0]
        if start_unit is None or stop_unit is None:
            raise DataError(
                f"{path}: does not say the unit of its times; give --label-unit, "
                "or a header such as class,start_us,end_us"
            )
        return first, _Columns(places[0], places[1], places[2], (start_unit, stop_unit))
    return None


def _number(cell: str) -> Decimal | None:
    cell = cell.replace(",", ".")
    return Decimal(cell) if _NUMBER.fullmatch(cell) else None


def _refuse_thousands(path: object, rows: list[list[str]], columns: _Columns) -> None:
    """A mark may group thousands unless some time shows otherwise. With seconds, a point is decimal."""
    marks = "," if columns.units[0] == "s" else ",."
    for mark in marks:
        marked = [cell for row in rows for at in columns[1:3] for cell in row[at : at + 1] if mark in cell]
        if marked and all(re.fullmatch(r"-?[1-9]\d{0,2}([.,]\d{3})+", cell) for cell in marked):
            raise DataError(
                f"{path}: in {marked[0]}, the {mark!r} could mark thousands or decimals; "
                "save the times without thousands marks, or with a fourth decimal"
            )


def _label(where: str, row: list[str], columns: _Columns) -> Label:
    if len(row) <= max(columns[:3]) or not row[columns.name]:
        raise DataError(f"{where}: needs a class, a start and an end; complete it or remove it")
    span = []
    for at, unit in zip(columns[1:3], columns.units, strict=True):
        number = _number(row[at])
        if number is None or abs(time_us := round(number.scaleb(POWERS[unit]))) >= MAX_TIME_US:
            raise DataError(f"{where}: {row[at][:40]!r} is not a time in {unit}; correct it")
        span.append(time_us)
    if span[1] <= span[0]:
        raise DataError(f"{where}: the end is not after the start; correct it")
    return Label(row[columns.name], *span)
