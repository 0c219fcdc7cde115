"""Checks on options that several spatial functions share."""

import os
from numbers import Real

import numpy as np

from evsr.checks import either, whole_number
from evsr.choices import TRAINABLE_METHODS
from evsr.errors import DataError, UsageError
from evsr.events import Stream, check_size
from evsr.models import Model, load_model

SCALES = range(2, 9)


def checked_scale(scale: int) -> int:
    return whole_number("scale", scale, SCALES[0], SCALES[-1])


def real_scale(scale: float | None, most: int) -> float:
    """2 by default. A whole one is returned as an int, which is how outputs record it."""
    if scale is None:
        return 2
    if not isinstance(scale, Real) or not 1 < float(scale) <= most:
        raise UsageError(f"scale must be above 1 and at most {most:,}, not {scale!r}")
    return int(scale) if scale == int(scale) else float(scale)


def target_size(scale: float | None, size: tuple[int, int]) -> tuple[int, int]:
    if scale is not None:
        raise UsageError("give a scale or a size, not both")
    if np.shape(size) != (2,):
        raise UsageError(f"size must be a width and a height, not {size!r}")
    width, height = (whole_number("each side of the size", side, 1) for side in size)
    check_size(width, height)
    return width, height


def whole_scale(stream: Stream, size: tuple[int, int]) -> int | None:
    """The one of `SCALES` that takes the stream to this size."""
    return next((scale for scale in SCALES if size == (stream.width * scale, stream.height * scale)), None)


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
