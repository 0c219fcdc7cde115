"""Reading text in blocks of whole lines. Plain blocks take one fast pass; others are tidied line by line."""

import io
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from evsr.errors import DamageError
from evsr.events import Events
from evsr.formats.base import ReadOptions, Recording, Source
from evsr.formats.codecs.text.dialect import is_comment, lines_of
from evsr.formats.codecs.text.head import Head, read_head
from evsr.formats.codecs.text.numbers import SKIPPED, parse
from evsr.formats.shared.columns import POWERS, Layout, complaint, convert, decide
from evsr.formats.shared.columns.conversion import Converted, one_off
from evsr.layouts import Columns, FileLayout, TextStyle
from evsr.runtime.threads import ordered_map

_MAX_BLOCK_BYTES = 1 << 20
_NOT_A_NUMBER = "1e99"  # Plain, and out of range for every column.
_MOST_DECIMALS = 18
_TIDY_ROLES = np.arange(4)
_START_OF_A_ROW = re.compile(rb'[-+\d.,;|eE" \t]*')


class _LongLineError(Exception):
    pass


@dataclass(frozen=True)
class _Parsed:
    events: Events
    lines: int
    off: frozenset[int]
    bad: int = 0
    """How many rows are not events. The rest describes the first of them."""
    events_before: int = 0
    lines_before: int = 0
    problem: str = ""


def read(source: Source, options: ReadOptions) -> Recording:
    file = source.open()
    try:
        head = read_head(source, options, file)
        layout = decide(source, options, head.clues)
    except BaseException:
        file.close()
        raise
    order = layout.order
    roles = np.array([order.index(at) if at in order else SKIPPED for at in range(len(head.clues.names))])
    reader = _Reader(source, options, head, layout, roles, source.passes(file))
    total = None if source.size is None else round(source.size / head.row_bytes)
    return Recording(
        "text" if head.dialect.separator == " " else "CSV",
        reader.chunks,
        head.size,
        total,
        layout=_file_layout(head, layout),
        assumed_unit=None if layout.unit == head.clues.usual_unit else layout.assumed_unit,
    )


def _file_layout(head: Head, layout: Layout) -> FileLayout | None:
    """None for further columns, thousands marks and polarities in words, which evsr does not write."""
    rows = [row for row in head.rows if len(row) == 4]
    in_words = any(row[layout.order[3]].isalpha() for row in rows)
    if len(head.clues.names) != 4 or head.dialect.thousands or in_words:
        return None
    times = [row[layout.order[0]] for row in rows]
    fractions = ["".join(re.findall(r"[.,](\d*)$", time)) for time in times]
    decimals = min(min(map(len, fractions), default=0), _MOST_DECIMALS)
    if any(fractions) or layout.unit == "s":
        decimals = max(decimals, 1)
    style = TextStyle(head.above, head.dialect.separator, "," if "," in "".join(times) else ".", decimals)
    format = {" ": "e2vid" if head.size else "txt", "\t": "tsv"}.get(style.separator, "csv")
    return FileLayout(format, Columns(layout.spelled, layout.unit, layout.written_off), style)


