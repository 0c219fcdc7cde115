"""Small streams for tests."""

import numpy as np

from evsr.events import EVENT_DTYPE, Events, Stream


def array_of(t, x, y, p):
    array = np.zeros(len(t), EVENT_DTYPE)
    array["t"], array["x"], array["y"], array["p"] = t, x, y, p
    return array


def random_events(count, size=(61, 37), span_us=100_000, start_us=0, seed=0):
    rng = np.random.default_rng(seed)
    t = start_us + np.sort(rng.integers(0, span_us, count))
    return array_of(t, *(rng.integers(0, limit, count) for limit in (*size, 2)))


def stream_of(array, size, chunk_size=1 << 16):
    """A stream cut exactly every `chunk_size` events, with no validation."""
    events = Events(*(array[name] for name in "txyp"))
    cuts = range(0, len(events), chunk_size)
    return Stream(*size, lambda: (events[at : at + chunk_size] for at in cuts), total=len(events))
