import numpy as np
import pytest

from evsr.spatial.li2019.sorting import sort_pairs


@pytest.mark.parametrize("limit", [1, 2, 50_000, 1 << 51, (1 << 51) + 1, (1 << 63) - 1])
@pytest.mark.parametrize("count", [0, 1, 3000])
def test_pairs_come_out_as_a_stable_sort_leaves_them(count, limit):
    keys = np.random.default_rng(0).integers(0, limit, count)
    keys[::7] = limit - 1
    ordered, order = sort_pairs(keys.copy(), np.arange(count, dtype=np.int32), limit)
    np.testing.assert_array_equal(order, np.argsort(keys, kind="stable"))
    np.testing.assert_array_equal(ordered, np.sort(keys))
