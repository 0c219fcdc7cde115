"""The default spatial method: small networks infer where and when in each pixel the change happened."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from evsr.events import Events, Stream
from evsr.models import Model, shipped_model
from evsr.runtime.threads import ordered_map
from evsr.spatial.learned.network import SPREAD, Network, read_layers, sharing_head
from evsr.spatial.learned.tracks import Tracks
from evsr.windows import Padded, padded

_PIECE_EVENTS = 1 << 14
_PIECE_PROPOSALS = 1 << 18
_MOST_HELD = 1 << 20  # New events that wait for earlier ones.


@dataclass(frozen=True)
class _Piece:
    """One thread's job: events `first` to `last` of a block, the first of which is number `index` of all."""

    block: Padded
    tracks: Tracks
    first: int
    last: int
    index: int


def upscale(stream: Stream, scale: int, gain: float, model: Model | None, seed: int) -> Iterator[Events]:
    """Exactly `round(gain * events)` new events. Options are already checked."""
    head = SPREAD if gain > 1 else sharing_head(scale)
    network = Network(head, read_layers(model or shipped_model("learned"), head))
    return (_spread if gain > 1 else _share)(stream, network, scale, gain, seed)


def context_events(stream: Stream) -> int:
    """How many events before and after a block are seen: about one for every two pixels."""
    return min(max(stream.width * stream.height // 2, 1 << 16), 1 << 18)


def _pieces(stream: Stream, size: int) -> Iterator[tuple[_Piece, np.ndarray]]:
    """Pieces of at most `size` events, each with its own cursors."""
    margin = context_events(stream)
    index = 0
    for block in padded(stream, max(2 * margin, 1 << 18), margin):
        tracks = Tracks.of(block.events, stream.width, stream.height)
        cursors = tracks.starts.copy()
        tracks.advance(cursors, 0, block.first)
        count = block.last - block.first
        parts = -(-count // size)
        for part in range(parts):
            first, last = (block.first + count * n // parts for n in (part, part + 1))
            yield _Piece(block, tracks, first, last, index), cursors.copy()
            tracks.advance(cursors, first, last)
            index += last - first


def _quota(index: int, count: int, gain: float) -> int:
    return round((index + count) * gain) - round(index * gain)


def _spread(stream: Stream, network: Network, scale: int, gain: float, seed: int) -> Iterator[Events]:
    from evsr.spatial.learned.pacing import paced
    from evsr.spatial.learned.spreading import spread

    def work(job: tuple[_Piece, np.ndarray]) -> tuple[np.ndarray, Events]:
        piece, cursors = job
        rng = np.random.default_rng([seed, piece.index])
        outputs, tempos_us = network.predict(piece.tracks, cursors, piece.first, piece.last, rng)
        total = _quota(piece.index, len(outputs), gain)
        new = spread(piece.tracks, piece.first, outputs, tempos_us, scale, total, rng)
        return piece.block.events.t[piece.first : piece.last], new

    size = min(_PIECE_EVENTS, int(_PIECE_PROPOSALS / max(gain, scale**2)))
    lag = min(context_events(stream) // 2, int(_MOST_HELD / gain))
    return paced(ordered_map(work, _pieces(stream, size)), gain, lag)


def _share(stream: Stream, network: Network, scale: int, gain: float, seed: int) -> Iterator[Events]:
    from evsr.spatial.learned.sharing import share, thinned

    def work(job: tuple[_Piece, np.ndarray]) -> tuple[_Piece, np.ndarray]:
        piece, cursors = job
        rng = np.random.default_rng([seed, piece.index])
        return piece, network.predict(piece.tracks, cursors, piece.first, piece.last, rng)[0]

    results = ordered_map(work, _pieces(stream, _PIECE_EVENTS))
    for _, group in groupby(results, lambda result: result[0].block.index):
        (piece, *_), outputs = zip(*group, strict=True)
        placed = share(piece.tracks, piece.first, np.concatenate(outputs), scale)
        rng = np.random.default_rng([seed, piece.index, 1])
        yield thinned(placed, _quota(piece.index, len(placed), gain), rng)
