"""What evsr raises, and how it tells users what it assumed, reordered, dropped or left out."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

log = logging.getLogger("evsr")

_collected: ContextVar[list[str] | None] = ContextVar("collected", default=None)


def printable(text: str) -> str:
    """Escape line ends and terminal codes, which file names and headers may hold."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


class EvsrError(Exception):
    """The message is one line: the file, the cause, and what to try."""

    def __init__(self, message: str) -> None:
        super().__init__(printable(message))


class DataError(EvsrError):
    """A recording cannot be read, or a format cannot hold it. Exit status 1."""


class DamageError(DataError):
    """A recording is corrupt or cut short from here on; `--salvage` keeps what came before."""


class NotARecordingError(DataError):
    """A file holds something other than events, such as labels. A dataset run skips it."""


class UsageError(EvsrError, ValueError):
    """An option is wrong, whatever the data. Exit status 2."""


def notice(message: str) -> None:
    """Report one line on the `evsr` logger, which prints to stderr unless configured."""
    lines = _collected.get()
    if lines is None:
        log.warning(printable(message))
    else:
        lines.append(message)


@contextmanager
def collect_notices() -> Iterator[list[str]]:
    """Gather the notices of the work done in this block, instead of reporting them."""
    lines: list[str] = []
    token = _collected.set(lines)
    try:
        yield lines
    finally:
        _collected.reset(token)


def describe(error: Exception) -> str:
    """One line for any failure."""
    if isinstance(error, EvsrError):
        text = str(error)
    elif isinstance(error, OSError) and error.strerror:
        text = f"{error.filename or 'output'}: {error.strerror.lower()}; check the path and its disk"
    elif isinstance(error, MemoryError):
        text = "out of memory; try a smaller --scale or --chunk-size, or fewer --jobs"
    else:
        text = f"internal error, please report it: {type(error).__name__}: {error}"
    return printable(text)
