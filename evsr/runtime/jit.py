"""Compiling with numba. Loading it costs 0.3 s, so this module leaves that until something is compiled.

`kernel` loads it when its module is imported, so import such a module only when it will run. `loop` waits
until there is enough work to repay the cost.
"""

from collections.abc import Callable
from functools import cache, cached_property, partial, update_wrapper
from typing import Any

import numpy as np

from evsr.errors import log


def kernel(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Compile with numba, cached on disk and without the GIL: `@kernel` or `@kernel(inline="always")`.

    Kernels check no bounds, and division follows numpy: it never raises.
    """
    if function is None:
        return partial(kernel, **options)
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, **options}
    try:
        return numba_module().njit(cache=True, **options)(function)
    except RuntimeError:  # Neither the package folder nor the home folder is writable.
        return numba_module().njit(**options)(function)


class Loop:
    """What `loop` makes of a function."""

    def __init__(self, function: Callable[..., Any], items: int) -> None:
        update_wrapper(self, function)
        self._function, self._items_left = function, items

    @cached_property
    def compiled(self) -> Callable[..., Any]:
        """The kernel, for a caller that needs numba anyway."""
        return kernel(self._function)

    def __call__(self, *arguments: Any) -> Any:
        self._items_left -= len(arguments[0])
        if self._items_left < 0:
            return self._run_compiled(*arguments)
        return self._function(*(a.data if isinstance(a, np.ndarray) else a for a in arguments))

    def _run_compiled(self, *arguments: Any) -> Any:
        return self.compiled(*arguments)


def loop(items: int) -> Callable[[Callable[..., Any]], Loop]:
    """Run a function interpreted until its first arguments add up to `items` elements, then as a kernel.

    Choose `items` as what the interpreter does in about 50 ms, and less than one full block of a large
    input. Interpreted, arrays arrive as memoryviews, whose elements are Python numbers as wide as numba's
    arithmetic. So the function may only index and `len` its one-dimensional arrays, must mask what it
    stores to the array's range, and can call no other function of ours.
    """
    return partial(Loop, items=items)


@cache
def numba_module() -> Any:
    import numba
    from numba.core import event

    class FirstCompilation(event.Listener):
        def on_start(self, _: event.Event) -> None:
            _explain_wait()

        def on_end(self, _: event.Event) -> None:
            pass

    event.register("numba:compile", FirstCompilation())
    return numba


@cache
def _explain_wait() -> None:
    log.info("compiling kernels for this machine; this takes a few seconds, once")
