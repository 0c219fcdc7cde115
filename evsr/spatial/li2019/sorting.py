"""A stable sort of whole numbers."""

import numpy as np

from evsr.runtime.jit import kernel

_MOST_COUNTED = 1 << 18  # More counters would not fit in the cache.


def sort_pairs(keys: np.ndarray, values: np.ndarray, limit: int) -> tuple[np.ndarray, np.ndarray]:
    """Order int64 `keys`, which lie in `range(limit)` and are overwritten, and their `values`."""
    if limit <= min(_MOST_COUNTED, 8 * len(keys)):
        ordered = np.empty_like(values)
        _counting_sort(keys, values, np.zeros(limit + 1, np.uint32), ordered)
        return keys, ordered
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


@kernel(_nrt=False)
def _counting_sort(keys: np.ndarray, values: np.ndarray, places: np.ndarray, ordered: np.ndarray) -> None:
    for i in range(len(keys)):
        places[np.uint64(keys[i] + 1)] += 1
    place = 0
    for i in range(len(places)):
        place += places[i]
        places[i] = place
    for i in range(len(keys)):
        key = np.uint64(keys[i])
        ordered[places[key]] = values[i]
        places[key] += 1
    # Each key is marked where its run would start. A later key overwrites the mark of one that is absent.
    for i in range(len(keys)):
        keys[i] = 0
    for later in range(1, len(places)):
        if places[later - 1] == len(keys):
            break
        keys[places[later - 1]] = later
    current = 0
    for i in range(len(keys)):
        keys[i] = current = max(current, keys[i])
