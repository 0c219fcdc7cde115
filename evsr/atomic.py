"""Outputs that appear whole or not at all."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from evsr.errors import DataError

_PARTIAL = re.compile(r"\..*\.[0-9a-f]{8}\.part")


@contextmanager
def atomic(target: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield an empty hidden file beside `target`, which replaces it only if the block succeeds.

    Missing folders are made. Links are followed, and a device or named pipe is written in place.
    """
    given = Path(target)
    if given.is_dir():
        raise DataError(f"{target}: is a folder; name a file to write")
    if given.exists() and not given.is_file():
        yield given
        return
    final = given.resolve()
    partial = final.with_name(f".{final.name[:50]}.{os.urandom(4).hex()}.part")
    try:
        final.parent.mkdir(parents=True, exist_ok=True)
        partial.touch(exist_ok=False)
        yield partial
        if final.exists():
            partial.chmod(final.stat().st_mode)
        partial.replace(final)
    except OSError as error:
        if error.errno is None or error.filename not in (None, str(partial), str(final.parent)):
            raise
        raise DataError(
            f"{target}: cannot be written: {os.strerror(error.errno).lower()}; check the folder and its space"
        ) from error
    finally:
        if os.path.lexists(partial):
            partial.unlink()


def is_partial(path: Path) -> bool:
    """Whether this is an unfinished output, as SIGKILL leaves behind."""
    return _PARTIAL.fullmatch(path.name) is not None
