"""Section 2.2.1, which is stage 1, step 2: how many events each new pixel gets."""

import numpy as np

from evsr.runtime.jit import kernel
from evsr.spatial.li2019 import bicubic, sparse_coding
from evsr.spatial.li2019.parameters import MapMethod
from evsr.spatial.li2019.sparse_maps import SparseMaps


def enlarge(
    maps: SparseMaps, totals: np.ndarray, method: MapMethod, rng: np.random.Generator
) -> tuple[SparseMaps, np.ndarray]:
    """Share `totals[m]` events among the new pixels of map m, in proportion to its enlarged values.

    Returns the old pixels whose blocks got any, and the blocks as whole numbers, (pixels, scale, scale).
    Rounding block by block, and then within each, keeps every total and favours no corner of a block.
    """
    scale = method.scale
    if method.name == "bicubic":
        sums = bicubic.block_sums(maps, scale)
    else:
        sums = maps._replace(events=maps.events.copy())
    _round_shares(sums.events, sums.bounds(len(totals)), totals.astype(float), rng.random(len(totals)))
    parents = sums.occupied()
    count = len(parents.row)
    if method.name == "bicubic":
        blocks = bicubic.block_values(maps, parents, scale)
    elif method.dictionary is not None:
        blocks = sparse_coding.block_values(maps, method.dictionary)[sums.events > 0].ravel()
    else:
        blocks = np.ones(count * scale * scale)
    _round_shares(blocks, np.arange(count + 1) * scale * scale, parents.events, rng.random(count))
    return parents, blocks.reshape(count, scale, scale)


def enlarge_dense(counts: np.ndarray, method: MapMethod) -> np.ndarray:
    """`enlarge` for an array of (maps, height, width) with at least one event, at a gain of `scale²`."""
    planes, height, width = counts.shape
    scale, index = method.scale, np.flatnonzero(counts)
    maps = SparseMaps.at(index, counts.ravel()[index], width, height)
    totals = counts.sum(axis=(1, 2)) * scale * scale
    # Seeded by the maps, so that they alone decide the result, yet rounding differs from window to window.
    parents, blocks = enlarge(maps, totals, method, np.random.default_rng(index.sum()))
    plane, y = np.divmod(parents.row, parents.stride)
    enlarged = np.zeros((planes, height, scale, width, scale), np.int64)
    enlarged[plane, y, :, parents.column, :] = blocks
    return enlarged.reshape(planes, height * scale, width * scale)


@kernel
def _round_shares(values: np.ndarray, bounds: np.ndarray, totals: np.ndarray, offsets: np.ndarray) -> None:
    """Replace each group of values by whole numbers that sum to its total, by systematic sampling.

    With offsets uniform in [0, 1), each is its exact share on average, and less than 1 away from it.
    """
    for group in range(len(totals)):
        members = range(np.uint64(bounds[group]), np.uint64(bounds[group + 1]))
        whole = running = given = 0.0
        for i in members:
            whole += values[i]
        total, offset = totals[group], offsets[group]
        factor = total / whole
        for i in members:
            running += values[i]
            due = total if running == whole else min(total, np.floor(running * factor + offset))
            values[i], given = due - given, due
