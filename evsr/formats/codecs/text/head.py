"""The start of a text file: titles, comments, column names, the size, and a sample of the rows."""

import codecs
import io
import re
from dataclasses import dataclass, replace

import numpy as np

from evsr.errors import DataError, NotARecordingError
from evsr.formats.base import MAX_HEADER_BYTES, ReadOptions, Source
from evsr.formats.codecs.text.dialect import COMMENT_START, SEPARATORS, Dialect, grouped, is_comment, lines_of
from evsr.formats.shared.arrays.notes import stored_size
from evsr.formats.shared.columns import Clues, choice_of, positions_of, unit_of

_SAMPLE_BYTES = 1 << 20
_SAMPLE_ROWS = 512
_MOST_TITLE_LINES = 100
_LAST_COMMENT_BYTES = 512
_MAX_LINE = 1 << 14

_COMMENT_RUN = re.compile(rf"(?:{COMMENT_START}[^\r\n]*+|\s++)*+".encode())
_COMMENT_LABEL = re.compile(r"^[#%/ ]+([\w ]+: *)?")
_GEOMETRY = re.compile(rb"geometry\W{1,3}(\d{1,9})[x, ]{1,3}(\d{1,9})")
_SIZE_LINE = re.compile(r"[ \t]*(\d{1,9})[ \t,;]+(\d{1,9})[ \t,;]*")
_NUMBERED_COLUMNS = re.compile(r"0[,;\t ]1[,;\t ]2[,;\t ]3")  # pandas names them so.
_SIDE = re.compile(r"@(\d{1,9})$")
_NINE_DECIMALS = re.compile(r"-?\d{1,13}[.,]\d{9}")
_EXPONENT_FORM = re.compile(r"-?\d(?=[.e])\.?(\d*)e\+?(\d\d?)")
_NO_UNIT = re.compile(r"[\W_]*")


@dataclass(frozen=True)
class Head:
    dialect: Dialect
    clues: Clues
    size: tuple[int, int] | None
    body: bytes
    """What has been read from the first row on."""
    first_line: int
    """The first row's line number."""
    row_bytes: float
    is_all: bool
    """Whether the file ends with `body`."""
    above: str
    """All before the first row, as a format string of the sensor's `width` and `height`."""
    rows: list[list[str]]
    """The sample's cells."""


