"""The kinds of value that options take."""

import re
import sys
from typing import Any

import click

_UNITS_US = {"us": 1, "µs": 1, "μs": 1, "ms": 1000, "s": 10**6, "min": 60 * 10**6, "h": 3600 * 10**6}


class _Duration(click.ParamType):
    """Text with a unit, to whole microseconds."""

    name = "duration"

    def __init__(self, *, signed: bool = False) -> None:
        self._pattern = "(" + "-?" * signed + r"(?:\d{1,20}\.?\d{0,20}|\.\d{1,20}))\s*([^\d\s]*)"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        from fractions import Fraction

        match = re.fullmatch(self._pattern, str(value).strip().lower())
        if match is None or match[2] not in _UNITS_US:
            self.fail(f"{value!r} needs a number and a unit, such as 500us, 50ms or 2s", param, ctx)
        microseconds = Fraction(match[1]) * _UNITS_US[match[2]]
        if microseconds.denominator != 1 or abs(microseconds) >= 1 << 62:
            self.fail(f"{value!r} is not a whole number of microseconds below 2^62", param, ctx)
        return int(microseconds)


class _Numbers(click.ParamType):
    """Whole numbers in a fixed pattern, given back in the order that the API takes them."""

    def __init__(self, name: str, pattern: str, example: str, order: tuple[int, ...]) -> None:
        self.name, self._pattern, self._example, self._order = name, pattern, example, order

    def get_metavar(self, param: click.Parameter, ctx: click.Context) -> str:
        return self.name

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> tuple[int, ...]:
        match = re.fullmatch(self._pattern.replace("#", r"\s*(\d{1,18})\s*"), str(value))
        if match is None:
            self.fail(f"{value!r} is not {self.name}, such as {self._example}", param, ctx)
        return tuple(int(match[group]) for group in self._order)


class _Real(click.ParamType):
    """A whole value is given back as an int, so that 2 and 2.0 are recorded alike."""

    name = "number"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        number = click.FLOAT.convert(value, param, ctx)
        return int(number) if number.is_integer() else number


class _Kernel(click.ParamType):
    name = "weights"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> list[float]:
        try:
            return [float(word) for word in re.findall(r"[^\s,;\[\]]+", value)]
        except ValueError:
            self.fail(f"{value!r} is not nine numbers, such as 0,1,0,1,12,1,0,1,0", param, ctx)


DURATION = _Duration()
TIME = _Duration(signed=True)
SIZE = _Numbers("WxH", r"#[xX×]#", "346x260", (1, 2))
REGION = _Numbers("WxH+X+Y", r"#[xX×]#\+#\+#", "64x48+10+20", (3, 4, 1, 2))
REAL = _Real()
KERNEL = _Kernel()
PATH = click.Path(readable=False, allow_dash=True)


def expanded(_: click.Context, __: click.Parameter, words: tuple[str, ...]) -> tuple[str, ...]:
    """Expand `*` and `?` on Windows, whose shells leave that to programs and whose names hold neither."""
    if sys.platform != "win32":
        return words
    from glob import glob

    return tuple(name for word in words for name in sorted(glob(word.replace("[", "[[]"))) or [word])


def choice(names: tuple[str, ...]) -> click.Choice:
    return click.Choice(names, case_sensitive=False)
