"""A stable sort of whole numbers."""

import numpy as np


def sort_pairs(keys: np.ndarray, values: np.ndarray, limit: int) -> tuple[np.ndarray, np.ndarray]:
    """Order int64 `keys`, which lie in `range(limit)` and are overwritten, and their `values`."""
    index_bits = len(keys).bit_length()
    if limit << index_bits > 1 << 63:
        order = np.argsort(keys, kind="stable")
        return keys[order], values[order]
    # numpy's plain sort is vectorised, and several times as fast. Each key's index makes it stable.
    keys <<= index_bits
    keys |= np.arange(len(keys))
    keys.sort()
    values = values.take(keys & (1 << index_bits) - 1)
    keys >>= index_bits
    return keys, values
