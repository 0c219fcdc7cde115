"""Prophesee's EVT 3.0: 16-bit words that set the time or the row, or name one column or a mask of several.

Both directions work on whole blocks with numpy, which costs less than loading a compiled loop would.
"""

from collections import Counter

import numpy as np

from evsr.events import Events
from evsr.formats.clock import Clock
from evsr.formats.evt_words import UNKNOWN, in_force, spread_masks, time_high_words

LOW_BITS, HIGH_BITS = 12, 12
_ROW, _EXPOSURE_ROW, _COLUMN, _BASE, _MASK_12, _MASK_8, _TIME_LOW = range(7)
_TIME_HIGH, _TRIGGER = 0x8, 0xA
_NO_ROW = 0xFFFF
_NO_BASE = 0x7FFF  # Outside every sensor.
_VECTOR_PIXELS = 32


class Decoder:
    """Decodes one pass, block by block."""

    word_bytes = 2

    def __init__(self) -> None:
        self.left_out = Counter[str]()
        self._clock = Clock(HIGH_BITS, 1 << HIGH_BITS - 1)
        self._high, self._low, self._row = UNKNOWN, 0, _NO_ROW
        self._base_x, self._base_p = _NO_BASE, 0

    def decode(self, block: bytes) -> Events:
        words = np.frombuffer(block, "<u2")
        kinds = (words >> 12).astype(np.uint8)
        self.left_out["triggers"] += int(np.count_nonzero(kinds == _TRIGGER))
        at, x, p = self._columns(words, kinds)
        untimed = self._high == UNKNOWN
        t, rows = self._times(words, kinds, at), self._rows(words, kinds, at)
        events = Events(t, x, rows & 0x7FF, p)
        if not untimed and rows.max(initial=0) < _EXPOSURE_ROW << 12:
            return events
        placed = (t >= 0) & (rows != _NO_ROW)
        kept = placed & (rows >> 12 == _ROW)
        self.left_out["events before the first timestamp or row"] += int(np.count_nonzero(~placed))
        self.left_out["exposure measurements"] += int(np.count_nonzero(placed & ~kept))
        return events[kept]

    def _rows(self, words: np.ndarray, kinds: np.ndarray, at: np.ndarray) -> np.ndarray:
        is_row = kinds <= _EXPOSURE_ROW
        rows, before = words.compress(is_row), self._row
        self._row = int(rows[-1]) if len(rows) else before
        return in_force(is_row, rows, before, at)

    def _times(self, words: np.ndarray, kinds: np.ndarray, at: np.ndarray) -> np.ndarray:
        high_at = np.flatnonzero(kinds == _TIME_HIGH)
        highs = np.append(self._high, self._clock.unwrap(words.take(high_at) & 0xFFF))
        changed = highs[1:] != highs[:-1]  # Cameras repeat the high bits; only a change clears the low ones.
        high_at, highs = high_at[changed], highs[np.append(True, changed)]
        sets_low = kinds == _TIME_LOW
        sets_low[high_at] = True
        low_at = np.flatnonzero(sets_low)
        lows = words.take(low_at) & 0xFFF
        lows[low_at.searchsorted(high_at)] = 0
        t = np.repeat(highs << LOW_BITS, np.diff(np.concatenate([[0], at.searchsorted(high_at), [len(at)]])))
        t += in_force(sets_low, lows, self._low, at)
        self._high, self._low = int(highs[-1]), int(lows[-1]) if len(lows) else self._low
        return t

    def _columns(self, words: np.ndarray, kinds: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The word, column and polarity of each event."""
        is_vector = kinds - _BASE <= _MASK_8 - _BASE
        at = np.flatnonzero((kinds == _COLUMN) | is_vector)
        picked = words.take(at)
        x, p = picked & 0x7FF, (picked >> 11).astype(np.uint8) & 1
        if not is_vector.any():
            return at, x, p
        vectors = np.flatnonzero(picked >= _BASE << 12)
        masks, x[vectors], p[vectors] = self._vectors(picked[vectors])
        counts = np.ones(len(at), np.int64)
        counts[vectors] = np.bitwise_count(masks)
        which = _repeat_indices(counts)
        x = x.take(which)
        x[picked.take(which) >= _BASE << 12] += spread_masks(masks)[1]
        return at.take(which), x, p.take(which)

    def _vectors(self, words: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The mask, first column and polarity of each base or mask word. A mask moves the base past it."""
        kinds, every = words >> 12, np.arange(len(words))
        widths = np.array([0, 12, 8]).take(kinds - _BASE)
        ends = np.cumsum(widths)
        is_base = kinds == _BASE
        bases = words.compress(is_base)
        ends += in_force(is_base, (bases & 0x7FF) - ends.compress(is_base), self._base_x, every)
        p = in_force(is_base, bases >> 11 & 1, self._base_p, every)
        self._base_x, self._base_p = min(int(ends[-1]), _NO_BASE), int(p[-1])
        masks = (words & (1 << widths) - 1).astype("<u2")
        return masks, np.minimum(ends - widths, _NO_BASE), p


def _repeat_indices(counts: np.ndarray) -> np.ndarray:
    """`np.repeat(np.arange(len(counts)), counts)`, which is slow when most counts are 1."""
    ends = np.cumsum(counts)
    return np.cumsum(np.bincount(ends)[:-1])


def encode(events: Events, previous_us: int | None, width: int) -> np.ndarray:
    """The words for `events`, which follow an event at `previous_us`."""
    t, x, y, p = events.columns
    new_time, new_row = np.append(True, t[1:] != t[:-1]), np.append(True, y[1:] != y[:-1])
    columns = np.left_shift(p, 11, dtype=np.uint16)
    columns |= x
    columns |= _COLUMN << 12
    # Each event has a slot for its time, its row and its column. Those that say nothing new are dropped.
    slots, used = np.empty((len(t), 3), "<u2"), np.ones((len(t), 3), bool)
    if width >= _VECTOR_PIXELS:
        _vectorise(columns, used[:, 2], ~(new_time | new_row)[1:], width)
    slots[:, 0], slots[:, 1], slots[:, 2] = t.astype(np.uint16) & 0xFFF | _TIME_LOW << 12, y, columns
    used[:, 0], used[:, 1] = new_time, new_row
    order = np.flatnonzero(used)
    previous = None if previous_us is None else previous_us >> LOW_BITS
    highs, before = time_high_words(t >> LOW_BITS, previous, HIGH_BITS)
    return np.insert(slots.take(order), order.searchsorted(3 * before), highs | _TIME_HIGH << 12)


def _vectorise(columns: np.ndarray, used: np.ndarray, same_line: np.ndarray, width: int) -> None:
    """Replace each rising run of four or more column words within 32 pixels by a base and three masks.

    Metavision reads masks only as 12, 12 and 8 pixels in a row, all on the sensor.
    """
    cells = columns >> 5
    follows = same_line & (cells[1:] == cells[:-1]) & (columns[1:] > columns[:-1])
    starts_four = follows[:-2] & follows[1:-1] & follows[2:]
    if not starts_four.any():
        return
    edges = np.flatnonzero(np.diff(starts_four, prepend=False, append=False))
    first, stop = edges[::2], edges[1::2] + 3
    counts = stop - first
    offsets = np.cumsum(counts) - counts
    members = np.repeat(first - offsets, counts) + np.arange(counts.sum())
    cell_x = columns[first] & 0x7E0
    base_x = np.minimum(cell_x, width - _VECTOR_PIXELS)
    masks = np.add.reduceat(1 << (columns[members] & 31).astype(np.int64), offsets) << cell_x - base_x
    bases = columns[first] & 0x800 | base_x | _BASE << 12
    columns[first] = bases
    columns[first + 1] = masks & 0xFFF | _MASK_12 << 12
    columns[first + 2] = masks >> 12 & 0xFFF | _MASK_12 << 12
    columns[first + 3] = masks >> 24 | _MASK_8 << 12
    used[members] = False
    used[first + 1] = used[first + 2] = used[first + 3] = True
    adjoins = (first[1:] == stop[:-1]) & same_line[first[1:] - 1] & (base_x[1:] > base_x[:-1])
    used[first] = np.append(True, ~adjoins | (bases[1:] - bases[:-1] != _VECTOR_PIXELS))
