import numba
import numpy as np

from evsr.temporal.learned import lanes


@numba.njit
def exercise(values, octets, out):
    a, b = lanes.load(values, 3), lanes.load(octets, 1)
    lanes.store(out, 0, max(a, b) * lanes.spread(2) - min(lanes.floor(a), lanes.sqrt(b)) + lanes.above(a, b))
    lanes.store(octets, 17, b * lanes.spread(0.5))
    return lanes.positive(a), lanes.lowest_lane(0b101100)


def test_lanes_compute_what_numpy_does():
    rng = np.random.default_rng(0)
    values, octets = rng.normal(0, 200, 20).astype(np.float32), rng.integers(0, 256, 34, np.uint8)
    a, b, out, last = values[3:19], octets[1:17].astype(np.float32), np.empty(16, np.float32), octets[33]
    bits, lowest = exercise(values, octets, out)
    assert np.allclose(out, np.maximum(a, b) * 2 - np.minimum(np.floor(a), np.sqrt(b)) + (a > b))
    assert octets[17:].tolist() == [*(b // 2), last]
    assert bits == sum(1 << k for k in range(16) if a[k] > 0)
    assert lowest == (2, 0b101000)
