"""Prophesee's EVT 2.0 words, and EVT 2.1, which adds to each a mask of 32 pixels along the row."""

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
from evsr.formats.shared.binary.clock import MINUTE_US, Clock
from evsr.runtime.native import INDEX, native

LOW_BITS, HIGH_BITS = 6, 28
_TIME_HIGH, _TRIGGER, _MONITORING = 0x8, 0xA, 0xE
# A wrap leaves a step of at most 4.5 minutes; a longer fall is a restart.
_WRAP_STEP = 1 << 22
_SMALL_BITS = 18  # A step within these bits is under half the clock's usual one.

_HEADER_SHIFT, _TRIGGERS, _OTHERS, _UNTIMED = range(OWN, OWN + 4)
_NOUNS = "triggers", "words of other kinds", "events before the first timestamp"


def decoder(header_word: int | None = None) -> WordDecoder:
    """`header_word` says which half of an EVT 2.1 word has the type."""
    word, skim = ("<u4", _skim) if header_word is None else ("<i8", None)
    encoding = Encoding(_decode, _scratch, word, LOW_BITS, (32 * (header_word or 0),), _NOUNS, skim)
    return WordDecoder(encoding, Clock(HIGH_BITS, _WRAP_STEP, MINUTE_US >> LOW_BITS))


def _scratch() -> tuple[np.ndarray, ...]:
    return (np.empty(2 * BATCH, np.uint32),)


@native(10_000)
def _skim(words: np.ndarray, state: np.ndarray) -> int:
    count = 0
    for i in range(len(words)):
        count += words[i] < 2 << 28
    for i in range(len(words) - 1, -1, -1):
        if words[i] >> 28 == _TIME_HIGH:
            state[HIGH] = words[i] & 0x0FFF_FFFF
            break
    return count


@native(10_000)
def _decode(
    words: np.ndarray,
    state: np.ndarray,
    jumps: np.ndarray,
    t: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    p: np.ndarray,
    batch: np.ndarray,
) -> int:
    has_masks, shift = words.itemsize == 8, state[_HEADER_SHIFT]
    high, offset_us = state[HIGH], state[OFFSET_US]
    at = count = jumped = falls = 0
    # Without masks, the columns have room for every event. With them, they must for one more whole mask.
    most = len(t) - MOST_PER_WORD if has_masks else len(t)
    while at < len(words) and count <= most:
        stop, first = min(len(words), at + BATCH), count & INDEX
        run, time_word = words[at:stop], (_TIME_HIGH << 28 | high) & 0xFFFF_FFFF
        differences = np.uint32(0)
        for i in range(len(run)):
            differences = np.uint32(
                differences | (run[i] ^ time_word if run[i] >= 2 << 28 else 0) & 0xFFFF_FFFF
            )
        if not (differences >> _SMALL_BITS or has_masks or high == UNKNOWN):
            # Only events and small steps of time. No processor can predict which comes next, so this does
            # not branch: it writes every word, and keeps the events. SIMD then splits them into columns.
            held = 0
            for i in range(len(run)):
                word = run[i] & 0xFFFF_FFFF
                batch[held & INDEX], batch[(held & INDEX) + BATCH] = word, time_word
                time_word = time_word if word < 2 << 28 else word
                held += word - (2 << 28) >> 63 & 1
            for i in range(held):
                t[first + i] = (
                    (batch[BATCH + i] & 0x0FFF_FFFF) << LOW_BITS | batch[i] >> 22 & 63
                ) + offset_us
            for i in range(held):
                word = batch[i]
                x[first + i], y[first + i], p[first + i] = word >> 11 & 0x7FF, word & 0x7FF, word >> 28
            at, count, high = stop, count + held, time_word & 0x0FFF_FFFF
        while at < stop and count <= most:
            word = words[at & INDEX] >> shift & 0xFFFF_FFFF
            kind, value = word >> 28, word & 0x0FFF_FFFF
            if kind < 2:
                mask = words[at & INDEX] >> 32 - shift & 0xFFFF_FFFF if has_masks else 1
                column, time_us = word >> 11 & 0x7FF, (high << LOW_BITS | word >> 22 & 63) + offset_us
                while mask:
                    skipped, to = int(LOWEST_BIT[mask & 0xFFF | 0x800]), count & INDEX
                    t[to], x[to], y[to], p[to] = time_us, column + skipped, word & 0x7FF, kind
                    if high == UNKNOWN:
                        state[_UNTIMED] += mask >> skipped & 1
                    else:
                        count += mask >> skipped & 1
                    mask, column = mask >> skipped + 1, column + skipped + 1
            elif kind == _TIME_HIGH:
                if high != UNKNOWN and (value - high) >> _SMALL_BITS:
                    jumps[jumped], jumped = value - high << 32 | count, jumped + 1
                high = value
            elif kind < _MONITORING:
                state[_TRIGGERS if kind == _TRIGGER else _OTHERS] += 1
            at += 1
        times = t[max(first - 1, 0) : count]
        for i in range(len(times) - 1):
            falls |= times[i + 1] - times[i]
    state[WORDS_READ], state[JUMPS], state[FALLS], state[HIGH] = at, jumped, falls, high
    return count


def encode(events: Events, previous_us: int | None, width: int) -> np.ndarray:
    """The words of EVT 2.0 for `events`, which follow an event at `previous_us`."""
    words = np.left_shift(events.p << 6 | events.t.astype(np.uint8) & 63, 22, dtype="<u4")
    words |= np.left_shift(events.x, 11, dtype="<u4")
    words |= events.y
    previous = None if previous_us is None else previous_us >> LOW_BITS
    highs, before = time_high_words(events.t >> LOW_BITS, previous, HIGH_BITS)
    return inserted(words, before, highs | _TIME_HIGH << 28)
