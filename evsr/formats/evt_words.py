"""What Prophesee's encodings share: words that set a state, the high bits of time, and pixel masks."""

import numpy as np

UNKNOWN = -1
MOST_WRAPS = 1 << 20


def in_force(is_setting: np.ndarray, settings: np.ndarray, before: int, at: np.ndarray) -> np.ndarray:
    """For each position `at`, the value of the last word that set one, or `before` if none has yet."""
    ranks = is_setting.astype(np.int64)
    np.cumsum(ranks, out=ranks)
    return np.concatenate([np.array([before], settings.dtype), settings]).take(ranks.take(at))


def time_high_words(highs: np.ndarray, previous: int | None, bits: int) -> tuple[np.ndarray, np.ndarray]:
    """The time-high values to write, and the event that each goes before. `highs` has one per event.

    Readers see a wrap only in a fall from the highest value to 0, and some ignore a rise of nearly a whole
    period, so a silence stops at the middle, the end and the start of every period.
    """
    period = 1 << bits
    first = int(highs[0])
    # Rounded down, the opening word is neither too near the period's end nor the header's marker, 0x25.
    start = first & ~3 if previous is None else previous
    periods = np.arange(start >> bits, (int(highs[-1]) >> bits) + 1) << bits
    stops = (periods[:, None] + [0, period // 2, period - 1]).ravel()
    changes = highs[1:].compress(highs[1:] != highs[:-1])
    values = np.concatenate([[start, first], changes, stops[(stops > start) & (stops < highs[-1])]])
    values.sort(kind="stable")
    values = values[np.append(previous is None, values[1:] != values[:-1])]
    return values & period - 1, highs.searchsorted(values)


def spread_masks(masks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each set bit, in order: which mask it is in, and its place there."""
    bits = np.flatnonzero(np.unpackbits(masks.view(np.uint8), bitorder="little").view(bool))
    width = 8 * masks.itemsize
    return bits // width, bits.astype(np.uint16) & width - 1
