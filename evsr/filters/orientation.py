"""Flips, transposition and inverted polarity, for data sets whose conventions differ from ours."""

from evsr.errors import DataError
from evsr.events import Events, Stream
from evsr.sides.mapping import AxisMap, PixelMap


def orient(stream: Stream, *, flip_x: bool, flip_y: bool, transpose: bool, invert_polarity: bool) -> Stream:
    """Flip along the input's axes, then transpose."""
    chosen = {"flip_x": flip_x, "flip_y": flip_y, "transpose": transpose, "invert_polarity": invert_polarity}
    if not any(chosen.values()):
        return stream
    if stream.size_assumed and (flip_x or flip_y):
        raise DataError(
            f"{stream.name}: a flip needs the sensor's size, which is not stored; give --sensor WxH"
        )

    def turn(events: Events) -> Events:
        x = stream.width - 1 - events.x if flip_x else events.x
        y = stream.height - 1 - events.y if flip_y else events.y
        p = events.p ^ 1 if invert_polarity else events.p
        return Events(events.t, y, x, p) if transpose else Events(events.t, x, y, p)

    size = (stream.height, stream.width) if transpose else None
    x = AxisMap(-1, stream.width) if flip_x else AxisMap()
    y = AxisMap(-1, stream.height) if flip_y else AxisMap()
    return stream.derive(
        lambda: stream.each(turn),
        {"step": "orient", **{name: bool(on) for name, on in chosen.items()}},
        size=size,
        mapping=PixelMap(x, y, bool(transpose)),
    )
