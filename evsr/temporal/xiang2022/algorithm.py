"""Algorithm 1: find each window's motion, then run a point process on each of its trajectories."""

from collections.abc import Iterator
from itertools import chain

import numpy as np

from evsr.events import Events, Stream
from evsr.runtime.threads import ordered_map
from evsr.temporal.flow.tracking import Block, tracked_blocks
from evsr.temporal.settings import Settings
from evsr.temporal.tally import Tally
from evsr.temporal.xiang2022.intensity import intensity, quotas
from evsr.temporal.xiang2022.pieces import Filled, Piece, filled, pieces
from evsr.temporal.xiang2022.sampling import sample
from evsr.temporal.xiang2022.scene import find_scene
from evsr.temporal.xiang2022.trajectories import Trajectories, trace


def upsample(stream: Stream, settings: Settings, tally: Tally) -> Iterator[Events]:
    size, poisson = (stream.width, stream.height), settings.process == "poisson"

    def plan(block: Block) -> list[tuple[Piece, list[Trajectories]]]:
        scene = find_scene(block, *size)
        shown = np.split(scene.shown, block.edges[1:-1])
        found = [trace(block.window(k), shown[k], settings.main_threshold, size) for k in range(len(shown))]
        cut = pieces(block, quotas(scene.counts, found, settings.rate, poisson))
        return [(piece, found[piece.windows.start : piece.windows.stop]) for piece in cut]

    def fill(piece: Piece, found: list[Trajectories]) -> Filled:
        """A window with a quota also takes on what the draws of the one before fell short by."""
        out, random = np.empty(piece.quotas.sum(), np.int64), piece.random(settings.seed)
        added = 0
        for trajectories, quota, limit in zip(found, piece.quotas, np.cumsum(piece.quotas), strict=True):
            if quota:
                rates = intensity(trajectories, limit - added, poisson)
                added += sample(trajectories, rates, piece.origin_us, out[added:limit], random)
        main = sum(each.main_events for each in found)
        return filled(piece, out[:added], main, settings.added_only, size[0] * size[1], tally)

    planned = chain.from_iterable(ordered_map(plan, tracked_blocks(stream, settings)))
    return (each.tallied(tally) for each in ordered_map(lambda both: fill(*both), planned))
