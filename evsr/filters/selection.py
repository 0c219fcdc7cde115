"""Keep a region or a polarity."""

import numpy as np

from evsr.errors import UsageError
from evsr.events import Events, Stream
from evsr.filters.removal import filtered
from evsr.sides.mapping import AxisMap, PixelMap


def crop(stream: Stream, x: int, y: int, width: int, height: int, *, quietly: bool = False) -> Stream:
    """Keep the rectangle whose top left pixel is (`x`, `y`). It becomes the sensor, with that pixel at 0."""
    region = f"{width}x{height}+{x}+{y}"
    if not (min(x, y) >= 0 and min(width, height) >= 1 and all(n % 1 == 0 for n in (x, y, width, height))):
        raise UsageError(f"cannot crop to {region}; give whole pixels: a size from 1x1 and offsets from 0")
    x, y, width, height = int(x), int(y), int(width), int(height)
    if x + width > stream.width or y + height > stream.height:
        raise UsageError(
            f"{stream.name}: the crop {region} reaches outside the {stream.width}x{stream.height} sensor; "
            "choose a smaller one, or give --sensor if that size is wrong"
        )

    def keep(chunk: Events) -> Events:
        # Coordinates are unsigned, so those left of or above the crop wrap to beyond any sensor.
        moved = Events(chunk.t, chunk.x - np.uint16(x), chunk.y - np.uint16(y), chunk.p)
        return moved[np.flatnonzero((moved.x < width) & (moved.y < height))]

    step = {"step": "crop", "x": x, "y": y, "width": width, "height": height}
    mapping = PixelMap(AxisMap(1, -x), AxisMap(1, -y))
    if quietly:
        return stream.derive(lambda: stream.each(keep), step, size=(width, height), mapping=mapping)
    return filtered(
        stream, step, lambda: keep, lambda: f"outside the crop {region}", (width, height), mapping
    )


def keep_polarity(stream: Stream, on: bool) -> Stream:
    """Keep only ON events, or only OFF events."""
    if on not in (True, False):
        raise UsageError(f"the polarity to keep is True for ON or False for OFF, not {on!r}")

    def keep(chunk: Events) -> Events:
        return chunk[np.flatnonzero(chunk.p == int(on))]

    step = {"step": "polarity", "keep": "on" if on else "off"}
    return filtered(stream, step, lambda: keep, lambda: f"of {'OFF' if on else 'ON'} polarity")