@dataclass(frozen=True)
class _Reader:
    source: Source
    options: ReadOptions
    head: Head
    layout: Layout
    roles: np.ndarray
    reopen: Callable[[], io.BufferedReader]
    remembered: dict[bytes, _Parsed] = field(default_factory=dict)

    def chunks(self, _: int | None) -> Iterator[Events]:
        line, dropped, last_us = self.head.first_line, 0, None
        unended, off = bytearray(), frozenset[int]()
        try:
            for parsed in ordered_map(self._parse, self._blocks(unended), live=self.source.is_live):
                off = one_off(self.source, off, parsed.off)
                yield from self._sound(parsed, line)
                line, dropped = line + parsed.lines, dropped + parsed.bad
                last_us = int(parsed.events.t[-1]) if len(parsed.events) else last_us
        except _LongLineError:
            raise self.source.error(f"line {line:,} is longer than 1 MiB", DamageError) from None
        if unended:
            parsed = self._parse(unended + b"\n")
            if self._is_cut(unended, parsed, last_us):
                self.source.notice(f"ends in the middle of line {line:,}, which was left out")
            else:
                one_off(self.source, off, parsed.off)
                yield from self._sound(parsed, line)
                dropped += parsed.bad
        if dropped:
            self.source.salvaged(f"dropped {dropped:,} bad rows")

    def _sound(self, parsed: _Parsed, line: int) -> Iterator[Events]:
        if parsed.bad and not self.options.salvage:
            yield parsed.events[: parsed.events_before]
            raise self.source.error(f"line {line + parsed.lines_before}: {parsed.problem}", DamageError)
        yield parsed.events

    def _is_cut(self, text: bytearray, parsed: _Parsed, last_us: int | None) -> bool:
        """Whether a last line with no line end lacks cells, or digits of a time that comes last."""
        dialect, needed = self.head.dialect, max(self.layout.order)
        if parsed.bad:
            cells = dialect.cells(text.decode(errors="replace"))
            unfinished = len(cells) <= needed or (len(cells) == needed + 1 and not dialect.number(cells[-1]))
            return unfinished and _START_OF_A_ROW.fullmatch(text) is not None
        ends_with_time = self.layout.order[0] == len(self.roles) - 1
        return ends_with_time and last_us is not None and bool((parsed.events.t < last_us).any())

    def _blocks(self, unended: bytearray) -> Iterator[bytearray]:
        """Yield runs of whole lines. What follows the last line end stays in `unended`."""
        size = min(16 * max(self.options.chunk_size, 4), _MAX_BLOCK_BYTES)
        with self.reopen() as file:
            for part in (io.BytesIO(self.head.body), file):
                read = part.read1 if self.source.is_live else part.read
                while more := read(max(size, len(unended))):
                    block = unended + more
                    # A CR at the very end may be half of a CRLF.
                    end = block.rfind(b"\n") + 1 or block.rfind(b"\r", 0, -1) + 1
                    unended[:] = block[end:]
                    del block[end:]
                    if block:
                        yield block
                    if len(unended) > _MAX_BLOCK_BYTES:
                        raise _LongLineError
        if end := unended.rfind(b"\r") + 1:
            yield unended[:end]
            del unended[:end]

    def _convert(self, text: bytearray, roles: np.ndarray, separator: str) -> tuple[Converted, int] | None:
        whole = self.layout.whole, not self.layout.rounds, not self.layout.rounds, True
        found = parse(text, roles, separator, POWERS[self.layout.unit], whole)
        return found and (convert(replace(self.layout, unit="us"), found[0]), found[1])

    def _parse(self, text: bytearray) -> _Parsed:
        """A small file is parsed once for all passes, which keeps it too small to load the compiler."""
        if not self.head.is_all:
            return self._parse_afresh(text)
        if (key := bytes(text)) not in self.remembered:
            self.remembered[key] = self._parse_afresh(text)
        return self.remembered[key]

    def _parse_afresh(self, text: bytearray) -> _Parsed:
        dialect = self.head.dialect
        found = None if dialect.thousands else self._convert(text, self.roles, dialect.separator)
        if found is None or len(found[0].bad_rows):
            return self._parse_untidy(lines_of(text))
        return _Parsed(found[0].events, found[1], found[0].off)

    def _parse_untidy(self, lines: list[str]) -> _Parsed:
        cells_of = self.head.dialect.cells
        kept = [at for at, line in enumerate(lines) if not is_comment(line) and line.strip(' \t,;|"\xa0')]
        tidy = "".join(self._tidy(cells_of(lines[at])) for at in kept)
        found = self._convert(bytearray(tidy, "ascii"), _TIDY_ROLES, " ")
        assert found is not None
        done = found[0]
        if not len(done.bad_rows):
            return _Parsed(done.events, len(lines), done.off)
        row = int(done.bad_rows[0])
        problem = self._problem(cells_of(lines[kept[row]]), done.role)
        return _Parsed(done.events, len(lines), done.off, len(done.bad_rows), row, kept[row], problem)

    def _fits(self, cells: list[str]) -> bool:
        return max(self.layout.order) < len(cells) <= len(self.roles)

    def _tidy(self, cells: list[str]) -> str:
        number, fits = self.head.dialect.number, self._fits(cells)
        return " ".join([(fits and number(cells[at])) or _NOT_A_NUMBER for at in self.layout.order]) + "\n"

    def _problem(self, cells: list[str], role: int) -> str:
        if not self._fits(cells):
            return (
                f"has {len(cells)} values where the table has {len(self.roles)} columns; correct or remove it"
            )
        cell = cells[self.layout.order[role]]
        if self.head.dialect.number(cell) is None:
            return f"{'txyp'[role]} is {cell[:40]!r}, not a number; correct or remove the line"
        return complaint(self.layout, role, cell[:40])
