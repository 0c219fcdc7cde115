"""Count maps as a grid of captioned panels of one size, above a legend."""

import math
from collections.abc import Sequence

import numpy as np

from evsr.pictures import style
from evsr.pictures.page import LINE, Box, Page

Size = tuple[int, int]

MAX_PANELS = 16

_MARGIN = 12
_MIN_WIDTH = 480  # Room for the legend and the times.
_MIN_PANEL_WIDTH = 160  # Room for a caption.
_MAX_SIZE = (2600, 1500)  # Of all panels together.
_GOOD_SIDE = 512
_BORDER = style.FIRST_GREY + style.GREYS // 4
_MARK = style.FIRST_GREY + style.GREYS - 1


def grid(count: int, columns: int | None = None) -> tuple[int, int]:
    """Columns and rows for this many panels."""
    columns = columns or (count if count <= 3 else math.ceil(math.sqrt(count)))
    return columns, math.ceil(count / columns)


class Sheet:
    """The layout for sensors of these sizes.

    A sensor too large for its panel is pooled: `pools[i]` pixels a side are summed into one, which keeps
    lone events visible. Maps are then enlarged without smoothing, so that their pixels can be seen.
    """

    def __init__(self, sensors: Sequence[Size], columns: int | None = None) -> None:
        self._columns, rows = grid(len(sensors), columns)
        room = min(_MAX_SIZE[0] // self._columns, 1920), min(_MAX_SIZE[1] // rows, 1080)
        self.pools = [math.ceil(1 / min(_fit(sensor, room), 1)) for sensor in sensors]
        self.map_sizes = [
            (math.ceil(width / pool), math.ceil(height / pool))
            for (width, height), pool in zip(sensors, self.pools, strict=True)
        ]
        largest = max(width for width, _ in self.map_sizes), max(height for _, height in self.map_sizes)
        good_side = _GOOD_SIDE if rows == 1 or columns else _GOOD_SIDE // 2
        zoom = min(math.ceil(good_side / max(largest)), int(_fit(largest, room)))
        self._panel = largest[0] * zoom, largest[1] * zoom
        self._pitch = max(self._panel[0], _MIN_PANEL_WIDTH) + _MARGIN, self._panel[1] + 2 * LINE + _MARGIN
        width = max(_MARGIN + self._columns * self._pitch[0], _MIN_WIDTH)
        self._size = width, _MARGIN + rows * self._pitch[1] + LINE

    def page(
        self,
        panels: Sequence[np.ndarray],
        captions: Sequence[tuple[str, str]],
        footer: str,
        marks: Sequence[Box | None] = (),
    ) -> Page:
        """Lay out panels of palette entries, each under a title and a second line.

        `marks` are regions to outline, in each sensor's pixels.
        """
        page = Page(self._size)
        for index, (panel, lines) in enumerate(zip(panels, captions, strict=True)):
            row, column = divmod(index, self._columns)
            x, y = _MARGIN + column * self._pitch[0], _MARGIN // 2 + row * self._pitch[1]
            for line, darkness in zip(lines, (1.0, 0.6), strict=True):
                page.write((x, y), line, self._pitch[0] - _MARGIN, darkness)
                y += LINE
            size = panel.shape[1], panel.shape[0]
            width, height = (max(1, round(side * _fit(size, self._panel))) for side in size)
            page.pictures.append(((x, y, width, height), panel))
            page.outlines.append(((x - 1, y - 1, width + 2, height + 2), _BORDER, 1))
            if marks and (mark := marks[index]):
                left, top, across, down = (round(n * width / size[0] / self.pools[index]) for n in mark)
                page.outlines.append(((x + left - 2, y + top - 2, across + 4, down + 4), _MARK, 2))
        x, y = _MARGIN, self._size[1] - LINE - _MARGIN // 2
        full = style.LEVELS - 1
        for name, entry in (("ON", full * style.LEVELS), ("OFF", full), ("both", full * style.LEVELS + full)):
            page.pictures.append(((x, y + 3, 12, 12), np.full((1, 1), entry, np.uint8)))
            x += 16 + page.write((x + 16, y), name, 50) + _MARGIN
        page.write((x + _MARGIN, y), footer, self._size[0] - x - 2 * _MARGIN)
        return page


def _fit(size: Size, room: Size) -> float:
    return min(room[0] / size[0], room[1] / size[1])
