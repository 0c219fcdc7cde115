"""Whether the pixels of two recordings correspond."""

import numpy as np

from evsr.errors import DataError, notice
from evsr.events import Stream

# Downscaling rounds the size up, so a restored recording can be this much larger than its truth.
_ROUNDING_PIXELS = 7
# From this ratio on both sides, two sensors are taken to show the scene at different scales.
_OTHER_SCALE = 1.5


def at_other_scales(truth: Stream, candidate: Stream) -> bool:
    """Whether the sizes differ too much for pixels to be matched from the top left corner."""
    ours, theirs = _sizes(candidate, truth)
    ratio = max((ours / theirs).min(), (theirs / ours).min())
    return bool(np.abs(ours - theirs).max() > _ROUNDING_PIXELS and ratio >= _OTHER_SCALE)


def _sizes(*streams: Stream) -> np.ndarray:
    return np.array([(stream.width, stream.height) for stream in streams])


def check_same_scale(truth: Stream, candidate: Stream) -> None:
    ours, theirs = _sizes(candidate, truth)
    sizes = f"{candidate.name}: is {ours[0]}x{ours[1]} but {truth.name} is {theirs[0]}x{theirs[1]}"
    if at_other_scales(truth, candidate):
        raise DataError(
            f"{sizes}, so their pixels do not correspond; downscale the larger, use dfrf, "
            "or give --sensor if a size is wrong"
        )
    if np.abs(ours - theirs).max() > _ROUNDING_PIXELS:
        notice(f"{sizes}; compared them from the top left corner")


def scaled_region(
    region: tuple[int, int, int, int], first: Stream, other: Stream
) -> tuple[int, int, int, int]:
    """The pixels of `other` that cover a region of `first`, where both sensors see the same field."""
    x, y, width, height = region
    left, right = x * other.width // first.width, -(-(x + width) * other.width // first.width)
    top, bottom = y * other.height // first.height, -(-(y + height) * other.height // first.height)
    return left, top, right - left, bottom - top
