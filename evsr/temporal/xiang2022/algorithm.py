"""Algorithm 1: find each window's motion, then run a point process on each of its trajectories."""

from collections.abc import Iterator

import numpy as np

from evsr.events import Events, Stream
from evsr.runtime.threads import ordered_map
from evsr.temporal.background import supported_events
from evsr.temporal.budget import Budget
from evsr.temporal.flow.tracking import Block, tracked_blocks
from evsr.temporal.settings import Settings
from evsr.temporal.tally import Tally
from evsr.temporal.xiang2022.intensity import intensity
from evsr.temporal.xiang2022.pieces import Filled, Piece, filled, pieces
from evsr.temporal.xiang2022.sampling import sample
from evsr.temporal.xiang2022.trajectories import Trajectories, trace


def upsample(stream: Stream, settings: Settings, tally: Tally) -> Iterator[Events]:
    size, poisson = (stream.width, stream.height), settings.process == "poisson"

    def traced(block: Block) -> tuple[Block, list[Trajectories]]:
        return block, [trace(block.window(k), settings.main_threshold, size) for k in range(len(block.flows))]

    def budgeted() -> Iterator[tuple[Piece, list[Trajectories]]]:
        budget = Budget(settings.rate)
        for block, found in ordered_map(traced, tracked_blocks(stream, settings)):
            main = None if poisson else np.array([each.main_events for each in found])
            quotas = budget.grant(block, *supported_events(block.events, block.hot, *size), main)
            yield from (
                (piece, found[piece.windows.start : piece.windows.stop]) for piece in pieces(block, quotas)
            )

    def fill(piece: Piece, found: list[Trajectories]) -> Filled:
        """A window makes up for the bad luck of the one before."""
        out, random = np.empty(piece.quotas.sum(), np.int64), piece.random(settings.seed)
        added = 0
        for trajectories, limit in zip(found, np.cumsum(piece.quotas), strict=True):
            if limit > added:
                rates = intensity(trajectories, limit - added, poisson)
                added += sample(trajectories, rates, piece.origin_us, out[added:limit], random)
        main = sum(each.main_events for each in found)
        return filled(piece, out[:added], main, settings.added_only, size[0] * size[1], tally)

    return (each.tallied(tally) for each in ordered_map(lambda both: fill(*both), budgeted()))
