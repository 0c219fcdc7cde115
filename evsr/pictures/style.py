"""The colours, lettering and wording that all pictures share."""

from functools import cache
from pathlib import Path

import matplotlib
import numpy as np
from PIL import ImageFont

# Okabe and Ito's vermilion and blue, which stay apart under every common colour blindness.
ON = (213, 94, 0)
OFF = (0, 114, 178)

LEVELS = 12
"""Strengths of each polarity. Palette entry `on * LEVELS + off` mixes the two like inks on white."""
FIRST_GREY = LEVELS * LEVELS
GREYS = 32
"""Palette entries from `FIRST_GREY` run from white to black."""

_FAINTEST = 0.15  # The least strength of a lone event, however busy the rest of the picture is.


def palette() -> bytes:
    strengths = np.linspace(0, 1, LEVELS)[:, None]
    on, off = (1 - strengths * (1 - np.divide(ink, 255)) for ink in (ON, OFF))
    greys = np.linspace(1, 0, GREYS).repeat(3)
    return np.rint(255 * np.concatenate([(on[:, None] * off).ravel(), greys])).astype(np.uint8).tobytes()


def full_count(counts: np.ndarray, percentile: float) -> int:
    """The count to draw at full strength. It is a percentile, so that hot pixels cannot raise it."""
    lit = counts[counts > 0]
    return int(np.percentile(lit, percentile, method="lower")) if len(lit) else 1


def colour(counts: np.ndarray, full: int) -> np.ndarray:
    """Palette entries for a `(2, height, width)` count map with OFF first."""
    strength = np.sqrt(np.minimum(counts, full).astype(np.float32) / full).clip(_FAINTEST)
    off, on = (strength * (LEVELS - 1) + 0.5).astype(np.uint8) * (counts > 0)
    return on * np.uint8(LEVELS) + off


@cache
def font(size: int) -> ImageFont.FreeTypeFont:
    """Matplotlib's own font with Pillow's own layout, so that nothing depends on what is installed."""
    path = Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf")
    return ImageFont.truetype(path, size, layout_engine=ImageFont.Layout.BASIC)


def caption(text: str, most: int = 200) -> str:
    """A user's text as one printable line, shortened at its start, where paths differ least."""
    line = "".join(letter if letter.isprintable() else "?" for letter in text)
    return line if len(line) <= most else "…" + line[1 - most :]


def time_unit(span_us: float) -> tuple[str, int]:
    """The unit that suits a span, and its microseconds."""
    return ("s", 1_000_000) if span_us >= 1e6 else ("ms", 1000) if span_us >= 1e3 else ("µs", 1)


def duration(span_us: float) -> str:
    name, unit_us = time_unit(span_us)
    return f"{span_us / unit_us:.6g} {name}"
