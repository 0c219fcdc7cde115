"""The stages of temporal up-sampling. Motion and placement run on threads; the budget runs between them."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from evsr.errors import notice
from evsr.events import Events, Stream
from evsr.parallel import ordered_map
from evsr.temporal import Settings, sharpness
from evsr.temporal.blocks import Block, runs, track
from evsr.temporal.budget import Budget
from evsr.temporal.chance import generator
from evsr.temporal.packing import merge
from evsr.temporal.sampling import sample

_PIECE_ADDED = 1 << 19
_TOLERANCE = 0.05


@dataclass(frozen=True)
class _Piece:
    """Consecutive windows of a block, and the events that each should gain."""

    block: Block
    windows: range
    quotas: np.ndarray

    @property
    def span(self) -> slice:
        return slice(self.block.edges[self.windows.start], self.block.edges[self.windows.stop])


def upsampled(
    stream: Stream, settings: Settings, on_motion: Callable[[np.ndarray], None] | None, measure: bool
) -> Iterator[Events]:
    size = stream.width, stream.height

    def fill(piece: _Piece) -> tuple[_Piece, Events, int, np.ndarray]:
        given = piece.block.events[piece.span]
        origin_us = int(piece.block.events.t[0])
        added = _place(piece, settings, size, origin_us)
        merged = merge(Events.empty() if settings.added_only else given, added, origin_us)
        if not measure:
            return piece, merged, len(added), np.zeros(len(sharpness.NAMES))
        return piece, merged, len(added), _figures(piece, merge(Events.empty(), added, origin_us), size)

    blocks = ordered_map(lambda run: track(*run, settings, *size), enumerate(runs(stream, settings)))
    seen = main = added = 0
    figures = np.zeros(len(sharpness.NAMES))
    for piece, events, count, weighted in ordered_map(fill, _pieces(blocks, Budget(settings.rate))):
        if on_motion is not None:
            for window in piece.windows:
                on_motion(piece.block.rows[window])
        seen += piece.span.stop - piece.span.start
        main += int(np.count_nonzero(piece.block.main[piece.span]))
        added, figures = added + count, figures + weighted
        yield events
    rate = 1 + added / seen if seen else None
    stream.report.update(main_events=main, noise_events=seen - main, added_events=added, achieved_rate=rate)
    if measure and seen:
        stream.report.update(zip(sharpness.NAMES, (figures / seen).tolist(), strict=True))
    if rate is not None and rate < settings.rate * (1 - _TOLERANCE):
        notice(
            f"{stream.name}: reached rate {rate:.2f}, not {settings.rate:g}: too few of its {seen:,} events "
            "lie on trajectories, and noise is not multiplied"
        )


def _pieces(blocks: Iterable[Block], budget: Budget) -> Iterator[_Piece]:
    """Cut blocks between windows, so that a high rate does not fill memory."""
    for block in blocks:
        quotas = budget.grant(block)
        first = held = 0
        for window, quota in enumerate(quotas.tolist()):
            if held and held + quota > _PIECE_ADDED:
                yield _Piece(block, range(first, window), quotas[first:window])
                first, held = window, 0
            held += quota
        yield _Piece(block, range(first, len(quotas)), quotas[first:])


def _place(piece: _Piece, settings: Settings, size: tuple[int, int], origin_us: int) -> np.ndarray:
    """The piece's new events, packed, in any order."""
    block = piece.block
    random = generator(1, settings.seed, block.index, piece.windows.start)
    out = np.empty(piece.quotas.sum(), np.int64)
    added = 0
    for window, limit in zip(piece.windows, np.cumsum(piece.quotas), strict=True):
        added += sample(
            block.events[block.edges[window] : block.edges[window + 1]],
            block.trajectories[window],
            block.flows[window],
            size,
            poisson=settings.process == "poisson",
            threshold=settings.main_threshold,
            origin_us=origin_us,
            out=out[added:limit],
            random=random,
        )
    return out[:added]


def _figures(piece: _Piece, added: Events, size: tuple[int, int]) -> np.ndarray:
    """The windows' sharpness figures, each multiplied by its number of input events."""
    block = piece.block
    rng = np.random.default_rng([block.index, piece.windows.start])
    cuts = [*added.t.searchsorted([block.flows[window].start_us for window in piece.windows]), len(added)]
    total = np.zeros(len(sharpness.NAMES))
    for k, window in enumerate(piece.windows):
        given = block.events[block.edges[window] : block.edges[window + 1]]
        new = added[cuts[k] : cuts[k + 1]]
        total += len(given) * sharpness.compare(given, new, block.flows[window], size[0] * size[1], rng)
    return total
