import numpy as np
import pytest
from sklearn.linear_model import Lasso

from evsr.models import SHIPPED_FOLDER
from evsr.spatial.li2019.dictionary import OVERLAP_WEIGHT, dictionary_for
from evsr.spatial.li2019.sparse_coding import PENALTY, block_values
from evsr.spatial.li2019.sparse_maps import SparseMaps


def derivatives(patch):
    return np.concatenate([np.r_[p[2] - p[0], (p[0] - 2 * p[1] + p[2]) / 2] for p in (patch, patch.T)])


def equation_2(counts, scale, overlap_weight):
    """Dense, patch by patch, with scikit-learn's solver: each new pixel's share of its block."""
    block = np.ones((scale, scale))
    high = np.load(SHIPPED_FOLDER / f"ssr-x{scale}.npz")["patches"].astype(float)
    low = high.reshape(-1, 3, scale, 3, scale).sum(axis=(2, 4))
    features = np.array([derivatives(patch) for patch in low])
    norm = np.linalg.norm(features, axis=1)[:, None]
    details = (high * scale**2 - np.kron(low, block)).reshape(len(high), -1) / norm
    overlap = np.kron([[1, 1, 1], [1, 0, 0], [1, 0, 0]], block).ravel() > 0
    atoms = np.hstack([features / norm, overlap_weight / scale * details[:, overlap]]).T

    repeated, real = np.pad(counts, 1, "edge"), np.kron(np.pad(counts, 1), block)
    sums, visits = np.zeros((2, *real.shape))
    for y in range(0, counts.shape[0], 2):
        for x in range(0, counts.shape[1], 2):
            patch, area = (
                repeated[y : y + 3, x : x + 3],
                np.s_[y * scale : (y + 3) * scale, x * scale : (x + 3) * scale],
            )
            if not patch.any():
                continue
            built = np.where(real[area] > 0, sums[area] / visits[area].clip(1) - real[area], 0).ravel()
            target = np.r_[derivatives(patch), overlap_weight / scale * built[overlap]]
            penalty = PENALTY * patch.sum() ** 0.5 / len(target)
            code = Lasso(penalty, fit_intercept=False, tol=1e-9, max_iter=100_000).fit(atoms, target).coef_
            sums[area] += (real[area] + (code @ details).reshape(3 * scale, -1)).clip(
                0, real[area] * scale**2
            )
            visits[area] += 1
    blocks = sums.reshape(len(repeated), scale, -1, scale).swapaxes(1, 2)[1:-1, 1:-1][counts > 0]
    return blocks.reshape(len(blocks), -1) / blocks.sum(axis=(1, 2))[:, None]


def shares(counts, scale):
    index = np.flatnonzero(counts)
    maps = SparseMaps.at(index, counts.ravel()[index], counts.shape[-1], counts.shape[-2])
    values = block_values(maps, dictionary_for(scale, None))
    return values / values.sum(axis=1, keepdims=True)


@pytest.mark.parametrize("scale", [2, 3])
def test_maps_match_equation_2_solved_by_another_solver_and_depend_on_the_overlap(scale):
    rng = np.random.default_rng(scale)
    counts = rng.poisson(12, (9, 10)) * (rng.random((9, 10)) < 0.8)
    ours = shares(counts, scale)
    assert np.abs(ours - equation_2(counts, scale, OVERLAP_WEIGHT)).max() < 0.003
    assert np.abs(ours - equation_2(counts, scale, 0)).max() > 0.03


def test_remembered_patches_give_what_solving_them_again_gives():
    rng = np.random.default_rng(0)
    maps = rng.poisson(0.4, (40, 21, 30))
    together = shares(maps, 8)  # Many patches repeat, and far more differ than are remembered.
    np.testing.assert_array_equal(together, np.vstack([shares(each, 8) for each in maps]))
