import numba
import numpy as np

from evsr.runtime import simd


@numba.njit
def arithmetic(values, out):
    a, b = simd.load(values, 3), simd.load(values, 19)
    simd.store(out, 1, max(a, b) * simd.splat(2.0) - min(simd.floor(a), b) + simd.where(a, a / b, b))
    return simd.positive(a), simd.lowest_bit(0b101100)


def test_vectors_compute_what_numpy_does():
    values = np.random.default_rng(0).normal(0, 200, 35).astype(np.float32)
    a, b, out = values[3:19], values[19:], np.zeros(18, np.float32)
    bits, lowest = arithmetic(values, out)
    expected = np.maximum(a, b) * 2 - np.minimum(np.floor(a), b) + np.where(a > 0, a / b, b)
    np.testing.assert_allclose(out, [0, *expected, 0], rtol=1e-5)
    assert (bits, lowest) == (sum(1 << k for k in range(16) if a[k] > 0), 2)


@numba.njit
def windows(times, filled, copied):
    simd.fill_window(times, (1, 2, 7), 100.0, filled, 0)
    simd.copy_window(filled, 0, copied, 1)
    return simd.least_gap(filled, 0, 47)


def test_a_window_holds_its_range_of_times_in_32_bits():
    times = np.array([0, 1, -1e12, 90, 150, 160, 1e12, 147, 147])
    filled, copied = np.zeros(8, np.int32), np.zeros(9, np.int32)
    assert windows(times, filled, copied) == 3
    far = simd.FAR_PAST
    assert copied.tolist() == [0, far, far, -10, 50, 60, -2 * far, far, far]
