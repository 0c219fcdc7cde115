import numpy as np
import pytest

from evsr.spatial.li2019.sorting import sort_pairs


@pytest.mark.parametrize("limit", [1, 2, 700, 20_000, 50_000, 1 << 51, (1 << 51) + 1, (1 << 63) - 1])
@pytest.mark.parametrize("count", [0, 1, 3000])
@pytest.mark.parametrize("reaches_the_limit", [False, True])
def test_pairs_come_out_as_a_stable_sort_leaves_them(count, limit, reaches_the_limit):
    keys = np.random.default_rng(0).integers(limit // 4, limit // 2 + 1, count)
    if reaches_the_limit:
        keys[1::7], keys[::7] = 0, limit - 1
    ordered, order = sort_pairs(keys.copy(), np.arange(count, dtype=np.int32), limit)
    np.testing.assert_array_equal(order, np.argsort(keys, kind="stable"))
    np.testing.assert_array_equal(ordered, np.sort(keys))
