"""What evsr raises, and how it tells users what it assumed, reordered, dropped or left out."""

import logging

log = logging.getLogger("evsr")


class EvsrError(Exception):
    """The message is one line: the file, the cause, and what to try."""


class DataError(EvsrError):
    """A recording cannot be read, or a format cannot hold it. Exit status 1."""


class DamageError(DataError):
    """A recording is corrupt or cut short from here on; `--salvage` keeps what came before."""


class UsageError(EvsrError, ValueError):
    """An option is wrong, whatever the data. Exit status 2."""


def notice(message: str) -> None:
    """Report one line on the `evsr` logger, which prints to stderr unless configured."""
    log.warning(message)
