"""Loading `scipy.io`, which takes 0.2 s, only once a version 5 file needs it."""

import sys
from importlib import import_module
from types import ModuleType


def scipy_io() -> ModuleType:
    # The command line hides scipy, which numba would load for nothing.
    if sys.modules.get("scipy") is None:
        sys.modules.pop("scipy", None)
    return import_module("scipy.io")
