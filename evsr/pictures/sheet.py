"""Count maps as a grid of captioned panels of one size, above a legend."""

import math
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

from evsr.pictures import style

Size = tuple[int, int]

MAX_PANELS = 16

_MARGIN = 12
_LINE = 20
_FONT = 14
_MIN_WIDTH = 480  # Room for the legend and the times.
_MIN_PANEL_WIDTH = 160  # Room for a caption.
_MAX_SIZE = (2600, 1500)  # Of all panels together.
_GOOD_SIDE = 512
_BORDER = style.FIRST_GREY + style.GREYS // 4


def grid(count: int) -> tuple[int, int]:
    """Columns and rows for this many panels."""
    columns = count if count <= 3 else math.ceil(math.sqrt(count))
    return columns, math.ceil(count / columns)


class Sheet:
    """The layout for sensors of these sizes.

    A sensor too large for its panel is pooled: `pools[i]` pixels a side are summed into one, which keeps
    lone events visible. Maps are then enlarged without smoothing, so that their pixels can be seen.
    """

    def __init__(self, sensors: Sequence[Size]) -> None:
        self._columns, rows = grid(len(sensors))
        room = min(_MAX_SIZE[0] // self._columns, 1920), min(_MAX_SIZE[1] // rows, 1080)
        self.pools = [math.ceil(1 / min(_fit(sensor, room), 1)) for sensor in sensors]
        self.map_sizes = [
            (math.ceil(width / pool), math.ceil(height / pool))
            for (width, height), pool in zip(sensors, self.pools, strict=True)
        ]
        largest = max(width for width, _ in self.map_sizes), max(height for _, height in self.map_sizes)
        good_side = _GOOD_SIDE if rows == 1 else _GOOD_SIDE // 2
        zoom = min(math.ceil(good_side / max(largest)), int(_fit(largest, room)))
        self._panel = largest[0] * zoom, largest[1] * zoom
        self._pitch = max(self._panel[0], _MIN_PANEL_WIDTH) + _MARGIN, self._panel[1] + 2 * _LINE + _MARGIN
        width = max(_MARGIN + self._columns * self._pitch[0], _MIN_WIDTH)
        self._size = width, _MARGIN + rows * self._pitch[1] + _LINE

    def draw(
        self, panels: Sequence[np.ndarray], captions: Sequence[tuple[str, str]], footer: str
    ) -> Image.Image:
        """Draw panels of palette entries, each under a title and a second line."""
        canvas = Image.new("L", self._size, style.FIRST_GREY)
        pen = ImageDraw.Draw(canvas)
        for index, (panel, lines) in enumerate(zip(panels, captions, strict=True)):
            row, column = divmod(index, self._columns)
            x, y = _MARGIN + column * self._pitch[0], _MARGIN // 2 + row * self._pitch[1]
            for line, darkness in zip(lines, (1.0, 0.6), strict=True):
                _write(canvas, (x, y), line, self._pitch[0] - _MARGIN, darkness)
                y += _LINE
            picture = Image.fromarray(panel)
            width, height = (max(1, round(side * _fit(picture.size, self._panel))) for side in picture.size)
            canvas.paste(picture.resize((width, height), Image.Resampling.NEAREST), (x, y))
            pen.rectangle((x - 1, y - 1, x + width, y + height), outline=_BORDER)
        x, y = _MARGIN, canvas.height - _LINE - _MARGIN // 2
        full = style.LEVELS - 1
        for name, entry in (("ON", full * style.LEVELS), ("OFF", full), ("both", full * style.LEVELS + full)):
            pen.rectangle((x, y + 3, x + 11, y + 14), entry)
            x += 16 + _write(canvas, (x + 16, y), name, 50) + _MARGIN
        _write(canvas, (x + _MARGIN, y), footer, canvas.width - x - 2 * _MARGIN)
        canvas.putpalette(style.palette())
        return canvas


def _fit(size: Size, room: Size) -> float:
    return min(room[0] / size[0], room[1] / size[1])


def _write(canvas: Image.Image, corner: Size, text: str, room: int, darkness: float = 1.0) -> int:
    """Write one line in the palette's greys, shortened to `room` pixels, and return its width."""
    font, line = style.font(_FONT), style.caption(text)
    while font.getlength(line) > room:
        line = style.caption(line, len(line) - 1)
    cover = Image.new("L", (math.ceil(font.getlength(line)) + 1, _LINE - 1))
    ImageDraw.Draw(cover).text((0, 0), line, 255, font)
    greys = style.FIRST_GREY + np.rint(np.asarray(cover) * (darkness * (style.GREYS - 1) / 255))
    canvas.paste(Image.fromarray(greys.astype(np.uint8)), corner)
    return cover.width
