"""What a sheet shows and where, in pixels from the top left, and the same as an image."""

import math
from dataclasses import dataclass, field

import numpy as np
from PIL import Image, ImageDraw

from evsr.pictures import style

Box = tuple[int, int, int, int]
"""x, y, width and height."""

LINE = 20
FONT = 14


@dataclass
class Page:
    """Colours are entries of the palette."""

    size: tuple[int, int]
    pictures: list[tuple[Box, np.ndarray]] = field(default_factory=list)
    outlines: list[tuple[Box, int, int]] = field(default_factory=list)
    """Each with its colour and its thickness, which goes inwards."""
    texts: list[tuple[tuple[int, int], str, float]] = field(default_factory=list)
    """Each with its darkness."""

    def write(self, corner: tuple[int, int], text: str, room: int, darkness: float = 1.0) -> int:
        """Add one line, shortened to `room` pixels, and return its width."""
        line = style.caption(text)
        while style.font(FONT).getlength(line) > room:
            line = style.caption(line, len(line) - 1)
        self.texts.append((corner, line, darkness))
        return _width(line)

    def image(self) -> Image.Image:
        canvas = Image.new("L", self.size, style.FIRST_GREY)
        for corner, line, darkness in self.texts:
            cover = Image.new("L", (_width(line), LINE - 1))
            ImageDraw.Draw(cover).text((0, 0), line, 255, style.font(FONT))
            greys = style.FIRST_GREY + np.rint(np.asarray(cover) * (darkness * (style.GREYS - 1) / 255))
            canvas.paste(Image.fromarray(greys.astype(np.uint8)), corner)
        for (x, y, width, height), entries in self.pictures:
            canvas.paste(Image.fromarray(entries).resize((width, height), Image.Resampling.NEAREST), (x, y))
        for (x, y, width, height), entry, thickness in self.outlines:
            ImageDraw.Draw(canvas).rectangle((x, y, x + width - 1, y + height - 1), None, entry, thickness)
        canvas.putpalette(style.palette())
        return canvas


def _width(line: str) -> int:
    return math.ceil(style.font(FONT).getlength(line)) + 1
