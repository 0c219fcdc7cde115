"""Creating an HDF5 file so that the library never sees a write fail.

After a failed write, HDF5 cannot close its objects: it prints errors and can crash at exit. So it writes
through a file that keeps the error for later, and on a thread of its own, where no signal raises.
"""

import io
import os
import stat
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import h5py

# Version 1.10 is the first to checksum the index of a dataset's chunks, with all other metadata.
_VERSIONS = ("v110", "v110")


class _Shielded(io.FileIO):
    failure: OSError | None = None

    def write(self, data: Any) -> int:
        rest = whole = memoryview(data).cast("B")
        try:
            while rest and self.failure is None:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self.failure = error
        return len(whole)

    def truncate(self, size: int | None = None) -> int:
        try:
            if self.failure is None and stat.S_ISREG(os.fstat(self.fileno()).st_mode):
                super().truncate(size)
        except OSError as error:
            self.failure = error
        return size or 0


@contextmanager
def created(path: os.PathLike[str]) -> Iterator[Callable[..., Any]]:
    """Yield `run(function, *arguments)`, which returns `function(file, *arguments)` for the new `h5py.File`.

    Make every change through it. It raises `OSError` for a failed write, and so does leaving the block.
    """

    def run(function: Callable[..., Any], *arguments: Any) -> Any:
        result = thread.submit(lambda: function(opening.result(), *arguments)).result()
        if raw.failure is not None:
            raise raw.failure
        return result

    with _Shielded(path, "r+") as raw, ThreadPoolExecutor(1) as thread:
        opening = thread.submit(h5py.File, raw, "w", libver=_VERSIONS, rdcc_nbytes=0)
        try:
            yield run
        finally:
            closing = thread.submit(lambda: opening.result().close())
    if raw.failure is not None:
        raise raw.failure
    closing.result()
