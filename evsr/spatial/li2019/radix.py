"""A stable sort of whole numbers in linear time."""

import numpy as np

from evsr.runtime.jit import kernel

_MOST_DIGIT_BITS = 11  # More buckets than this fall out of the fastest cache.


def sort_pairs(keys: np.ndarray, values: np.ndarray, limit: int) -> tuple[np.ndarray, np.ndarray]:
    """Order int64 `keys`, which lie in `range(limit)`, and their int32 `values`. Both are overwritten."""
    key_bits = max(1, (limit - 1).bit_length())
    passes = -(-key_bits // _MOST_DIGIT_BITS)
    digit_bits = -(-key_bits // passes)
    spare_keys, spare_values = np.empty_like(keys), np.empty_like(values)
    for digit in range(passes):
        buckets = np.zeros(1 << digit_bits, np.uint32)
        _sort_by_digit(keys, values, digit * digit_bits, buckets, spare_keys, spare_values)
        keys, values, spare_keys, spare_values = spare_keys, spare_values, keys, values
    return keys, values


@kernel
def _sort_by_digit(
    keys: np.ndarray,
    values: np.ndarray,
    shift: int,
    buckets: np.ndarray,
    sorted_keys: np.ndarray,
    sorted_values: np.ndarray,
) -> None:
    mask = len(buckets) - 1
    for key in keys:
        buckets[np.uint64(key >> shift & mask)] += 1
    start = 0
    for digit in range(len(buckets)):
        buckets[digit], start = start, start + buckets[digit]
    for i in range(len(keys)):
        bucket = np.uint64(keys[i] >> shift & mask)
        at = buckets[bucket]
        buckets[bucket] = at + 1
        sorted_keys[at], sorted_values[at] = keys[i], values[i]
