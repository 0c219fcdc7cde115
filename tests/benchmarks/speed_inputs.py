"""Benchmark inputs: one recording, tiled in time."""

import numpy as np

import evsr
from evsr.events import Events, Stream
from tests.shell import ROOT, SAMPLES

RECORDINGS = ROOT.parent / "shared" / "recordings"


def real(name):
    """A real recording where those are present, and the simulated sample otherwise."""
    return RECORDINGS / name if RECORDINGS.is_dir() else SAMPLES / "shapes.aedat"


def tiled(path, count):
    """`count` events, from time zero."""
    stream = evsr.read(path, zero_time=True)
    tile = Events.join(stream)

    def chunks():
        for number, at in enumerate(range(0, count, len(tile))):
            part = tile[: count - at]
            yield Events(part.t + number * (tile.t[-1] + 1), part.x, part.y, part.p)

    return Stream(stream.width, stream.height, chunks)


def retimed(stream, clock):
    """The same events, at the times that `clock` gives their indices and old times."""

    def chunks():
        at = 0
        for chunk in stream:
            yield Events(clock(np.arange(at, at + len(chunk)), chunk.t), chunk.x, chunk.y, chunk.p)
            at += len(chunk)

    return Stream(stream.width, stream.height, chunks)
