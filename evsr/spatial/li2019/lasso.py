"""The exact minimum of ½‖Da − y‖² + penalty × ‖a‖₁, by feature-sign search (an active-set method).

It works on the Gram matrix DᵀD and the correlations Dᵀy alone, so its cost does not depend on the scale.
"""

from typing import NamedTuple

import numpy as np

from evsr.runtime.jit import kernel

MAX_ACTIVE = 64
_MAX_STEPS = 4 * MAX_ACTIVE
# Both are just above the rounding error of float32 correlations. The ridge keeps dependent atoms solvable.
_TOLERANCE = 1e-3
_RIDGE = 1e-6


class Code(NamedTuple):
    """A sparse code, in the first elements of `atom` and `value`, and the room to find it."""

    atom: np.ndarray
    value: np.ndarray
    sign: np.ndarray
    goal: np.ndarray
    factor: np.ndarray
    residual: np.ndarray
    residual_bits: np.ndarray

    @classmethod
    def empty(cls, atoms: int) -> Code:
        value, sign, goal = np.zeros((3, MAX_ACTIVE))
        factor, residual = np.zeros((MAX_ACTIVE, MAX_ACTIVE)), np.zeros(atoms, np.float32)
        return cls(
            np.zeros(MAX_ACTIVE, np.uint32), value, sign, goal, factor, residual, residual.view(np.int32)
        )


@kernel(_nrt=False, forceinline=True)
def solve_lasso(gram: np.ndarray, correlation: np.ndarray, penalty: float, code: Code) -> np.int64:
    """Fill `code` and return how many atoms it uses."""
    size = np.int64(0)
    for _ in range(_MAX_STEPS):
        worst = _most_correlated(gram, correlation, code, size)
        if abs(code.residual[worst]) <= penalty * (1 + _TOLERANCE) or size == MAX_ACTIVE:
            break
        code.atom[size], code.value[size] = worst, 0.0
        code.sign[size] = 1.0 if code.residual[worst] > 0 else -1.0
        factored, size = size, size + 1
        while factored < size:
            _solve_with_signs(gram, correlation, penalty, code, factored, size)
            factored, size = _move_to_goal(code, size)
    return size


@kernel(_nrt=False, forceinline=True)
def add_rows(
    total: np.ndarray, rows: np.ndarray, which: np.ndarray, weights: np.ndarray, count: int, sign: int
) -> None:
    """Add `sign * weights[k] * rows[which[k]]` for each k under `count`, in turn, four to a pass."""
    for k in range(0, count, 4):
        a, of_a = _term(which, weights, k, count, sign)
        b, of_b = _term(which, weights, k + 1, count, sign)
        c, of_c = _term(which, weights, k + 2, count, sign)
        d, of_d = _term(which, weights, k + 3, count, sign)
        for i in range(len(total)):
            half = total[i] + of_a * rows[a, i] + of_b * rows[b, i]
            total[i] = half + of_c * rows[c, i] + of_d * rows[d, i]


@kernel(_nrt=False, forceinline=True)
def _term(which: np.ndarray, weights: np.ndarray, k: int, count: int, sign: int) -> tuple[int, np.float32]:
    """A row and its weight. Past the last, the weight is 0."""
    at = min(k, count - 1)
    return which[at], np.float32(sign * (k < count) * weights[at])


@kernel(_nrt=False, forceinline=True)
def _most_correlated(gram: np.ndarray, correlation: np.ndarray, code: Code, size: int) -> np.int64:
    """The unused atom that correlates most with what the code leaves unexplained."""
    residual, bits = code.residual, code.residual_bits
    for i in range(len(residual)):
        residual[i] = correlation[i]
    add_rows(residual, gram, code.atom, code.value, size, -1)
    for k in range(size):
        residual[code.atom[k]] = 0.0
    # Magnitudes order as their bits do, and only integer maxima are vectorised.
    largest, found = np.int32(0), np.int32(0)
    for i in range(len(bits)):
        largest = max(largest, np.int32(bits[i] & 0x7FFFFFFF))
    for i in range(len(bits)):
        found = max(found, np.int32(i if np.int32(bits[i] & 0x7FFFFFFF) == largest else 0))
    return np.int64(found)


@kernel(_nrt=False, forceinline=True)
def _solve_with_signs(
    gram: np.ndarray, correlation: np.ndarray, penalty: float, code: Code, factored: int, size: int
) -> None:
    """Set `goal` to the minimum if no sign changed, extending a Cholesky factor with `factored` good rows.

    The factor's diagonal is stored inverted.
    """
    factor, goal = code.factor, code.goal
    for i in range(factored, size):
        for j in range(i + 1):
            rest = np.float64(gram[code.atom[i], code.atom[j]])
            for k in range(j):
                rest -= factor[i, k] * factor[j, k]
            factor[i, j] = rest * factor[j, j] if j < i else 1 / np.sqrt(max(rest, _RIDGE))
    for i in range(size):
        rest = correlation[code.atom[i]] - penalty * code.sign[i]
        for k in range(i):
            rest -= factor[i, k] * goal[k]
        goal[i] = rest * factor[i, i]
    for i in range(size - 1, -1, -1):
        rest = goal[i]
        for k in range(i + 1, size):
            rest -= factor[k, i] * goal[k]
        goal[i] = rest * factor[i, i]


@kernel(_nrt=False, forceinline=True)
def _move_to_goal(code: Code, size: int) -> tuple[int, int]:
    """Go as far as the signs hold, and drop an atom that reaches 0.

    Returns how many rows of the factor are still good, which is all only at the goal, and the new size.
    """
    step, leaving = 1.0, size
    for i in range(size):
        if code.goal[i] * code.sign[i] < 0:
            reached = code.value[i] / (code.value[i] - code.goal[i])
            if reached < step:
                step, leaving = reached, i
    for i in range(size):
        code.value[i] += step * (code.goal[i] - code.value[i])
    if leaving == size:
        return size, size
    for i in range(leaving, size - 1):
        code.atom[i], code.value[i], code.sign[i] = code.atom[i + 1], code.value[i + 1], code.sign[i + 1]
    return max(0, min(leaving, size - 2)), size - 1
