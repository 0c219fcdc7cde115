"""Matplotlib figures that need no display and ignore the user's settings."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import matplotlib.style
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

_DPI = 100
_SETTINGS = {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}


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


def ink(colour: tuple[int, int, int]) -> str:
    return "#" + bytes(colour).hex()
