"""Figures in aligned columns."""

from collections.abc import Sequence

from evsr.errors import printable


def cell(value: object, digits: int) -> str:
    return "undefined" if value is None else f"{value:.{digits}f}" if isinstance(value, float) else str(value)


def aligned(rows: Sequence[Sequence[object]], digits: int) -> str:
    """Names to the left, and figures to the right."""
    texts = [[printable(cell(value, digits)) for value in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*texts, strict=True)]
    return "\n".join(
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:], strict=True)])
        for row in texts
    )
