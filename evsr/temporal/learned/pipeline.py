"""The stages of the default method. Motion and placement run on threads; the budget runs between them."""

from collections.abc import Iterator

import numpy as np

from evsr.events import Events, Stream
from evsr.models import shipped_model
from evsr.runtime.threads import ordered_map
from evsr.temporal.flow.tracking import tracked_blocks
from evsr.temporal.learned.budget import Budget, most_added
from evsr.temporal.learned.diffusion import diffuse
from evsr.temporal.learned.forecast import forecast
from evsr.temporal.learned.network import FEATURES, HIDDEN
from evsr.temporal.settings import Settings
from evsr.temporal.tally import Tally
from evsr.temporal.xiang2022.pieces import Filled, Piece, filled, pieces
from evsr.temporal.xiang2022.scene import support


def upsample(stream: Stream, settings: Settings, tally: Tally) -> Iterator[Events]:
    size = stream.width, stream.height
    weights = shipped_model("temporal").array("weights", HIDDEN, FEATURES + 2)

    def budgeted() -> Iterator[Piece]:
        budget = Budget(settings.rate)
        for block in tracked_blocks(stream, settings):
            supported, _, in_noise = support(block.events, block.hot, *size)
            yield from pieces(block, budget.grant(block, supported, in_noise))

    def fill(piece: Piece) -> Filled:
        block = piece.block
        rates = forecast(block, piece.span, size, settings.main_threshold, weights)
        edges = np.array(block.edges[piece.windows.start : piece.windows.stop + 1])
        total = min(int(piece.quotas.sum()), most_added(rates.main_events, settings.rate))
        added = diffuse(rates, block.events, edges, piece.quotas, total, piece.random(settings.seed))
        return filled(piece, added, rates.main_events, settings.added_only, size[0] * size[1], tally)

    return (each.tallied(tally) for each in ordered_map(fill, budgeted()))
