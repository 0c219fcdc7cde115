"""Prophesee's EVT 3.0: 16-bit words that set the time or the row, or name one column or a mask of several."""

import numpy as np

from evsr.events import Events
from evsr.formats.codecs.prophesee.words import (
    BATCH,
    FALLS,
    HIGH,
    JUMPS,
    LOWEST_BIT,
    MOST_PER_WORD,
    OFFSET_US,
    OWN,
    UNKNOWN,
    WORDS_READ,
    Encoding,
    WordDecoder,
    inserted,
    time_high_words,
)
from evsr.formats.shared.binary.clock import Clock
from evsr.runtime.native import INDEX, native

LOW_BITS, HIGH_BITS = 12, 12
ROW, _EXPOSURE_ROW, COLUMN, BASE, _MASK_12, MASK_8, TIME_LOW = range(7)
TIME_HIGH, _TRIGGER = 0x8, 0xA
_NO_COLUMN = 0x800  # The first that no word can name.
_VECTOR_PIXELS = 32
_WIDEST_STEP = 16
_USUAL_STEP = 64  # A quarter of a second. Cameras send every tick, even in silence.

# The loop holds an event in one integer, with 16 bits each for its column, row, low time and high time.
# For each common kind of word, a table has the factor that moves it to its place, the bits that it leaves as
# they are, and how many events it adds. Any other kind changes nothing, and adds so many that the run ends.
_FACTOR, _KEPT, _ADDED = 0, 16, 32
_RARE = 1 << 20
_FACTORS = [{COLUMN: 1, ROW: 1 << 16, TIME_LOW: 1 << 32}.get(kind, 0) for kind in range(16)]
_BY_KIND = np.array(
    [*_FACTORS, *(~(0xFFFF * f) for f in _FACTORS), *(f == 1 if f else _RARE for f in _FACTORS)], np.int64
)

_EVENT, _ROW_KIND, _BASE, _POLARITY, _TRIGGERS, _UNPLACED, _EXPOSURES = range(OWN, OWN + 7)
_NOUNS = "triggers", "events with no time, row or column", "exposure measurements"


def decoder() -> WordDecoder:
    encoding = Encoding(_decode, _scratch, "<u2", LOW_BITS, (0, UNKNOWN, _NO_COLUMN, 0), _NOUNS)
    return WordDecoder(encoding, Clock(HIGH_BITS, 1 << HIGH_BITS - 1, _USUAL_STEP))


def _scratch() -> tuple[np.ndarray, ...]:
    batch = np.empty(BATCH, "<i8")
    return _BY_KIND, batch, batch.view("<u4")


@native(20_000)
def _decode(
    words: np.ndarray,
    state: np.ndarray,
    jumps: np.ndarray,
    t: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    p: np.ndarray,
    by_kind: np.ndarray,
    batch: np.ndarray,
    halves: np.ndarray,
) -> int:
    high, event, row_kind, offset_us = state[HIGH], state[_EVENT], state[_ROW_KIND], state[OFFSET_US]
    base, polarity = state[_BASE], state[_POLARITY]
    at = count = jumped = falls = 0
    while at < len(words) and count + MOST_PER_WORD <= len(t):
        held, most = 0, min(BATCH, len(t) - count) - MOST_PER_WORD
        while at < len(words) and held <= most:
            is_placed = high != UNKNOWN and row_kind != UNKNOWN
            is_kept = is_placed and row_kind == ROW
            word = words[at & INDEX]
            if is_kept and by_kind[_FACTOR + (word >> 12)]:
                # No processor can predict the order of the common kinds, so this does not branch on them:
                # it writes an event for every word, and keeps it only after a column.
                while held <= most and at < len(words):
                    word = words[at & INDEX]
                    kind = word >> 12
                    event = event & by_kind[_KEPT + kind] | word * by_kind[_FACTOR + kind]
                    batch[held & INDEX] = event
                    at, held = at + 1, held + by_kind[_ADDED + kind]
                if held < _RARE:
                    break
                at -= 1
                held -= _RARE
            kind, value, at = word >> 12, word & 0xFFF, at + 1
            if kind == BASE:
                base, polarity = value & 0x7FF, value & 0x800
            elif kind in (_MASK_12, MASK_8):
                width = 12 if kind == _MASK_12 else 8
                mask = value & (1 << width) - 1
                while mask:
                    column, mask = base + int(LOWEST_BIT[mask & 0xFFF]), mask & mask - 1
                    if is_kept and column < _NO_COLUMN:
                        batch[held & INDEX] = event & ~0xFFFF | polarity | column
                        held += 1
                    else:
                        state[_EXPOSURES if is_placed and column < _NO_COLUMN else _UNPLACED] += 1
                base += width
            elif kind == TIME_HIGH and value != high:  # Cameras repeat it; only a change clears the low bits.
                if high != UNKNOWN and not 0 < 2 * (value - high) < _USUAL_STEP:
                    jumps[jumped], jumped = value - high << 32 | count + held, jumped + 1
                high, event = value, event & 0xFFFF_FFFF | value << 48
            elif kind <= _EXPOSURE_ROW:
                event, row_kind = event & ~(0xFFFF << 16) | value << 16, kind
            elif kind == TIME_LOW:
                event = event & ~(0xFFFF << 32) | value << 32
            elif kind == COLUMN:
                state[_EXPOSURES if is_placed else _UNPLACED] += 1
            elif kind == _TRIGGER:
                state[_TRIGGERS] += 1
        first = count & INDEX
        for i in range(held):
            t[first + i] = (
                batch[i] >> 48 - LOW_BITS & 0xFFF << LOW_BITS | batch[i] >> 32 & 0xFFF
            ) + offset_us
        for i in range(held):
            low = halves[2 * i]
            x[first + i], y[first + i], p[first + i] = low & 0x7FF, low >> 16 & 0x7FF, low >> 11 & 1
        count += held
        times = t[max(first - 1, 0) : count]
        for i in range(len(times) - 1):
            falls |= times[i + 1] - times[i]
    state[WORDS_READ], state[JUMPS], state[FALLS], state[HIGH] = at, jumped, falls, high
    state[_EVENT], state[_ROW_KIND], state[_BASE], state[_POLARITY] = event, row_kind, base, polarity
    return count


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
