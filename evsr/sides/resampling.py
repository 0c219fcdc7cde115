"""Moving a frame's pixels as the events' were moved.

Crops and flips copy values. Shrinking takes the mean over each new pixel's area, which is where its events
come from. Enlarging is bicubic (Keys 1981, a = -1/2).
"""

from dataclasses import replace
from functools import lru_cache
from math import ceil, floor
from typing import NamedTuple

import numpy as np

from evsr.sides.items import Frame
from evsr.sides.mapping import AxisMap, PixelMap

_ROUNDING = 1e-9  # 3 × (1/3) must not begin another pixel.


class _Taps(NamedTuple):
    """New pixel `first + i` is the sum over k of `weights[k, i]` times old pixel `indices[k, i]`."""

    first: int
    indices: np.ndarray
    weights: np.ndarray


def resampled(frame: Frame, mapping: PixelMap, size: tuple[int, int]) -> Frame | None:
    """The frame on the new sensor of `size`, or None if none of it lies there."""
    width, height = size[::-1] if mapping.swap else size
    across = _taps(mapping.x, frame.x, frame.pixels.shape[1], width)
    down = _taps(mapping.y, frame.y, frame.pixels.shape[0], height)
    if across is None or down is None:
        return None
    # Whole rows are gathered faster than columns, so rows are done while the picture is larger.
    passes = [(across, 1), (down, 0)] if abs(mapping.y.scale) > 1 else [(down, 0), (across, 1)]
    pixels, dtype = frame.pixels, frame.pixels.dtype
    for taps, axis in passes:
        pixels = _filtered(pixels, taps, axis)
    if pixels.dtype != dtype and dtype.kind in "iu":
        np.clip(np.rint(pixels, out=pixels), np.iinfo(dtype).min, np.iinfo(dtype).max, out=pixels)
    x, y = (down.first, across.first) if mapping.swap else (across.first, down.first)
    pixels = pixels.swapaxes(0, 1) if mapping.swap else pixels
    return replace(frame, pixels=np.ascontiguousarray(pixels, dtype), x=x, y=y)


def _filtered(pixels: np.ndarray, taps: _Taps, axis: int) -> np.ndarray:
    if len(taps.indices) == 1:
        return pixels.take(taps.indices[0], axis)
    values = pixels.astype(np.promote_types(pixels.dtype, np.float32), copy=False)
    weights = taps.weights.astype(values.dtype).reshape(*taps.weights.shape, *[1] * (pixels.ndim - 1 - axis))
    total = values.take(taps.indices[0], axis) * weights[0]
    for indices, weight in zip(taps.indices[1:], weights[1:], strict=True):
        part = values.take(indices, axis)
        total += np.multiply(part, weight, out=part)
    return total


@lru_cache(16)
def _taps(axis: AxisMap, offset: int, length: int, side: int) -> _Taps | None:
    """For `length` old pixels from `offset` on, and a new sensor of `side` pixels."""
    scale, shift = AxisMap(1, offset).then(axis)
    low, high = sorted((shift, shift + scale * length))
    first, stop = max(0, floor(low + _ROUNDING)), min(side, ceil(high - _ROUNDING))
    if first >= stop or not length:
        return None
    centres = (np.arange(first, stop) + 0.5 - shift) / scale
    if abs(scale) > 1:
        indices = np.floor(centres - 0.5) + np.arange(-1, 3)[:, None]
        d = np.abs(indices + 0.5 - centres)
        weights = np.where(d < 1, (1.5 * d - 2.5) * d * d + 1, ((2.5 - 0.5 * d) * d - 4) * d + 2)
    else:
        reach = 0.5 / abs(scale)
        starts, stops = np.maximum(centres - reach, 0), np.minimum(centres + reach, length)
        lowest = np.floor(starts + _ROUNDING)
        indices = lowest + np.arange(max(1, ceil((stops - lowest).max() - _ROUNDING)))[:, None]
        weights = np.maximum(np.minimum(indices + 1, stops) - np.maximum(indices, starts), 0)
    return _Taps(first, np.clip(indices, 0, length - 1).astype(np.intp), weights / weights.sum(axis=0))
