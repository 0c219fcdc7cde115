"""Loops that are compiled only when there is enough work to repay loading numba."""

from collections.abc import Callable
from functools import cache, wraps
from typing import Any

import numpy as np


def loop(items: int) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Run a function interpreted until its first arguments add up to `items` elements, then compiled.

    Choose `items` as what the interpreter does in about 50 ms, and less than one full block of a large
    input. Interpreted, arrays arrive as memoryviews, whose elements are Python numbers as wide as numba's
    arithmetic. So the function may only index and `len` its one-dimensional arrays, must mask what it
    stores to the array's range, and can call no other function of ours.
    """

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        done = 0

        @cache
        def compiled() -> Callable[..., Any]:
            from evsr.runtime.jit import kernel

            return kernel(function)

        @wraps(function)
        def run(*arguments: Any) -> Any:
            nonlocal done
            done += len(arguments[0])
            if done > items:
                return compiled()(*arguments)
            return function(*(a.data if isinstance(a, np.ndarray) else a for a in arguments))

        return run

    return decorate
