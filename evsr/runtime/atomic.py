"""Outputs that appear whole or not at all."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from evsr.errors import DataError, UsageError

_NAME_BYTES = 200  # Leaves room for the additions within the usual limit of 255.

_unfinished: set[Path] = set()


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
    partial = final.with_name(f"{_partial_stem(final)}.{os.urandom(4).hex()}.part")
    _unfinished.add(partial)
    try:
        final.parent.mkdir(parents=True, exist_ok=True)
        partial.touch(exist_ok=False)
        yield partial
        if final.exists():
            partial.chmod(final.stat().st_mode)
        partial.replace(final)
    except BrokenPipeError:  # From another output that was written meanwhile; a file has no pipe.
        raise
    except OSError as error:
        if error.errno is None or (error.filename and not partial.is_relative_to(error.filename)):
            raise
        raise DataError(
            f"{target}: cannot be written: {os.strerror(error.errno).lower()}; check the folder and its space"
        ) from error
    finally:
        _remove(partial)
        _unfinished.discard(partial)


def _partial_stem(target: Path) -> str:
    return "." + os.fsencode(target.name)[:_NAME_BYTES].decode(errors="ignore")


def _remove(path: Path) -> None:
    if os.path.lexists(path):
        path.unlink()


def abandon() -> None:
    """Remove this process's unfinished outputs, because it is about to die."""
    for partial in list(_unfinished):
        _remove(partial)


def sweep(targets: Iterable[Path]) -> None:
    """Remove what killed processes left unfinished beside these targets."""
    stems = {(target.parent, _partial_stem(target)) for target in targets}
    for folder in {folder for folder, _ in stems}:
        for partial in folder.glob(".*.????????.part"):
            if (folder, partial.name.rsplit(".", 2)[0]) in stems:
                _remove(partial)


def refuse_overlap(
    inputs: Iterable[str | os.PathLike[str] | None], outputs: Iterable[str | os.PathLike[str] | None]
) -> None:
    """Refuse outputs that are an input, or each other, under any name. None stands for no file."""
    taken = {_identity(name, 0): "is also an input" for name in inputs if name}
    for name in outputs:
        if name is None or (os.path.exists(name) and not os.path.isfile(name)):
            continue
        if problem := taken.get(_identity(name, 1)):
            raise UsageError(f"{name}: {problem}; write to another name")
        taken[_identity(name, 1)] = "is named for two outputs"


def _identity(name: str | os.PathLike[str], descriptor: int) -> object:
    """`-` stands for the `descriptor`, which a shell may have opened on a file."""
    place = descriptor if name == "-" else name
    if not os.path.isfile(place):
        return descriptor if name == "-" else os.path.realpath(name)
    status = os.stat(place)
    return status.st_dev, status.st_ino
