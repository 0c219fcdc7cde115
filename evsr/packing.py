"""Added events travel as one int64 each, so that one fast sort puts them in time order."""

import numpy as np

from evsr.events import Events
from evsr.runtime.jit import kernel

_PIXEL_BITS = 31
MAX_SPAN_US = 1 << (63 - _PIXEL_BITS)


@kernel
def pack(offset_us: int, x: int, y: int, p: int) -> np.int64:
    return np.int64(offset_us) << _PIXEL_BITS | np.int64(y) << 16 | np.int64(x) << 1 | np.int64(p)


def merge(events: Events, added: np.ndarray, origin_us: int) -> Events:
    """Sort the packed events, whose times count from `origin_us`, in among the others. Ties go after."""
    added.sort()
    merged = Events.empty(len(events) + len(added))
    _merge(events.columns, added, origin_us, merged.columns)
    return merged


@kernel
def _merge(
    given: tuple[np.ndarray, ...], added: np.ndarray, origin_us: int, merged: tuple[np.ndarray, ...]
) -> None:
    given_t, given_x, given_y, given_p = given
    t, x, y, p = merged
    taken = 0
    for i in range(len(added) + 1):
        now = origin_us + (added[i] >> _PIXEL_BITS) if i < len(added) else np.iinfo(np.int64).max
        while taken < len(given_t) and given_t[taken] <= now:
            at = i + taken
            t[at], x[at], y[at], p[at] = given_t[taken], given_x[taken], given_y[taken], given_p[taken]
            taken += 1
        if i < len(added):
            at, bits = i + taken, added[i]
            t[at], x[at], y[at], p[at] = now, bits >> 1 & 0x7FFF, bits >> 16 & 0x7FFF, bits & 1
