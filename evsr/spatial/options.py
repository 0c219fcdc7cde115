"""Checks on options that several spatial functions share."""

import os

from evsr.checks import either, whole_number
from evsr.choices import TRAINABLE_METHODS
from evsr.errors import DataError, UsageError
from evsr.models import Model, load_model

SCALES = range(2, 9)


def checked_scale(scale: int) -> int:
    return whole_number("scale", scale, SCALES[0], SCALES[-1])


def method_and_model(
    method: str | None, path: str | os.PathLike[str] | None, methods: tuple[str, ...], default: str
) -> tuple[str, Model | None]:
    """Choose among `methods`: the one asked for, else the model's, else the default."""
    if method is not None and method not in methods:
        raise UsageError(f"method must be {either(methods)}, not {method!r}")
    if path is None:
        return method or default, None
    if method is not None and method not in TRAINABLE_METHODS:
        raise UsageError(f"method {method} uses no model; a model fits {either(TRAINABLE_METHODS)}")
    model = load_model(path)
    if model.method not in TRAINABLE_METHODS:
        raise DataError(f"{model.name}: is a model for the unknown method {model.method!r}; upgrade evsr")
    if model.method not in methods or method not in (None, model.method):
        wanted = method or "ssr"
        raise UsageError(
            f"{model.name}: is a model for {model.method}, not {wanted}; "
            f"make one with `evsr train --method {wanted}`"
        )
    return model.method, model
