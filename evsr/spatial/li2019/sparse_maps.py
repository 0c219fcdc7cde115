"""Count maps as lists of their occupied pixels, so that work follows the events and not the sensor's area.

Several maps, one per window and polarity, are stacked into one tall picture with empty rows between them.
Kernels walk down it with a band: a dense ring of the few rows around the current one.
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from evsr.runtime.jit import kernel

REACH = 2
"""The furthest that any method looks from a pixel."""
BAND_ROWS = 8


class SparseMaps(NamedTuple):
    """Pixels in raster order. Pixel (x, y) of map m has column x and row `m * stride + y`."""

    row: np.ndarray
    column: np.ndarray
    events: np.ndarray
    """How many each pixel has, in float64: whole numbers once they are rounded."""
    width: int
    height: int
    stride: int

    @classmethod
    def at(cls, index: np.ndarray, events: np.ndarray, width: int, height: int) -> SparseMaps:
        """From ascending indices into a flattened (maps, height, width) array."""
        line = index // width
        stride = height + 2 * REACH
        row = line + line // height * (stride - height)
        column = index - line * width
        return cls(row.astype(np.int32), column.astype(np.int32), events.astype(float), width, height, stride)

    def bounds(self, maps: int) -> np.ndarray:
        """Where each map's pixels begin, and the last map's end."""
        return self.row.searchsorted(np.arange(maps + 1, dtype=np.int32) * self.stride)

    def occupied(self) -> SparseMaps:
        kept = np.flatnonzero(self.events > 0)
        return self._replace(row=self.row[kept], column=self.column[kept], events=self.events[kept])

    def new_band(self) -> np.ndarray:
        """`band[row % BAND_ROWS, column + REACH]` is the index of the pixel there, or -1."""
        return np.full((BAND_ROWS, self.width + 2 * REACH), -1, np.int32)

    def surroundings(self, reach: int, step: int = 1) -> SparseMaps:
        """Empty pixels within `reach` of one of these, at multiples of `step`, which is 1 or 2."""
        area = (int(self.row[-1]) + reach + 1) * self.width
        room = min(len(self.row) * (2 * reach // step + 1) ** 2, area)
        row, column = np.empty(room, np.int32), np.empty(room, np.int32)
        found = _surround(self, reach, step, np.zeros(self.width // 64 + 1, np.int64), row, column)
        return self._replace(row=row[:found], column=column[:found], events=np.zeros(found))


@kernel(_nrt=False)
def rows_near(rows: np.ndarray, row: int, reach: int, first: int, last: int) -> tuple[int, int]:
    """Move the range of pixels `first:last` down until it is those within `reach` rows of `row`."""
    while first < len(rows) and rows[first] < row - reach:
        first += 1
    while last < len(rows) and rows[last] <= row + reach:
        last += 1
    return first, last


@kernel(_nrt=False)
def slide_band(maps: SparseMaps, band: np.ndarray, row: int, first: int, last: int) -> tuple[int, int]:
    """Move the band, which holds pixels `first:last`, down to `row`. Returns what it holds then."""
    new_first, new_last = rows_near(maps.row, row, REACH, first, last)
    for pixel in range(first, min(last, new_first)):
        band[maps.row[pixel] % BAND_ROWS, maps.column[pixel] + REACH] = -1
    for pixel in range(max(last, new_first), new_last):
        band[maps.row[pixel] % BAND_ROWS, maps.column[pixel] + REACH] = pixel
    return new_first, new_last


@kernel(_nrt=False)
def _surround(
    maps: SparseMaps, reach: int, step: int, marks: np.ndarray, rows: np.ndarray, columns: np.ndarray
) -> np.int64:
    found = first = last = row = np.int64(0)
    while True:
        first, last = rows_near(maps.row, row, reach, first, last)
        if first == len(maps.row):
            return found
        y = row % maps.stride
        if first < last and y < maps.height and y % step == 0:
            for pixel in range(first, last):
                marks[maps.column[pixel] >> 6] |= 1 << (maps.column[pixel] & 63)
            column = 0
            for word in range(len(marks)):
                while marks[word]:
                    x = word * 64 + trailing_zeros(marks[word])  # type: ignore[call-arg]
                    marks[word] &= marks[word] - 1
                    column = max(column, (x - reach + step - 1) & -step)
                    while column <= min(x + reach, maps.width - 1):
                        rows[found], columns[found] = row, column
                        found += 1
                        column += step
        row = max(row + 1, maps.row[first] - reach)
