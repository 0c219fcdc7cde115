"""Compiled kernels. Importing this loads numba (0.3 s), so import kernel modules only when they will run."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numba
from numba.core import event

from evsr.errors import log


class _FirstCompilation(event.Listener):
    """Explains the wait, once, when a kernel is not in the cache."""

    told = False

    def on_start(self, _: event.Event) -> None:
        if not self.told:
            self.told = True
            log.info("compiling kernels for this machine; this takes a few seconds, once")

    def on_end(self, _: event.Event) -> None:
        pass


event.register("numba:compile", _FirstCompilation())


def kernel(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Compile with numba, cached on disk and without the GIL: `@kernel` or `@kernel(inline="always")`.

    Kernels check no bounds, and division follows numpy: it never raises.
    """
    if function is None:
        return partial(kernel, **options)
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, **options}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # Neither the package folder nor the home folder is writable.
        return numba.njit(**options)(function)
