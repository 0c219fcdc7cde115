"""How a file lays out its events, as plain data: what a loader written for that file relies on."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Columns:
    """The four columns of a table. Each tuple is in the file's order."""

    order: str = "txyp"
    time_unit: str = "us"
    off: int = 0
    """The polarity that means OFF: 0 or -1."""
    dtypes: tuple[str, ...] = ("<i8", "<u2", "<u2", "|u1")
    """For arrays. A writer widens a type that cannot hold the events exactly."""
    names: tuple[str, ...] = ("t", "x", "y", "p")
    """Of fields or separate arrays. A plain N×4 array has none, and one type throughout."""
    aliases: tuple[str | None, ...] = (None,) * 4
    """Second names of fields, which numpy calls titles."""
    array: str | None = None
    """The one array that holds them all, in a file of several. None if each column is an array."""
    transposed: bool = False
    """Whether a plain array is 4×N, or MATLAB's vectors are rows."""
    from_one: str = ""
    """Which of x, y and p count from 1, in MATLAB."""


@dataclass(frozen=True)
class TextStyle:
    header: str = ""
    """The lines above the rows, as a format string of `width` and `height`."""
    separator: str = " "
    point: str = "."
    decimals: int = 0
    """The fewest that a time has. It gets as many as its microseconds need."""


@dataclass(frozen=True)
class FileLayout:
    """What writers take in place of a format's name. Whatever is None is the format's default."""

    format: str
    columns: Columns | None = None
    text: TextStyle | None = None
    chip: str | None = None
    """The jAER class, which is kept as long as the size is that chip's."""
