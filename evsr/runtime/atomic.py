"""Outputs that appear whole or not at all."""

import os
import re
import sys
import time
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import NamedTuple

from evsr.errors import DataError, UsageError

_NAME_BYTES = 200  # Leaves room for the additions within the usual limit of 255.
_PARTIAL = re.compile(r"(\..*)\.([0-9a-f]{8})-(\d{1,9})-[0-9a-f]{8}\.part", re.DOTALL)
_STALE_S = 24 * 3600
_DESCRIPTORS = 2048


class Owner(NamedTuple):
    """The process that a user started. Unfinished files bear its name, also when its workers write them."""

    machine: str
    pid: int

    @classmethod
    def here(cls) -> Owner:
        return cls(_machine(), os.getpid())


_unfinished: set[Path] = set()
_displaced: dict[Path, Path] = {}
_swept_at_exit: list[Path] = []
_principal: ContextVar[tuple[Owner, Callable[[Path], None]] | None] = ContextVar("principal", default=None)


@contextmanager
def on_behalf_of(owner: Owner, before_renaming: Callable[[Path], None]) -> Iterator[None]:
    """Write this block's outputs for `owner`, and show each to `before_renaming` once it is complete."""
    token = _principal.set((owner, before_renaming))
    try:
        yield
    finally:
        _principal.reset(token)


@contextmanager
def atomic(target: str | os.PathLike[str], members: Sequence[str] = ()) -> Iterator[Path]:
    """Yield an empty hidden file beside `target`, which replaces it only if the block succeeds.

    Missing folders are made. Links are followed, and a device or named pipe is written in place.
    Given `members`, it is a folder, and replaces only one with the first of those and no other file.
    """
    given = Path(target)
    if members:
        _refuse_other_contents(given, members)
    elif given.is_dir():
        raise DataError(f"{target}: is a folder; name a file to write")
    elif given.exists() and not given.is_file():
        yield given
        return
    final = given.resolve()
    owner, before_renaming = _principal.get() or (Owner.here(), None)
    partial = final.with_name(
        f"{_partial_stem(final)}.{owner.machine}-{owner.pid}-{os.urandom(4).hex()}.part"
    )
    _unfinished.add(partial)
    try:
        final.parent.mkdir(parents=True, exist_ok=True)
        partial.mkdir() if members else partial.touch(exist_ok=False)
        yield partial
        if final.exists():
            for file in partial.iterdir() if members else [partial]:
                _flush(file)  # Or a power cut could keep the renaming, and lose the contents of both.
            partial.chmod(final.stat().st_mode)
        if before_renaming:
            before_renaming(partial)
        if members and final.exists():
            _refuse_other_contents(given, members)
            _displaced[final] = partial.with_suffix(".old")  # No system renames onto a folder with files.
            final.rename(_displaced[final])
        partial.replace(final)
    except BrokenPipeError:  # From another output that was written meanwhile; a file has no pipe.
        raise
    except OSError as error:
        named = Path(error.filename or partial)
        if error.errno is None or not (partial.is_relative_to(named) or named.parent == partial):
            raise
        raise DataError(
            f"{target}: cannot be written: {os.strerror(error.errno).lower()}; check the folder and its space"
        ) from error
    finally:
        _settle(final)
        _remove(partial)
        _unfinished.discard(partial)


def _refuse_other_contents(folder: Path, members: Sequence[str]) -> None:
    if folder.exists() and not folder.is_dir():
        raise DataError(f"{folder}: is a file, and this format is a folder; give another name")
    known = members if (folder / members[0]).exists() else ()
    for entry in sorted(folder.iterdir()) if folder.exists() else ():
        if entry.name not in (*known, ".DS_Store") or entry.is_dir():
            raise DataError(f"{folder}: holds {entry.name}, which replacing it would lose; give another name")


def _settle(final: Path) -> None:
    """Remove the folder that was moved aside if its successor is in place, and otherwise put it back."""
    if old := _displaced.get(final):
        with suppress(OSError):
            _remove(old) if final.exists() else old.rename(final)
        _displaced.pop(final, None)


