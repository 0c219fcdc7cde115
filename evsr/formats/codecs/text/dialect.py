"""One line at a time: its cells, and the numbers in them however people and spreadsheets spell them."""

import csv
import re
import unicodedata
from dataclasses import dataclass

SEPARATORS = ";\t,| "
"""In order of preference. A space stands for any run of spaces and tabs."""

COMMENT_START = r"""[ \t"]*(?:#(?!N/A|NAME\?|[A-Z/0]+!)|%|//|```)"""
"""A spreadsheet's error, such as #DIV/0!, is a bad value and not a comment."""

_COMMENT = re.compile(COMMENT_START)
_NUMBER = re.compile(r"[-+]?(\d++\.?\d*+|\.\d+)(e[-+]?\d+)?", re.ASCII)
_SPACED_THOUSANDS = re.compile(r"(?<=\d)[ '’](?=\d{3}(?!\d))")
_BETWEEN_WORDS = re.compile(r"[ \t]+(?![ \t(\[])")  # A unit in brackets stays with its name.
_TRAILING_COMMENT = re.compile(r"\s+#[^\"]*$")
_WORDS = {"true": "1", "on": "1", "false": "0", "off": "0", str((1 << 64) - 1): "-1"}


@dataclass(frozen=True)
class Dialect:
    separator: str
    thousands: str = ""
    """The mark that groups digits, if the file has one. Otherwise a point or a comma starts the decimals."""

    def cells(self, line: str) -> list[str]:
        """The cells, without quotes, padding, or empty ones at the end."""
        line = _TRAILING_COMMENT.sub("", line) if "#" in line else line
        if self.separator == " ":
            cells = [cell.strip('"') for cell in _BETWEEN_WORDS.split(line.strip())]
        elif '"' in line and len(line) < csv.field_size_limit():
            cells = next(csv.reader([line], delimiter=self.separator, skipinitialspace=True))
        else:
            cells = line.split(self.separator)
        cells = [cell.strip() for cell in cells]
        while cells and not cells[-1]:
            cells.pop()
        return cells

    def number(self, cell: str) -> str | None:
        """The cell as a plain ASCII decimal number, or None if it is not a number."""
        if cell.isascii() and cell.isdigit() and len(cell) < 20:
            return cell
        plain = _SPACED_THOUSANDS.sub("", unicodedata.normalize("NFKC", cell)).lower().replace("−", "-")
        if self.thousands and grouped(self.thousands).fullmatch(plain):
            plain = plain.replace(self.thousands, "")
        plain = _WORDS.get(plain, plain).replace(",", ".")
        return plain if _NUMBER.fullmatch(plain) else None

    def count_numbers(self, line: str) -> int:
        """How many cells are numbers; none in prose, where at least as many are words."""
        cells = self.cells(line)
        count = sum(self.number(cell) is not None or _is_grouped(cell) for cell in cells)
        return 0 if self.separator == " " and 2 * count <= len(cells) else count


def grouped(mark: str) -> re.Pattern[str]:
    """Matches a number with thousands marks; group 1 is set if the marks can be nothing else."""
    mark, other = (r"\.", ",") if mark == "." else (",", r"\.")
    return re.compile(rf"[-+]?[1-9]\d{{0,2}}{mark}\d{{3}}((?:{mark}\d{{3}})*{other}\d+|(?:{mark}\d{{3}})+)?")


def _is_grouped(cell: str) -> bool:
    return any(grouped(mark).fullmatch(cell) for mark in ",.")


def is_comment(line: str) -> bool:
    return _COMMENT.match(line) is not None


def lines_of(text: bytes | bytearray) -> list[str]:
    """Split at LF, CRLF or CR only, so that line numbers agree with an editor's."""
    return [line.decode(errors="replace") for line in text.splitlines()]
