"""Local motion: each square region of the picture slides and turns as a rigid piece.

A rigid motion cannot shrink the picture, so events cannot collapse onto a point to raise the contrast.
Points and motions are as in `contrast`; a turn is in radians per window.
"""

from typing import NamedTuple

import numpy as np

from evsr.runtime.jit import kernel
from evsr.temporal.flow.contrast import CELL_PX, SMALL_PX, contrast, nelder_mead, to_beat

_LEAST_EVENTS = 24
_LEAST_TURN = 0.02  # A third of a pixel at a region's rim.


class Regions(NamedTuple):
    """In row order. Region `k` has the points `points[edges[k]:edges[k + 1]]`."""

    edges: np.ndarray
    points: np.ndarray
    centroids: np.ndarray
    centres: np.ndarray
    columns: int


def group_by_region(points: np.ndarray, region: np.ndarray, centres: np.ndarray, columns: int) -> Regions:
    edges, grouped, centroids = _group(points, region, len(centres))
    return Regions(edges, grouped, centroids, centres, columns)


def fit_regions(
    regions: Regions, whole: complex, earlier: np.ndarray, canvas: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The motion at each region's centre, and its turn.

    A region follows the `whole` picture, and then its neighbours, unless its own events gain more contrast
    than counting noise could give. That settles plain edges, which fit any motion along themselves.
    """
    motions, turns = np.full(len(earlier), whole), np.zeros(len(earlier))
    _slide(regions, whole, earlier, canvas, motions)
    _turn(regions, canvas, motions, turns)
    return motions + 1j * turns * (regions.centres - regions.centroids), turns


@kernel
def _group(points: np.ndarray, region: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Sort points by region; also give the regions' edges among them, and their centroids."""
    edges, centroids = np.zeros(count + 2, np.int64), np.zeros(count, np.complex128)
    for i, at in enumerate(region):
        edges[at + 2] += 1
        centroids[at] += complex(points[i, 0], points[i, 1])
    for at in range(count):
        centroids[at] *= 1 / max(edges[at + 2], 1)
        edges[at + 2] += edges[at + 1]
    grouped = np.empty(points.shape, np.float32)
    for i, at in enumerate(region):
        for field in range(4):
            grouped[edges[at + 1], field] = points[i, field]
        edges[at + 1] += 1
    return edges, grouped, centroids


@kernel
def _slide(
    regions: Regions, whole: complex, earlier: np.ndarray, canvas: np.ndarray, motions: np.ndarray
) -> None:
    edges, points, _, _, columns = regions
    for at in range(len(motions)):
        own = points[edges[at] : edges[at + 1]]
        if len(own) < _LEAST_EVENTS:
            continue
        base = contrast(own, whole, CELL_PX, canvas)
        start, best = whole, base
        for guess in (earlier[at], motions[max(at - columns, 0)], motions[max(at - 1, 0)], 0j):
            score = base if guess == whole else contrast(own, guess, CELL_PX, canvas)
            if score > best:
                start, best = guess, score
        found, best = nelder_mead(own, start, 2.0, 0.5, CELL_PX, canvas)
        if best - base > np.sqrt(abs(best)) and (
            abs(found - whole) < SMALL_PX
            or contrast(own, 2 * whole - found, CELL_PX, canvas) < to_beat(best, len(own))
        ):
            motions[at] = found


@kernel
def _turn(regions: Regions, canvas: np.ndarray, motions: np.ndarray, turns: np.ndarray) -> None:
    """Try the turn that the neighbours' motions imply, and search again with that turn undone."""
    edges, points, centroids, _, columns = regions
    for at in range(len(motions)):
        own = points[edges[at] : edges[at + 1]]
        if len(own) == 0:
            continue
        found = motions[at]
        agreed, turn = _consensus(at, edges, centroids, columns, motions)
        if len(own) < _LEAST_EVENTS:
            motions[at], turns[at] = agreed, turn
        elif abs(turn) > _LEAST_TURN or abs(found - agreed) > 0.3:
            plain = contrast(own, found, CELL_PX, canvas)
            for i in range(len(own)):
                x, y = own[i, 0] - centroids[at].real, own[i, 1] - centroids[at].imag
                own[i, 0] += turn * own[i, 2] * y
                own[i, 1] -= turn * own[i, 2] * x
            best, base = contrast(own, found, CELL_PX, canvas), contrast(own, agreed, CELL_PX, canvas)
            if abs(turn) > _LEAST_TURN:
                found, best = nelder_mead(own, found if best > base else agreed, 0.8, 0.25, CELL_PX, canvas)
            if max(best, plain) - base < 0.5 * np.sqrt(abs(base)):
                motions[at], turns[at] = agreed, turn
            elif best > plain:
                motions[at], turns[at] = found, turn


@kernel(no_cpython_wrapper=True)
def _consensus(
    at: int, edges: np.ndarray, centroids: np.ndarray, columns: int, motions: np.ndarray
) -> tuple[complex, float]:
    """The rigid motion that best fits a region and its neighbours: at the region's centroid, and its turn."""
    weight = spread = twist = 0.0
    place = motion = 0j
    for row in range(max(at // columns - 1, 0), min(at // columns + 2, len(motions) // columns)):
        for other in range(
            row * columns + max(at % columns - 1, 0), row * columns + min(at % columns + 2, columns)
        ):
            count, offset = edges[other + 1] - edges[other], centroids[other] - centroids[at]
            weight, place, motion = weight + count, place + count * offset, motion + count * motions[other]
            spread += count * abs(offset) ** 2
            twist += count * (offset.conjugate() * motions[other]).imag
    place, motion = place * (1 / weight), motion * (1 / weight)
    # The 4 px² keep a region without neighbours from turning.
    turn = (twist / weight - (place.conjugate() * motion).imag) / (spread / weight - abs(place) ** 2 + 4)
    return motion - 1j * turn * place, turn
