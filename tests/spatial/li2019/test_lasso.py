import numpy as np
import pytest
from sklearn.linear_model import Lasso

from evsr.spatial.li2019.lasso import Code, solve_lasso


def solved(atoms, target, penalty):
    code = Code.empty(atoms.shape[1])
    size = solve_lasso((atoms.T @ atoms).astype("f4"), (atoms.T @ target).astype("f4"), penalty, code)
    weights = np.zeros(atoms.shape[1])
    weights[code.atom[:size]] = code.value[:size]
    return weights


def cost(atoms, target, penalty, weights):
    return ((atoms @ weights - target) ** 2).sum() / 2 + penalty * np.abs(weights).sum()


def reference(atoms, target, penalty):
    solver = Lasso(penalty / len(target), fit_intercept=False, tol=1e-10, max_iter=200_000)
    return solver.fit(atoms, target).coef_


@pytest.mark.parametrize("penalty", [0.05, 0.3, 1.5])
def test_the_code_is_the_one_that_coordinate_descent_finds(penalty):
    rng = np.random.default_rng(0)
    for _ in range(10):
        atoms, target = rng.normal(size=(20, 90)) / 20**0.5, rng.normal(size=20)
        np.testing.assert_allclose(
            solved(atoms, target, penalty), reference(atoms, target, penalty), atol=0.02
        )


def test_orthonormal_atoms_give_soft_thresholding():
    assert solved(np.eye(4), np.array([3, -2, 0.5, -1.25]), 1.0).tolist() == [2, -1, 0, -0.25]


def test_tied_repeated_and_dependent_atoms_still_reach_the_minimum():
    rng = np.random.default_rng(1)
    for _ in range(60):
        atoms, target = rng.integers(-1, 2, (4, 40)).astype(float), rng.integers(-5, 6, 4).astype(float)
        ours, best = solved(atoms, target, 0.2), reference(atoms, target, 0.2)
        assert cost(atoms, target, 0.2, ours) == pytest.approx(cost(atoms, target, 0.2, best), rel=2e-3)