@contextmanager
def scratch() -> Iterator[Path]:
    """Yield an empty temporary file, which a signal does not leave behind."""
    from tempfile import mkstemp

    descriptor, name = mkstemp(prefix="evsr-")
    path = Path(name)
    _unfinished.add(path)
    try:
        os.close(descriptor)
        yield path
    finally:
        _remove(path)
        _unfinished.discard(path)


def _partial_stem(target: Path) -> str:
    return "." + os.fsencode(target.name)[:_NAME_BYTES].decode(errors="ignore")


@cache
def _machine() -> str:
    """Names the set of processes whose ids we can look up. Containers may share a host name but not those."""
    name = os.environ.get("COMPUTERNAME", "") if sys.platform == "win32" else os.uname().nodename
    with suppress(OSError):
        name += os.readlink("/proc/self/ns/pid")
    return f"{zlib.crc32(os.fsencode(name)):08x}"


def _flush(path: Path) -> None:
    with path.open("r+b") as file:
        os.fsync(file.fileno())
        if sys.platform == "darwin":  # There fsync stops at the drive's own cache.
            import fcntl

            with suppress(OSError):  # Network drives do not offer this.
                fcntl.fcntl(file.fileno(), fcntl.F_FULLFSYNC)


def _remove(path: Path) -> None:
    """Never fails, so as not to hide the error or the signal that led here."""
    with suppress(OSError):
        if path.is_dir() and not path.is_symlink():
            for member in list(path.iterdir()):
                _remove(member)
            path.rmdir()
            return
        try:
            path.unlink()
        except PermissionError:
            _let_go(path)
            path.unlink()


def _let_go(path: Path) -> None:
    """Windows cannot remove an open file. Point our descriptors elsewhere: their holders may still write."""
    status = path.stat()
    with open(os.devnull, "r+b") as nowhere:
        for descriptor in range(3, _DESCRIPTORS):
            with suppress(OSError):
                if os.path.samestat(os.fstat(descriptor), status):
                    os.dup2(nowhere.fileno(), descriptor)


def abandon() -> None:
    """Remove what this process and its stopped workers have not finished, because it is about to die."""
    for final in list(_displaced):
        _settle(final)
    for partial in list(_unfinished):
        _remove(partial)
    _sweep(_swept_at_exit)


@contextmanager
def sweeping(targets: Iterable[Path]) -> Iterator[None]:
    """After the block, remove what killed workers and killed runs left unfinished beside these targets."""
    _swept_at_exit[:] = targets
    try:
        yield
    finally:
        _sweep(_swept_at_exit)
        _swept_at_exit.clear()


def _sweep(targets: Iterable[Path]) -> None:
    stems = {(target.parent, _partial_stem(target)) for target in targets}
    for folder in {folder for folder, _ in stems}:
        for partial in folder.glob(".*.part"):
            match = _PARTIAL.fullmatch(partial.name)
            if match and (folder, match[1]) in stems and _abandoned(partial, Owner(match[2], int(match[3]))):
                _remove(partial)


def _abandoned(partial: Path, owner: Owner) -> bool:
    """Another run's file is left alone until its process is gone or, where we cannot ask, for a day."""
    if owner == Owner.here():
        return True
    try:
        if owner.machine == _machine() and sys.platform != "win32":  # There signal 0 is Ctrl-C.
            os.kill(owner.pid, 0)
            return False
        return time.time() - partial.stat().st_mtime > _STALE_S
    except OSError as error:
        return isinstance(error, ProcessLookupError)


def refuse_overlap(
    inputs: Iterable[str | os.PathLike[str] | None], outputs: Iterable[str | os.PathLike[str] | None]
) -> None:
    """Refuse outputs that are an input, or each other, under any name. None stands for no file."""
    taken = {_identity(name, 0): "is also an input" for name in inputs if name}
    for name in outputs:
        if name is None or (os.path.exists(name) and not os.path.isfile(name) and not os.path.isdir(name)):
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