def read_head(source: Source, options: ReadOptions, file: io.BufferedReader) -> Head:
    text, comments_end = _to_first_row(file) if source.is_live else _past_comments(source, file)
    # Only the last comments can name the columns.
    skipped = text.rfind(b"\n", 0, max(0, comments_end - _LAST_COMMENT_BYTES)) + 1
    raw = text[skipped:].splitlines(keepends=True)
    is_all = not source.is_live and not file.peek(1)
    if not is_all and not source.is_live:
        raw.pop()
    above, dialect = _above_the_table(source, raw)
    named_at, names = _names(above, _width(dialect, raw[len(above) : len(above) + 1]), options)
    first, unit_row = _first_row(above, named_at, names, dialect)
    stride = (len(raw) - first) // _SAMPLE_ROWS + 1
    lines = lines_of(b"\n".join(line.rstrip(b"\r\n") for line in raw[first::stride]))
    rows = [cells for line in lines if not is_comment(line) and (cells := dialect.cells(line))]
    width, height = _size(text[:comments_end], above[:first], names)
    if not rows and not names and width is None:
        raise _not_events(source)
    if not names:
        names = [""] * (sorted(map(len, rows))[len(rows) // 2] if rows else 4)
    if titles := sum(_is_title(line) for at, line in enumerate(above[:first]) if at != named_at) - bool(
        unit_row
    ):
        source.notice(f"left out {titles} line{'s' * (titles > 1)} of text above the table")
    usual = "us" if any(_SIDE.search(name) for name in names) else None
    units = _seconds_column(rows, names) | {at: unit for at, unit in unit_row.items() if unit}
    dialect = _with_thousands(source, dialect, rows, _stated_unit(options, names, units) or usual)
    start = skipped + sum(map(len, raw[:first]))
    return Head(
        dialect,
        Clues(
            names,
            *_sample(dialect, rows, len(names)),
            units,
            usual,
            stride,
            precisions=_precisions(dialect, rows, len(names)),
        ),
        stored_size(source, options, width, height),
        text[start:],
        1 + text.count(b"\n", 0, start) + text.count(b"\r", 0, start) - text.count(b"\r\n", 0, start),
        (len(text) - start + 1) / (len(raw) - first + 1),
        is_all,
        _template(lines_of(text[:start]), names),
        rows,
    )


def _not_events(source: Source) -> DataError:
    if b"\0" in source.head:
        return source.error("is not UTF-8 text; save it as UTF-8")
    return source.error("does not start with rows of t, x, y and p", NotARecordingError)


def _past_comments(source: Source, file: io.BufferedReader) -> tuple[bytes, int]:
    """Read well past the opening comments, and find their end."""
    text = file.read(_SAMPLE_BYTES).removeprefix(codecs.BOM_UTF8)
    while True:
        run = _COMMENT_RUN.match(text)
        end = run.end() if run else 0
        if end > MAX_HEADER_BYTES:
            raise source.error("starts with over 16 MiB of comments; remove them")
        if len(text) - end >= _SAMPLE_BYTES // 2 or not file.peek(1):
            return text, end
        text += file.read(MAX_HEADER_BYTES if len(text) > _SAMPLE_BYTES else _SAMPLE_BYTES)


def _to_first_row(file: io.BufferedReader) -> tuple[bytes, int]:
    """The same for a live source, whose second row may be long in coming."""
    text = bytearray()
    while len(text) < _SAMPLE_BYTES and (raw := file.readline(_MAX_LINE)):
        text += raw if text else raw.removeprefix(codecs.BOM_UTF8)
        line = raw.decode("utf-8-sig", "replace").strip()
        may_be_a_row = not is_comment(line) and not _NUMBERED_COLUMNS.fullmatch(line)
        if may_be_a_row and any(Dialect(s).count_numbers(line) >= 4 for s in SEPARATORS):
            break
    run = _COMMENT_RUN.match(text)
    return bytes(text), run.end() if run else 0


def _above_the_table(source: Source, raw: list[bytes]) -> tuple[list[str], Dialect]:
    """The lines before the first with four numbers, and the separator that finds most numbers in that one."""
    above: list[str] = []
    best, titles = (0, Dialect(",")), 0
    for line in (line.rstrip(b"\r\n")[:_MAX_LINE].decode(errors="replace") for line in raw):
        if not is_comment(line) and line.strip() and not _NUMBERED_COLUMNS.fullmatch(line):
            # Tabs in a row may be padding.
            dialects = [
                Dialect(s)
                for s in SEPARATORS
                if s == " " or (s in line and (s != "\t" or "\t\t" not in line))
            ]
            counts = [(dialect.count_numbers(line), dialect) for dialect in dialects]
            best = max(best, *counts, key=lambda pair: pair[0])
            titles += 1
            if best[0] >= 4:
                break
            if titles > _MOST_TITLE_LINES:
                if best[0] == 3:
                    break
                raise _not_events(source)
        above.append(line)
    return above, best[1]


def _width(dialect: Dialect, row: list[bytes]) -> int | None:
    return len(dialect.cells(lines_of(row[0])[0])) if row else None


def _words(line: str) -> list[str]:
    """A line as column names. In a comment, they need not be separated as the rows are."""
    line = _COMMENT_LABEL.sub("", line) if is_comment(line) else line
    return Dialect(next((s for s in SEPARATORS if s in line), " ")).cells(line)


def _names(above: list[str], width: int | None, options: ReadOptions) -> tuple[int | None, list[str]]:
    """The last of the lines that name most of t, x, y and p."""
    wanted = {name.casefold() for name in choice_of(options.columns).names}
    found = []
    for at, line in enumerate(above):
        words = _words(line)
        places = positions_of(words)
        roles = 4 if wanted and wanted <= {word.casefold() for word in words} else len(places)
        if is_comment(line):
            is_header = roles >= 3 and len(words) == (width or 4)
        elif len(words) == width and not any(map(Dialect(",").number, words)):
            is_header = roles >= 2 or ("t" in places and unit_of(words[places["t"]]) is not None)
        else:
            is_header = roles >= 3 and max(places.values(), default=0) < (width or len(words))
        if is_header:
            found.append((roles, at, words))
    return max(found)[1:] if found else (None, [])


def _first_row(
    above: list[str], named_at: int | None, names: list[str], dialect: Dialect
) -> tuple[int, dict[int, str | None]]:
    """Where the rows start, and what a row of units says. A damaged row must not pass for a title."""
    start = 0 if named_at is None else named_at + 1
    if named_at is None or is_comment(above[named_at]):
        rows = (at for at in range(start, len(above)) if _resembles_a_row(above[at], dialect))
        return next(rows, len(above)), {}
    time = positions_of(names).get("t", 0)
    below = _words(above[start]) if start < len(above) and not re.search(r"\d", above[start]) else []
    if time < len(below) and (unit_of(below[time]) or _NO_UNIT.fullmatch(below[time])):
        return start + 1, {time: unit_of(below[time])}
    return start, {}


def _resembles_a_row(line: str, dialect: Dialect) -> bool:
    if is_comment(line) or _SIZE_LINE.fullmatch(line) or _NUMBERED_COLUMNS.fullmatch(line):
        return False
    numbers, cells = dialect.count_numbers(line), dialect.cells(line)
    framed_by_numbers = len(cells) == 4 and all(map(dialect.number, cells[::3]))
    return numbers >= 3 or 0 < numbers == len(cells) or framed_by_numbers


def _is_title(line: str) -> bool:
    return not is_comment(line) and not _SIZE_LINE.fullmatch(line) and re.search(r"\w", line) is not None


def _size(comments: bytes, above: list[str], names: list[str]) -> tuple[int | None, int | None]:
    """From faery's names, E2VID's first line, or Metavision's comment."""
    at = positions_of(names)
    sides = [match for role in "xy" if role in at and (match := _SIDE.search(names[at[role]]))]
    if len(sides) == 2:
        return int(sides[0][1]), int(sides[1][1])
    both = next(filter(None, map(_SIZE_LINE.fullmatch, above)), None) or _GEOMETRY.search(comments)
    return (int(both[1]), int(both[2])) if both else (None, None)


def _template(above: list[str], names: list[str]) -> str:
    """The lines above the table, with a field wherever `_size` finds a side."""
    text = "".join(f"{line}\n" for line in above).replace("{", "{{").replace("}", "}}")
    for role, field in ("x", "{width}"), ("y", "{height}"):
        if (at := positions_of(names).get(role)) is not None:
            text = text.replace(names[at], _SIDE.sub(f"@{field}", names[at]))

    def fields(match: re.Match[str]) -> str:
        around = text[match.start() : match.start(1)], text[match.end(1) : match.start(2)]
        return f"{around[0]}{{width}}{around[1]}{{height}}{text[match.end(2) : match.end()]}"

    for pattern in f"(?m)^{_SIZE_LINE.pattern}$", _GEOMETRY.pattern.decode():
        text = re.sub(pattern, fields, text, count=1)
    return text


def _seconds_column(rows: list[list[str]], names: list[str]) -> dict[int, str]:
    """Nine decimals in one column alone are the Event-Camera Dataset's seconds, even if all are zeros."""
    pointed = [
        at
        for at in range(len(names))
        if 2 * sum(at < len(row) and _NINE_DECIMALS.fullmatch(row[at]) is not None for row in rows)
        > len(rows)
    ]
    return {pointed[0]: "s"} if len(pointed) == 1 else {}


def _stated_unit(options: ReadOptions, names: list[str], units: dict[int, str]) -> str | None:
    time = positions_of(names).get("t")
    return options.time_unit or (None if time is None else unit_of(names[time]) or units.get(time))


def _with_thousands(source: Source, dialect: Dialect, rows: list[list[str]], unit: str | None) -> Dialect:
    """Decide whether 843,330 is a whole number. Files with semicolons keep the comma for decimals."""
    for mark in ",.":
        pattern = grouped(mark)
        marked = [cell for row in rows for cell in row if mark in cell and cell.lstrip("+-")[:1].isdigit()]
        matches = [pattern.fullmatch(cell) for cell in marked]
        if not marked or not all(matches):
            continue
        doubtful = mark == ("." if dialect.separator == ";" else ",")
        if any(match and match[1] for match in matches) or (doubtful and unit in ("us", "ns")):
            return replace(dialect, thousands=mark)
        if doubtful and unit is None:
            raise source.error(
                f"{marked[0]} could have decimals or thousands; give --time-unit s or ms for decimals, "
                "or --time-unit us for thousands"
            )
    return dialect


def _precisions(dialect: Dialect, rows: list[list[str]], width: int) -> dict[int, float]:
    """The last digit's worth in columns such as 1.58916E+15. Spreadsheets keep six, less trailing zeros."""
    precisions = {}
    for at in range(width):
        cells = (row[at] for row in rows if at < len(row) and "e" in row[at].lower())
        found = [match for cell in cells if (match := _EXPONENT_FORM.fullmatch(dialect.number(cell) or ""))]
        if 2 * len(found) > len(rows):
            decimals = max(5, *(len(match[1]) for match in found))
            precisions[at] = 10.0 ** (sorted(int(match[2]) for match in found)[len(found) // 2] - decimals)
    return precisions


def _sample(dialect: Dialect, rows: list[list[str]], width: int) -> tuple[list[np.ndarray], list[bool]]:
    """Each column's values, and whether it is written as integers."""
    columns = [[dialect.number(row[at]) if at < len(row) else None for row in rows] for at in range(width)]
    values = [np.array([float(number or "nan") for number in column]) for column in columns]
    return values, [not any("." in number for number in column if number) for column in columns]
