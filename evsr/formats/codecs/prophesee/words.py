"""What Prophesee's encodings share: the high bits of time, and masks of pixels."""

import numpy as np

UNKNOWN = -1
MOST_WRAPS = 1 << 20


def time_high_words(highs: np.ndarray, previous: int | None, bits: int) -> tuple[np.ndarray, np.ndarray]:
    """The time-high values to write, and the event that each goes before. `highs` has one per event.

    Readers see a wrap only in a fall from the highest value to 0, and some ignore a rise of nearly a whole
    period, so a silence stops at the start, the middle and the end of every period.
    """
    period = 1 << bits
    # Rounded down, the opening word is neither too near the period's end nor the header's marker, 0x25.
    start = int(highs[0]) & ~3 if previous is None else previous
    before = np.flatnonzero(np.append(highs[0] != start, highs[1:] != highs[:-1]))
    values = highs.take(before)
    periods = np.arange(start >> bits, (int(highs[-1]) >> bits) + 1) << bits
    stops = (periods[:, None] + [0, period // 2, period - 1]).ravel()
    stops = np.append(
        [start] if previous is None else stops[:0], stops[(stops > start) & (stops < highs[-1])]
    )
    if len(stops):
        places = values.searchsorted(stops)
        values, before = inserted(values, places, stops), inserted(before, places, highs.searchsorted(stops))
    return values & period - 1, before


def inserted(words: np.ndarray, before: np.ndarray, extra: np.ndarray) -> np.ndarray:
    """`np.insert` for places that are in order, which is several times faster when there are many."""
    places = before + np.arange(len(before))
    is_old = np.ones(len(words) + len(places), bool)
    is_old[places] = False
    merged = np.empty(len(is_old), words.dtype)
    merged[places] = extra
    merged[is_old if 32 * len(places) < len(words) else np.flatnonzero(is_old)] = words
    return merged


def spread_masks(masks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each set bit, in order: which mask it is in, and its place there."""
    bits = np.flatnonzero(np.unpackbits(masks.view(np.uint8), bitorder="little").view(bool))
    width = 8 * masks.itemsize
    return bits // width, bits.astype(np.uint16) & width - 1
