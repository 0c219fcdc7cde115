"""Matplotlib figures that need no display and ignore the user's settings."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import matplotlib.style
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from PIL import Image

from evsr.pictures import style
from evsr.pictures.page import FONT, Page

_DPI = 100
_PRINT_DPI = 300  # For dots, which are too many to store one by one.
_POINTS = 72 / _DPI
_SETTINGS = {
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
    "svg.hashsalt": "evsr",
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
}


@contextmanager
def new_figure(width: int, height: int) -> Iterator[Figure]:
    """A figure of this many pixels. Draw it inside the block, where `$` in a text is only a dollar."""
    with matplotlib.style.context(["default", _SETTINGS]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # It is drawn as a box.
        yield Figure((width / _DPI, height / _DPI), _DPI)


def to_image(figure: Figure) -> Image.Image:
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return Image.frombytes("RGBA", canvas.get_width_height(), bytes(canvas.buffer_rgba())).convert("RGB")


def write_vectors(drawing: Figure | Page, path: Path, kind: str) -> None:
    """As .pdf or .svg. Text stays text, and sensor pixels stay squares. The file holds no date."""
    if isinstance(drawing, Page):
        with new_figure(*drawing.size) as figure:
            _lay_out(drawing, figure)
            write_vectors(figure, path, kind)
    else:
        undated = {"CreationDate" if kind == ".pdf" else "Date": None}
        drawing.savefig(path, format=kind[1:], dpi=_PRINT_DPI, metadata=undated)


def _lay_out(page: Page, figure: Figure) -> None:
    colours = np.frombuffer(style.palette(), np.uint8).reshape(-1, 3)
    axes = figure.add_axes((0, 0, 1, 1))
    for (x, y, width, height), entries in page.pictures:
        axes.imshow(colours[entries], extent=(x, x + width, y + height, y), interpolation="none")
    for (x, y, width, height), entry, thickness in page.outlines:
        middle = (x + thickness / 2, y + thickness / 2), width - thickness, height - thickness
        axes.add_patch(Rectangle(*middle, fill=False, color=colours[entry] / 255, lw=thickness * _POINTS))
    for (x, y), line, darkness in page.texts:
        axes.text(x, y + FONT - 1, line, size=FONT * _POINTS, color=str(1 - darkness))
    axes.set(xlim=(0, page.size[0]), ylim=(page.size[1], 0))
    axes.set_axis_off()


def ink(colour: tuple[int, int, int]) -> str:
    return "#" + bytes(colour).hex()
