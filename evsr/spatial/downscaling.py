"""Streams for a sensor with fewer pixels."""

import math

import numpy as np

from evsr.errors import UsageError
from evsr.events import MAX_SIDE, Events, Stream
from evsr.sides.mapping import PixelMap
from evsr.spatial.options import real_scale, target_size

_MIXER = np.uint64(0x9E3779B97F4A7C15)


def downscale(stream: Stream, scale: float | None = None, *, size: tuple[int, int] | None = None) -> Stream:
    """Merge pixels, keeping every event: divide each side by `scale` (2) and round up, or fit `size`.

    An old pixel that straddles two new ones shares its events between them by area.
    """
    if size is None:
        scale = real_scale(scale, MAX_SIDE)
        scales, step = (scale, scale), {"step": "downscale", "scale": scale}
        width, height = (math.ceil(round(side / scale, 9)) for side in (stream.width, stream.height))
    else:
        width, height = target_size(scale, size)
        scales, step = (
            (stream.width / width, stream.height / height),
            {"step": "downscale", "size": [width, height]},
        )
        if width * height > stream.width * stream.height:
            raise UsageError(
                f"{stream.name}: is {stream.width}x{stream.height}, which is smaller than {width}x{height}; "
                "use upscale-spatial"
            )

    def merge(chunk: Events) -> Events:
        x = _merged(chunk.x, chunk.y, chunk.t, scales[0], width)
        return Events(chunk.t, x, _merged(chunk.y, ~chunk.x, chunk.t, scales[1], height), chunk.p)

    return stream.derive(
        lambda: stream.each(merge),
        step,
        size=(width, height),
        mapping=PixelMap.scaling(1 / scales[0], 1 / scales[1]),
    )


def _merged(column: np.ndarray, other: np.ndarray, t: np.ndarray, scale: float, side: int) -> np.ndarray:
    if scale == int(scale):
        return column // int(scale)
    # Flooring alone would give some new pixels more old ones than others, which shows as a grid. So each
    # event stands at a point in its pixel, which is a hash of the event.
    bits = (t.view(np.uint64) * _MIXER + (other.astype(np.uint32) << 16 | column)) * _MIXER
    bits = (bits ^ bits >> np.uint64(32)) * _MIXER
    return np.minimum((column + (bits >> np.uint64(40)).view(np.int64) * 2.0**-24) / scale, side - 1)
