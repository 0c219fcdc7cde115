"""Reading a table in blocks: the sample, seeking by time, and what happens at damage."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from evsr.errors import DamageError
from evsr.events import EVENT_DTYPE, Events
from evsr.formats.base import ReadOptions, Source
from evsr.formats.ordering import LATE_US, only_strays
from evsr.formats.shared.arrays.tables import Array, Column, Table
from evsr.formats.shared.columns import Clues, Layout, choice_of, complaint, convert, decide
from evsr.formats.shared.columns.conversion import Converted, one_off
from evsr.runtime.threads import ordered_map

BLOCK_ROWS = 1 << 16
_SAMPLE_ROWS = 4096
_SAMPLE_BLOCKS = 16

Fetch = Callable[[Sequence[Column], int, int], Callable[[], list[np.ndarray]]]
"""Reads rows `start` to `stop` of some columns, and returns the decoding, which any thread may run."""


class UnreadableError(Exception):
    """From a `Fetch` or its decoding. The message says why, in a few words."""


@dataclass(frozen=True)
class Rows:
    """A table, and how its file is read."""

    table: Table
    open: Callable[[], AbstractContextManager[Fetch]]
    stored: int
    """How many rows are really there, which may be fewer than declared."""
    block: int = BLOCK_ROWS
    piece: int = BLOCK_ROWS
    """The rows that one damaged spot takes with it."""
    seeks: bool = False
    """Whether the file vouches for its order. Bisecting any other could skip a restart of the clock."""
    offset_us: int = 0
    unit: str | None = None
    """The time unit, where the kind of file settles it."""
    usual_unit: str | None = None


def in_memory(table: Table, values: Mapping[str, np.ndarray]) -> Rows:
    """The rows of arrays that are already loaded, by path."""

    def run(array: Array, start: int, stop: int) -> np.ndarray:
        return values[array.path][:, start:stop] if array.axis else values[array.path][start:stop]

    def fetch(columns: Sequence[Column], start: int, stop: int) -> Callable[[], list[np.ndarray]]:
        return lambda: [column.take(run(column.array, start, stop)) for column in columns]

    return Rows(table, lambda: nullcontext(fetch), min(array.length for array in table.arrays))


@dataclass(frozen=True)
class _Block:
    start: int
    stop: int
    columns: Sequence[np.ndarray] = ()
    converted: Converted | None = None
    failure: str = ""


def read_rows(source: Source, options: ReadOptions, rows: Rows) -> TableReader:
    """Decide the layout now. The result's `chunks` is a `Recording`'s."""
    table = rows.table
    if len(table.arrays) > 1 and table.is_named and choice_of(options.columns).positions:
        options = replace(options, columns=None)  # Separate arrays have names, but no order.
    with rows.open() as fetch:
        sample, stride = _sample(source, options, rows, fetch)
    integers = [column.dtype.kind != "f" for column in table.columns]
    unit, usual_unit, time = rows.unit, rows.usual_unit, table.time
    if time is not None and time.field == "t" and time.dtype.kind in "iu":
        usual_unit = "us"  # As tonic, faery and Metavision have it.
        unit = unit or ("us" if time.array.dtype == EVENT_DTYPE else None)
    with np.errstate(invalid="ignore", over="ignore"):
        precisions = {
            at: float(np.spacing(np.sort(np.abs(values))[len(values) // 2]))
            for at, values in enumerate(sample)
            if values.dtype.kind == "f" and values.itemsize < 8 and len(values)
        }
    clues = Clues(table.names, sample, integers, {}, usual_unit, stride, unit, precisions)
    layout = decide(source, options, clues)
    columns = [table.columns[at] for at in layout.order]
    for column in columns:
        if column.dtype.kind not in "biuf":
            raise source.error(f"column {column.name!r} holds {column.dtype}, not numbers; check --columns")
    return TableReader(source, options, rows, layout, columns)


def _sample(source: Source, options: ReadOptions, rows: Rows, fetch: Fetch) -> tuple[list[np.ndarray], int]:
    """Rows spread over the first readable pieces, and their stride. Simulators start with whole frames."""
    columns = rows.table.columns
    wanted = BLOCK_ROWS if rows.table.is_named else 4 * BLOCK_ROWS
    parts: list[list[np.ndarray]] = []
    stride = min(wanted, rows.stored) // _SAMPLE_ROWS + 1
    start, step = 0, min(rows.block, wanted)
    while start < min(wanted, rows.stored):
        try:
            found = fetch(columns, start, min(start + step, rows.stored))()
            parts.append([column[::stride].copy() for column in found])
        except UnreadableError as error:
            if step > rows.piece:
                step = rows.piece
                continue
            if not parts and (not options.salvage or start > _SAMPLE_BLOCKS * BLOCK_ROWS):
                raise source.error(f"its first events cannot be read: {error}", DamageError) from None
            wanted += 0 if parts else step
        start += step
    joined = [np.concatenate(column) for column in zip(*parts, strict=True)]
    joined = joined or [np.empty(0) for _ in columns]
    return [c if c.dtype.kind in "biuf" and c.ndim == 1 else np.full(len(c), np.nan) for c in joined], stride


@dataclass(frozen=True)
class TableReader:
    source: Source
    options: ReadOptions
    rows: Rows
    layout: Layout
    columns: list[Column]

    def chunks(self, start_us: int | None) -> Iterator[Events]:
        size = self.options.chunk_size
        for events in self._events(start_us):
            yield from (events[at : at + size] for at in range(0, len(events), size))

    def _events(self, start_us: int | None) -> Iterator[Events]:
        bad = unreadable = 0
        off = frozenset[int]()
        with self.rows.open() as fetch:
            first = self._seek(fetch, start_us) if start_us is not None and self.rows.seeks else 0
            for block in self._blocks(fetch, first):
                done = block.converted
                if not self.options.salvage and (done is None or len(done.bad_rows)):
                    if done is not None:
                        yield done.events[: done.bad_rows[0]]
                    raise self.source.error(self._fault(block), DamageError)
                if done is None:
                    unreadable += block.stop - block.start
                else:
                    bad, off = bad + len(done.bad_rows), one_off(self.source, off, done.off)
                    yield done.events
        if bad:
            self.source.salvaged(f"dropped {bad:,} bad rows")
        if unreadable:
            self.source.salvaged(f"dropped {unreadable:,} rows in unreadable chunks")
        declared = max(column.array.length for column in self.columns)
        if self.rows.stored < declared:
            raise self.source.error(
                f"declares {declared:,} events but holds only {self.rows.stored:,} whole ones", DamageError
            )

    def _fault(self, block: _Block) -> str:
        if block.converted is None:
            return f"events {block.start:,} to {block.stop - 1:,} cannot be read: {block.failure}"
        row, role = int(block.converted.bad_rows[0]), block.converted.role
        return f"row {block.start + row:,}: {complaint(self.layout, role, str(block.columns[role][row]))}"

    def _blocks(self, fetch: Fetch, first: int) -> Iterator[_Block]:
        rows = self.rows
        starts = range(first, rows.stored, rows.block)
        jobs = (self._job(fetch, at, min(at + rows.block, rows.stored)) for at in starts)
        for block in ordered_map(lambda job: job(), jobs):
            if block.converted is None and rows.piece < block.stop - block.start:
                for at in range(block.start, block.stop, rows.piece):
                    yield self._job(fetch, at, min(at + rows.piece, block.stop))()
            else:
                yield block

    def _job(self, fetch: Fetch, start: int, stop: int) -> Callable[[], _Block]:
        try:
            return partial(self._decode, fetch(self.columns, start, stop), start, stop)
        except UnreadableError as error:
            return partial(_Block, start, stop, failure=str(error))

    def _decode(self, decoding: Callable[[], list[np.ndarray]], start: int, stop: int) -> _Block:
        try:
            columns = decoding()
        except UnreadableError as error:
            return _Block(start, stop, failure=str(error))
        return _Block(start, stop, columns, convert(self.layout, columns, self.rows.offset_us))

    def _seek(self, fetch: Fetch, start_us: int) -> int:
        """Bisect for a block with nothing from `start_us` on before it; 0 unless the probes are in order."""
        rows = self.rows
        low, high = 0, -(-rows.stored // rows.block)
        if high < 2:
            return 0
        probes = {row: self._time_at(fetch, row) for row in (0, rows.stored - 1)}
        while high - low > 1:
            middle = (low + high) // 2
            time_us = probes[middle * rows.block] = self._time_at(fetch, middle * rows.block)
            low, high = (
                (middle, high) if time_us is not None and time_us < start_us - LATE_US else (low, middle)
            )
        times = np.array([time_us for _, time_us in sorted(probes.items()) if time_us is not None])
        return low * rows.block if only_strays(times) else 0

    def _time_at(self, fetch: Fetch, row: int) -> int | None:
        done = self._job(fetch, row, row + 1)().converted
        return int(done.events.t[0]) if done is not None and len(done.events) else None
