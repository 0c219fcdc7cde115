"""Checks on options that several spatial functions share."""

import os
from numbers import Integral

from evsr.choices import TRAINABLE_METHODS
from evsr.errors import DataError, UsageError
from evsr.models import Model, load_model

SCALES = range(2, 9)


def _whole_number(name: str, value: object, least: int, most: int) -> int:
    if not isinstance(value, Integral) or not least <= int(value) <= most:
        raise UsageError(f"{name} must be a whole number from {least:,} to {most:,}, not {value!r}")
    return int(value)


def checked_scale(scale: int) -> int:
    return _whole_number("scale", scale, SCALES[0], SCALES[-1])


def checked_seed(seed: int) -> int:
    return _whole_number("seed", seed, 0, (1 << 63) - 1)


def either(names: tuple[str, ...]) -> str:
    return f"{', '.join(names[:-1])} or {names[-1]}"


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
