"""Dictionaries for `ssr`: raw patches, sampled from the count maps of recordings.

A patch drawn at random brings its counting noise into every map it helps to build. So many are drawn and
grouped by how they look at low resolution, and each group gives its most typical member.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from evsr.errors import DataError
from evsr.events import Events, Stream
from evsr.models import save_model
from evsr.spatial.li2019.dictionary import SIDE, shipped_stem, split_patches
from evsr.spatial.options import SCALES
from evsr.windows import batches

GROUPS = 16
"""Each gives a patch in its eight orientations, so that no direction is favoured."""
_POOL = 4096
_MAP_EVENTS_PER_PIXEL = 1.0
_MAX_MAP_EVENTS = 1 << 18
_GROUPING_ROUNDS = 20


def fit(streams: Iterable[Stream], scale: int, seed: int) -> dict[str, np.ndarray]:
    """The arrays of a model. Memory does not depend on the recordings' length."""
    rng = np.random.default_rng(seed)
    pool = _sample_patches(streams, scale, rng)
    pool = pool[split_patches(pool)[0].any(axis=1)]
    if len(pool) < GROUPS:
        side = SIDE * scale
        raise DataError(
            f"too few {side}x{side} patches with events to train on; give longer or larger recordings"
        )
    patches = np.concatenate(_orientations(_most_typical(_upright(pool), rng)))
    return {"patches": np.unique(patches, axis=0).astype(np.int32)}


def build_shipped(folder: Path) -> None:
    for scale in SCALES:
        save_model(folder / f"{shipped_stem(scale)}.npz", "ssr", fit(_simulated(scale), scale, seed=0))


def _simulated(scale: int) -> Iterator[Stream]:
    """Textures that slide in all directions, with as much detail per old pixel at every scale."""
    from evsr.training.scenes import moving_texture
    from evsr.training.simulator import TYPICAL, record

    for seed in range(16):
        velocity = 40 * np.exp(1j * seed)
        scene = moving_texture((96, 96), (velocity.real, velocity.imag), seed=seed, grain=3 + seed % 4)
        yield record(scene, 25_000 * (1 + seed // 4), TYPICAL, (48 * scale, 48 * scale), seed)


def _sample_patches(streams: Iterable[Stream], scale: int, rng: np.random.Generator) -> np.ndarray:
    """Patches around pixels drawn evenly from all maps' occupied ones, so that a hot pixel counts once."""
    side = SIDE * scale
    pool, ranks = np.zeros((0, side, side), np.int32), np.zeros(0)
    for stream in streams:
        map_events = min(_MAX_MAP_EVENTS, int(_MAP_EVENTS_PER_PIXEL * stream.width * stream.height))
        for events in batches(stream, map_events):
            keys, counts = _count(events, stream)
            y, x = keys // stream.width % stream.height, keys % stream.width
            up, left = rng.integers(scale, 2 * scale, (2, len(keys)))
            inside = (
                (up <= y) & (y - up + side <= stream.height) & (left <= x) & (x - left + side <= stream.width)
            )
            ranks = np.r_[ranks, rng.random(inside.sum())]
            kept = np.sort(np.argsort(ranks, kind="stable")[:_POOL])
            old, new = kept[kept < len(pool)], kept[kept >= len(pool)] - len(pool)
            corners = (keys - up * stream.width - left)[inside][new]
            wanted = corners[:, None, None] + np.add.outer(np.arange(side) * stream.width, np.arange(side))
            found = keys.searchsorted(wanted).clip(max=len(keys) - 1)
            pool, ranks = np.concatenate([pool[old], counts[found] * (keys[found] == wanted)]), ranks[kept]
    return pool


def _count(events: Events, stream: Stream) -> tuple[np.ndarray, np.ndarray]:
    keys = (events.p.astype(np.int64) * stream.height + events.y) * stream.width + events.x
    return np.unique(keys, return_counts=True)


def _orientations(patches: np.ndarray) -> list[np.ndarray]:
    return [np.rot90(face, turns, (1, 2)) for face in (patches, patches.swapaxes(1, 2)) for turns in range(4)]


def _upright(patches: np.ndarray) -> np.ndarray:
    """Turn and mirror each patch until its weight lies towards the same eighth of the compass."""
    blocks = np.arange(patches.shape[1]) // (patches.shape[1] // SIDE)
    views = np.array(_orientations(patches))
    lean = np.einsum("vayx,yx->va", views, np.add.outer(5 * blocks, 2 * blocks))
    return views[lean.argmax(axis=0), np.arange(len(patches))]


def _most_typical(patches: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Group by spherical k-means on the features, and take the patch nearest to each group's mean."""
    features, detail = split_patches(patches)
    length = np.linalg.norm(features, axis=1, keepdims=True)
    scale = patches.shape[1] // SIDE
    whole = np.hstack([features, detail.reshape(len(patches), -1) / scale]) / length
    centres = features[rng.choice(len(features), GROUPS, replace=False)]
    for _ in range(_GROUPING_ROUNDS):
        directions = centres / np.linalg.norm(centres, axis=1, keepdims=True)
        group = np.einsum("af,gf->ag", features, directions).argmax(axis=1)
        members = [np.flatnonzero(group == each) for each in np.unique(group)]
        centres = np.array([features[each].sum(axis=0) for each in members])
    means = (np.average(whole[each], 0, length[each, 0] ** 2) for each in members)
    return patches[[np.linalg.norm(whole - mean, axis=1).argmin() for mean in means]]
