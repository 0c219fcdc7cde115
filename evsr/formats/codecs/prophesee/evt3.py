"""Prophesee's EVT 3.0: 16-bit words that set the time or the row, or name one column or a mask of several.

Both directions work on whole blocks with numpy, which costs less than loading a compiled loop would.
"""

from collections import Counter

import numpy as np

from evsr.events import Events
from evsr.formats.codecs.prophesee.words import UNKNOWN, inserted, spread_masks, time_high_words
from evsr.formats.shared.binary.clock import Clock

LOW_BITS, HIGH_BITS = 12, 12
ROW, _EXPOSURE_ROW, COLUMN, BASE, _MASK_12, MASK_8, TIME_LOW = range(7)
TIME_HIGH, _TRIGGER = 0x8, 0xA
_NO_ROW = 0xFFFF
_NO_BASE = 2 * 0x800  # The first column that no word can name.
_UNPLACED = "events with no time, row or column"
_VECTOR_PIXELS = 32
_WIDEST_STEP = 16
_USUAL_STEP = 64  # A quarter of a second. Cameras send every tick, even in silence.


class Decoder:
    """Decodes one pass, block by block."""

    word_bytes = 2

    def __init__(self) -> None:
        self.left_out = Counter[str]()
        self._clock = Clock(HIGH_BITS, 1 << HIGH_BITS - 1, _USUAL_STEP)
        self._high, self._low, self._row = UNKNOWN, 0, _NO_ROW
        self._base = _NO_BASE

    def decode(self, block: bytes) -> Events:
        words, kinds = self.without_masks(np.frombuffer(block, "<u2"))
        self.left_out["triggers"] += int(np.count_nonzero(kinds == _TRIGGER))
        at = np.flatnonzero(kinds == COLUMN)
        untimed = self._high == UNKNOWN
        t, rows, columns = self._times(words, kinds, at), self._rows(words, kinds, at), words.take(at)
        events = Events(t, columns & 0x7FF, rows & 0x7FF, (columns >= COLUMN << 12 | 0x800).view(np.uint8))
        if not untimed and rows.max(initial=0) < _EXPOSURE_ROW << 12:
            return events
        placed = (t >= 0) & (rows != _NO_ROW)
        kept = placed & (rows >> 12 == ROW)
        self.left_out[_UNPLACED] += int(np.count_nonzero(~placed))
        self.left_out["exposure measurements"] += int(np.count_nonzero(placed & ~kept))
        return events if kept.all() else events[kept]

    def without_masks(self, words: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The words with one more for each pixel of a mask, and their kinds."""
        kinds = _kinds(words)
        if (is_vector := kinds - BASE <= MASK_8 - BASE).any():
            words = self._spell_out(words, np.flatnonzero(is_vector))
            kinds = _kinds(words)
        return words, kinds

    def _rows(self, words: np.ndarray, kinds: np.ndarray, at: np.ndarray) -> np.ndarray:
        is_row = kinds <= _EXPOSURE_ROW
        rows, before = words.compress(is_row), self._row
        self._row = int(rows[-1]) if len(rows) else before
        return in_force(is_row, rows, before, at)

    def _times(self, words: np.ndarray, kinds: np.ndarray, at: np.ndarray) -> np.ndarray:
        high_at = np.flatnonzero(kinds == TIME_HIGH)
        ticks = words.take(high_at) & 0xFFF
        # Cameras repeat the high bits; only a change clears the low ones.
        changed = ticks != np.append(np.uint16(self._high & 0xFFF if self._high >= 0 else 0xFFFF), ticks[:-1])
        high_at, highs = high_at[changed], np.append(self._high, self._clock.unwrap(ticks[changed]))
        sets_low = kinds == TIME_LOW
        sets_low[high_at] = True
        low_at = np.flatnonzero(sets_low)
        lows = words.take(low_at) & 0xFFF
        lows[low_at.searchsorted(high_at)] = 0
        t = np.repeat(highs << LOW_BITS, np.diff(np.concatenate([[0], at.searchsorted(high_at), [len(at)]])))
        t += in_force(sets_low, lows, self._low, at)
        self._high, self._low = int(highs[-1]), int(lows[-1]) if len(lows) else self._low
        return t

    def _spell_out(self, words: np.ndarray, at: np.ndarray) -> np.ndarray:
        """Add a column word for each pixel of the masks. A mask starts at the base and moves it on."""
        vectors = words.take(at).astype(np.int64)
        widths = np.array([0, 12, 8]).take((vectors >> 12) - BASE)
        ends = np.cumsum(widths)
        is_base = widths == 0
        bases = vectors.compress(is_base)
        # With the polarity in bit 0 and x above it, one look-up follows both.
        origins = ((bases & 0x7FF) - ends.compress(is_base)) * 2 + (bases >> 11 & 1)
        after = in_force(is_base, origins, self._base, np.arange(len(at))) + 2 * ends
        self._base = int(after[-1])
        which, places = spread_masks((vectors & (1 << widths) - 1).astype("<u2"))
        pixels = (after - 2 * widths).take(which) + 2 * places
        if not (addressable := pixels < _NO_BASE).all():
            self.left_out[_UNPLACED] += int(np.count_nonzero(~addressable))
            which, pixels = which[addressable], pixels[addressable]
        columns = pixels.astype(np.uint16)
        return inserted(words, at.take(which), columns >> 1 | (columns & 1) << 11 | COLUMN << 12)


def _kinds(words: np.ndarray) -> np.ndarray:
    return (words >> 12).astype(np.uint8)


def in_force(is_setting: np.ndarray, settings: np.ndarray, before: int, at: np.ndarray) -> np.ndarray:
    """For each position `at`, the value of the last word that set one, or `before` if none has yet."""
    ranks = is_setting.astype(np.int32)
    np.cumsum(ranks, dtype=np.int32, out=ranks)
    return np.concatenate([np.array([before], settings.dtype), settings]).take(ranks.take(at))


def encode(events: Events, previous_us: int | None, width: int) -> np.ndarray:
    """The words for `events`, which follow an event at `previous_us`."""
    t, x, y, p = events.columns
    new_time, new_row = np.append(True, t[1:] != t[:-1]), np.append(True, y[1:] != y[:-1])
    columns = np.left_shift(p, 11, dtype=np.uint16)
    columns |= x
    columns |= COLUMN << 12
    # Each event has a slot for its time, its row and its column. Those that say nothing new are dropped.
    slots, used = np.empty((len(t), 3), "<u2"), np.ones((len(t), 3), bool)
    if width >= _VECTOR_PIXELS:
        _vectorise(columns, used[:, 2], ~(new_time | new_row)[1:], width)
    slots[:, 0], slots[:, 1], slots[:, 2] = t.astype(np.uint16) & 0xFFF | TIME_LOW << 12, y, columns
    used[:, 0], used[:, 1] = new_time, new_row
    order = np.flatnonzero(used)
    previous = None if previous_us is None else previous_us >> LOW_BITS
    highs, before = time_high_words(t >> LOW_BITS, previous, HIGH_BITS)
    return inserted(slots.take(order), order.searchsorted(3 * before), highs | TIME_HIGH << 12)


def _vectorise(columns: np.ndarray, used: np.ndarray, same_line: np.ndarray, width: int) -> None:
    """Replace four or more rising column words within 32 pixels by a base and three masks.

    Metavision reads masks only as 12, 12 and 8 pixels in a row, all on the sensor.
    """
    close = same_line & (columns[1:] - columns[:-1] - 1 < _WIDEST_STEP)
    close &= columns[1:] ^ columns[:-1] < 0x800
    first, counts, members = _runs_of_four(close)
    if not len(first):
        return
    # Cut each run into vectors, every 32 pixels from its start.
    cells = (columns[members] - np.repeat(columns[first], counts)) // _VECTOR_PIXELS
    close[members[:-1]] &= cells[1:] == cells[:-1]
    first, counts, members = _runs_of_four(close)
    if not len(first):
        return
    bases = np.minimum(columns[first], columns[first] & 0xF800 | width - _VECTOR_PIXELS)
    places = columns[members] - np.repeat(bases, counts)
    masks = np.add.reduceat(np.left_shift(1, places, dtype=np.int64), np.cumsum(counts) - counts)
    columns[first] = bases & 0xFFF | BASE << 12
    columns[first + 1] = masks & 0xFFF | _MASK_12 << 12
    columns[first + 2] = masks >> 12 & 0xFFF | _MASK_12 << 12
    columns[first + 3] = masks >> 24 | MASK_8 << 12
    used[members] = False
    used[first + 1] = used[first + 2] = used[first + 3] = True
    # A vector that starts where the one just before it ended needs no base.
    adjoins = (first[1:] == (first + counts)[:-1]) & same_line[first[1:] - 1]
    goes_on = (bases[1:] - bases[:-1] == _VECTOR_PIXELS) & (bases[1:] & 0x7FF > 0)
    used[first] = np.append(True, ~(adjoins & goes_on))


def _runs_of_four(follows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The first index and length of each run of four or more, and all their indices."""
    starts_four = follows[:-2] & follows[1:-1] & follows[2:]
    edges = np.flatnonzero(np.diff(starts_four, prepend=False, append=False))
    first, counts = edges[::2], edges[1::2] + 3 - edges[::2]
    return first, counts, np.repeat(first + counts - np.cumsum(counts), counts) + np.arange(counts.sum())
