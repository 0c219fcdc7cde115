"""The baseline that needs no model."""

import numpy as np

from tests.streams import stream_of


def copied(stream, scale, gain):
    """Repeat each event `gain` times; each pixel's events of one polarity visit its new pixels in turn."""
    events = stream.to_array().repeat(gain)
    tracks = (events["y"].astype(int) * stream.width + events["x"]) * 2 + events["p"]
    order = np.argsort(tracks, kind="stable")
    ranks = np.empty(len(events), int)
    ranks[order] = np.arange(len(events)) - tracks[order].searchsorted(tracks[order])
    events["x"] = events["x"] * scale + ranks % scale
    events["y"] = events["y"] * scale + ranks // scale % scale
    return stream_of(events, (stream.width * scale, stream.height * scale))
