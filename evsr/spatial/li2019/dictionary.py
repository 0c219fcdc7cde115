"""The coupled dictionaries of `ssr`, prepared from a model's raw high-resolution patches.

An atom's low-resolution half is its patch summed over 3×3 blocks. Its high-resolution half is kept as detail:
each new pixel, times `scale²`, less its block's count. The counts themselves come from the input.
"""

from typing import NamedTuple

import numpy as np

from evsr.errors import DataError, UsageError
from evsr.models import Model, shipped_model

SIDE = 3
OVERLAP = (0, 1, 2, 3, 6)
"""The old pixels of a patch that earlier patches have built, in raster order: its top row and left column."""
OVERLAP_WEIGHT = 1.0
MAX_ATOMS = 1024


def _derivatives() -> np.ndarray:
    """First and second differences of a flattened patch, down and across: F in eq. 2."""
    pixels = np.eye(SIDE * SIDE).reshape(SIDE, SIDE, -1)
    first, second = np.array([-1, 0, 1]), np.array([1, -2, 1]) / 2
    return np.vstack([np.tensordot(taps, pixels, (0, axis)) for taps in (first, second) for axis in (0, 1)])


DERIVATIVES = _derivatives()


class Dictionary(NamedTuple):
    """Eq. 2 as least squares. A patch's input is its nine counts, then the detail built in its overlap."""

    projection: np.ndarray
    """(inputs, atoms): takes an input to its correlation with each atom."""
    gram: np.ndarray
    """(atoms, atoms): the atoms' correlations with each other."""
    detail: np.ndarray
    """(atoms, 9 × scale²), block by block."""
    scale: int

    @classmethod
    def of(cls, patches: np.ndarray) -> Dictionary:
        scale = patches.shape[1] // SIDE
        features, detail = split_patches(patches)
        length = np.linalg.norm(features, axis=1)
        features, detail = features / length[:, None], detail / length[:, None, None]
        weight = OVERLAP_WEIGHT / scale
        overlap = weight * detail[:, OVERLAP].reshape(len(patches), -1)
        atoms = np.hstack([features, overlap])
        # Unlike matmul, einsum gives the same bits however many threads BLAS has.
        projection = np.vstack([np.einsum("fi,af->ia", DERIVATIVES, features), weight * overlap.T])
        gram = np.einsum("af,bf->ab", atoms, atoms)
        arrays = projection, gram, detail.reshape(len(patches), -1)
        projection, gram, detail = (np.ascontiguousarray(array, np.float32) for array in arrays)
        return cls(projection, gram, detail, scale)


def split_patches(patches: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The low-resolution features, (n, 12), and the detail, (n, 9, scale²), of n patches of counts."""
    scale = patches.shape[1] // SIDE
    blocks = patches.reshape(-1, SIDE, scale, SIDE, scale).swapaxes(2, 3).astype(float)
    blocks = blocks.reshape(-1, SIDE * SIDE, scale * scale)
    counts = blocks.sum(axis=2)
    return np.einsum("fi,ai->af", DERIVATIVES, counts), blocks * scale * scale - counts[:, :, None]


def shipped_stem(scale: int) -> str:
    return f"ssr-x{scale}"


def dictionary_for(scale: int, model: Model | None) -> Dictionary:
    """From a user's model, or else the one shipped for this scale."""
    model = model or shipped_model(shipped_stem(scale))
    patches = model.array("patches", None, None, None)
    atoms, side, other_side = patches.shape
    shaped = patches.dtype.kind in "iu" and side == other_side and side % SIDE == 0 and atoms <= MAX_ATOMS
    if not shaped or not split_patches(patches)[0].any(axis=1).all():
        raise DataError(f"{model.name}: its patches do not make a dictionary; train it again")
    if side != SIDE * scale:
        raise UsageError(
            f"{model.name}: was trained for scale {side // SIDE}, not {scale}; use that scale or train again"
        )
    return Dictionary.of(patches)
