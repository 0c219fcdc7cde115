"""Pieces of a block: as many of its windows as can be filled at once without a high rate filling memory."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from evsr.events import Events
from evsr.packing import merge
from evsr.runtime.random import generator
from evsr.temporal.flow.sharpness import weighted_figures
from evsr.temporal.flow.tracking import Block
from evsr.temporal.tally import SHARPNESS_NAMES, Counts, Tally

_MOST_ADDED = 1 << 19


@dataclass(frozen=True)
class Piece:
    """Consecutive windows of a block, and the events that each should gain."""

    block: Block
    windows: range
    quotas: np.ndarray

    @property
    def span(self) -> slice:
        return slice(self.block.edges[self.windows.start], self.block.edges[self.windows.stop])

    @property
    def origin_us(self) -> int:
        """Packed events are timed from here."""
        return int(self.block.events.t[0])

    def random(self, seed: int) -> np.ndarray:
        return generator(1, seed, self.block.index, self.windows.start)


class Filled(NamedTuple):
    """A piece's output, and what it adds to the tally."""

    events: Events
    counts: Counts
    motion: list[np.ndarray]
    sharpness: np.ndarray

    def tallied(self, tally: Tally) -> Events:
        tally.add_counts(self.counts)
        tally.add_motion(self.motion)
        tally.add_sharpness(self.sharpness)
        return self.events


def pieces(block: Block, quotas: np.ndarray) -> Iterator[Piece]:
    first = held = 0
    for window, quota in enumerate(quotas.tolist()):
        if held and held + quota > _MOST_ADDED:
            yield Piece(block, range(first, window), quotas[first:window])
            first, held = window, 0
        held += quota
    yield Piece(block, range(first, len(quotas)), quotas[first:])


def filled(piece: Piece, added: np.ndarray, main: int, added_only: bool, area: int, tally: Tally) -> Filled:
    """Merge the packed events into the piece's own, and work out whatever the tally wants."""
    given = piece.block.events[piece.span]
    merged = merge(Events.empty() if added_only else given, added, piece.origin_us)
    motion = [piece.block.flows[window].rows() for window in piece.windows] if tally.on_motion else []
    sharpness = _sharpness(piece, added, area) if tally.measure else np.zeros(len(SHARPNESS_NAMES))
    return Filled(merged, Counts(len(given), main, len(added)), motion, sharpness)


def _sharpness(piece: Piece, packed: np.ndarray, area: int) -> np.ndarray:
    block, added = piece.block, merge(Events.empty(), packed, piece.origin_us)
    rng = np.random.default_rng([block.index, piece.windows.start])
    cuts = [*added.t.searchsorted([block.flows[window].start_us for window in piece.windows]), len(added)]
    total = np.zeros(len(SHARPNESS_NAMES))
    for k, (given, _, flow) in enumerate(map(block.window, piece.windows)):
        total += weighted_figures(given, added[cuts[k] : cuts[k + 1]], flow, area, rng)
    return total
