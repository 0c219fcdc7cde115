"""The stages of temporal up-sampling. Motion and placement run on threads; the budget runs between them."""

from collections.abc import Callable, Iterable, Iterator, MutableMapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from evsr.errors import notice
from evsr.events import Events, Stream
from evsr.models import shipped_model
from evsr.runtime.random import generator
from evsr.runtime.threads import ordered_map
from evsr.temporal import Settings
from evsr.temporal.blocks import Block, runs, track
from evsr.temporal.budget import Budget, most_added
from evsr.temporal.learned.diffusion import diffuse
from evsr.temporal.learned.forecast import forecast
from evsr.temporal.learned.network import FEATURES, HIDDEN
from evsr.temporal.packing import merge
from evsr.temporal.xiang2022 import sharpness
from evsr.temporal.xiang2022.sampling import sample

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

    def random(self, seed: int) -> np.ndarray:
        return generator(1, seed, self.block.index, self.windows.start)


def upsampled(
    stream: Stream,
    settings: Settings,
    on_motion: Callable[[np.ndarray], None] | None,
    measure: bool,
    report: MutableMapping[str, Any],
) -> Iterator[Events]:
    size = stream.width, stream.height
    place = _diffused if settings.process == "diffusion" else _sampled

    def fill(piece: _Piece) -> tuple[_Piece, Events, np.ndarray, np.ndarray | int]:
        given, origin_us = piece.block.events[piece.span], int(piece.block.events.t[0])
        added, main = place(piece, settings, size)
        merged = merge(Events.empty() if settings.added_only else given, added, origin_us)
        figures = _figures(piece, merge(Events.empty(), added, origin_us), size) if measure else 0
        return piece, merged, np.array([len(given), main, len(added)]), figures

    blocks = ordered_map(lambda run: track(*run, settings, *size), enumerate(runs(stream, settings)))
    totals, figures = np.zeros(3, np.int64), np.zeros(len(sharpness.NAMES))
    for piece, events, counts, weighted in ordered_map(fill, _pieces(blocks, Budget(settings))):
        if on_motion is not None:
            for window in piece.windows:
                on_motion(piece.block.rows[window])
        totals, figures = totals + counts, figures + weighted
        yield events
    report.update(_summary(stream.name, settings.rate, totals, figures if measure else None))


def _summary(name: str, wanted_rate: float, totals: np.ndarray, figures: np.ndarray | None) -> dict[str, Any]:
    seen, main, added = totals.tolist()
    rate = 1 + added / seen if seen else None
    summary = {"main_events": main, "noise_events": seen - main, "added_events": added, "achieved_rate": rate}
    if figures is not None and seen:
        summary.update(zip(sharpness.NAMES, (figures / seen).tolist(), strict=True))
    if rate is not None and rate < wanted_rate * (1 - _TOLERANCE):
        notice(
            f"{name}: reached rate {rate:.2f}, not {wanted_rate:g}: too few of its {seen:,} events "
            "lie on trajectories, and noise is not multiplied"
        )
    return summary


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


def _diffused(piece: _Piece, settings: Settings, size: tuple[int, int]) -> tuple[np.ndarray, int]:
    """The piece's new events, packed and in any order, and how many of its own events are main."""
    block = piece.block
    weights = shipped_model("temporal").array("weights", HIDDEN, FEATURES + 2)
    rates = forecast(block, piece.span, size, settings.main_threshold, weights)
    main = rates.main_events
    edges = np.array(block.edges[piece.windows.start : piece.windows.stop + 1])
    total = min(int(piece.quotas.sum()), most_added(main, settings.rate))
    return diffuse(rates, block.events, edges, piece.quotas, total, piece.random(settings.seed)), main


def _sampled(piece: _Piece, settings: Settings, size: tuple[int, int]) -> tuple[np.ndarray, int]:
    """The same by the paper's point processes. A window makes up for the bad luck of the one before."""
    block, random = piece.block, piece.random(settings.seed)
    out = np.empty(piece.quotas.sum(), np.int64)
    added, poisson, origin_us = 0, settings.process == "poisson", int(block.events.t[0])
    for window, limit in zip(piece.windows, np.cumsum(piece.quotas), strict=True):
        events, flow = block.events[block.edges[window] : block.edges[window + 1]], block.flows[window]
        added += sample(
            events, block.trajectories[window], flow, size, poisson, origin_us, out[added:limit], random
        )
    return out[:added], sum(block.trajectories[window].main_events for window in piece.windows)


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
