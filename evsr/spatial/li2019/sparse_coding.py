"""`ssr`: eq. 2 of Li, Li and Shi (2019), after Yang et al. (2008).

Patches of 3×3 old pixels, overlapping by 1, are taken in raster order. Each gets the sparse code that best
explains its derivatives and the detail already built in its overlap. Empty patches are never visited.
"""

from typing import NamedTuple

import numpy as np

from evsr.runtime.jit import kernel
from evsr.spatial.li2019.dictionary import OVERLAP, SIDE, Dictionary
from evsr.spatial.li2019.lasso import Code, add_rows, solve_lasso
from evsr.spatial.li2019.sparse_maps import BAND_ROWS, REACH, SparseMaps, slide_band

PENALTY = 0.3
"""The weight of the L1 term, per square root of a patch's events, so that counting noise is not coded."""
_PIXELS = SIDE * SIDE
_MEMO_FLOATS = 1 << 17


class _Patch(NamedTuple):
    pixel: np.ndarray
    """Each of its nine old pixels as an index into the maps, or -1 if empty or off the sensor."""
    input: np.ndarray
    input_bits: np.ndarray
    correlation: np.ndarray
    used: np.ndarray
    used_input: np.ndarray
    """Room to list the inputs that are not 0."""


class _Memo(NamedTuple):
    """The latest input with each hash, and its detail. It changes the time taken, never the result."""

    input_bits: np.ndarray
    detail: np.ndarray


class _Workspace(NamedTuple):
    band: np.ndarray
    patch: _Patch
    code: Code
    memo: _Memo
    visits: np.ndarray
    """How many patches have added to each pixel's sums."""


def block_values(maps: SparseMaps, dictionary: Dictionary, penalty: float = PENALTY) -> np.ndarray:
    """The new pixels inside each of the maps' pixels, (pixels, scale²), up to a factor per block."""
    inputs, atoms = dictionary.projection.shape
    outputs = dictionary.detail.shape[1]
    vector = np.zeros(inputs, np.float32)
    pixel, correlation = np.zeros(_PIXELS, np.int64), np.zeros(atoms, np.float32)
    used = np.zeros(inputs, np.uint32), np.zeros(inputs)
    patch = _Patch(pixel, vector, vector.view(np.uint32), correlation, *used)
    slots = _MEMO_FLOATS // outputs
    memo = _Memo(np.zeros((slots, inputs), np.uint32), np.zeros((slots, outputs), np.float32))
    sums, visits = np.zeros((len(maps.row), outputs // _PIXELS)), np.zeros(len(maps.row), np.uint8)
    centres = maps.surroundings(SIDE // 2, SIDE - 1)
    workspace = _Workspace(maps.new_band(), patch, Code.empty(atoms), memo, visits)
    _code_patches(maps, centres, dictionary, penalty, workspace, sums)
    return sums


@kernel(_nrt=False)
def _code_patches(
    maps: SparseMaps,
    centres: SparseMaps,
    dictionary: Dictionary,
    penalty: float,
    workspace: _Workspace,
    sums: np.ndarray,
) -> None:
    band, patch, code, memo, visits = workspace
    first = last = np.int64(0)
    for centre in range(len(centres.row)):
        row = np.int64(centres.row[centre])
        if centre == 0 or row != centres.row[centre - 1]:
            first, last = slide_band(maps, band, row, first, last)
        _read_counts(maps, band, row, np.int64(centres.column[centre]), patch)
        _read_overlap(sums, visits, patch)
        slot, known = _look_up(memo, patch.input_bits)
        if not known:
            _find_detail(dictionary, penalty, patch, code, memo.detail[slot])
        _add_patch(patch, memo.detail[slot], sums, visits)


@kernel(_nrt=False, forceinline=True)
def _read_counts(maps: SparseMaps, band: np.ndarray, row: int, column: int, patch: _Patch) -> None:
    """Past the sensor's border, the border's counts are repeated."""
    top = row - row % maps.stride
    for down in range(SIDE):
        y = min(max(row + down - 1, top), top + maps.height - 1)
        for across in range(SIDE):
            x = min(max(column + across - 1, 0), maps.width - 1)
            pixel = band[y % BAND_ROWS, x + REACH]
            patch.input[down * SIDE + across] = maps.events[max(pixel, 0)] * (pixel >= 0)
            patch.pixel[down * SIDE + across] = band[
                (row + down - 1) % BAND_ROWS, column + across - 1 + REACH
            ]


@kernel(_nrt=False, forceinline=True)
def _read_overlap(sums: np.ndarray, visits: np.ndarray, patch: _Patch) -> None:
    area = sums.shape[1]
    for i in range(_PIXELS, len(patch.input)):
        patch.input[i] = 0.0
    at = _PIXELS
    for place in OVERLAP:
        pixel = patch.pixel[place]
        if pixel >= 0:
            for i in range(area):
                patch.input[at + i] = sums[pixel, i] / visits[pixel] - patch.input[place]
        at += area


@kernel(_nrt=False, forceinline=True)
def _look_up(memo: _Memo, bits: np.ndarray) -> tuple[np.int64, bool]:
    """The slot for this input, which is claimed for it, and whether it already held the answer."""
    digest = np.uint32(0)
    for i in range(len(bits)):
        digest = np.uint32(digest * 0x2545F491 + (bits[i] >> 12))
    slot = np.int64(digest * 0x9E3779B1 & 0xFFFFFFFF) * len(memo.detail) >> 32
    difference = np.uint32(0)
    for i in range(len(bits)):
        difference |= memo.input_bits[slot, i] ^ bits[i]
        memo.input_bits[slot, i] = bits[i]
    return slot, difference == 0


@kernel(_nrt=False, forceinline=True)
def _find_detail(
    dictionary: Dictionary, penalty: float, patch: _Patch, code: Code, detail: np.ndarray
) -> None:
    events = 0.0
    for i in range(_PIXELS):
        events += patch.input[i]
    for atom in range(len(patch.correlation)):
        patch.correlation[atom] = 0.0
    used = 0
    for i in range(len(patch.input)):
        patch.used[used], patch.used_input[used] = i, patch.input[i]
        used += patch.input[i] != 0
    add_rows(patch.correlation, dictionary.projection, patch.used, patch.used_input, used, 1)
    size = solve_lasso(dictionary.gram, patch.correlation, penalty * np.sqrt(events), code)
    for i in range(len(detail)):
        detail[i] = 0.0
    add_rows(detail, dictionary.detail, code.atom, code.value, size, 1)


@kernel(_nrt=False, forceinline=True)
def _add_patch(patch: _Patch, detail: np.ndarray, sums: np.ndarray, visits: np.ndarray) -> None:
    """No new pixel may hold fewer than none of its block's events, or more than all."""
    area = sums.shape[1]
    for place in range(_PIXELS):
        pixel = patch.pixel[place]
        if pixel >= 0:
            count = np.float64(patch.input[place])
            visits[pixel] += 1
            for i in range(area):
                sums[pixel, i] += min(max(0.0, count + detail[place * area + i]), count * area)
