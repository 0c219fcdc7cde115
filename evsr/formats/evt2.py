"""Prophesee's EVT 2.0 words, and EVT 2.1, which adds to each a mask of 32 pixels along the row."""

from collections import Counter

import numpy as np

from evsr.events import Events
from evsr.formats.clock import Clock
from evsr.formats.evt_words import UNKNOWN, in_force, spread_masks, time_high_words

LOW_BITS, HIGH_BITS = 6, 28
_TIME_HIGH, _TRIGGER, _MONITORING = 0x8, 0xA, 0xE
# A wrap leaves a step of at most 4.5 minutes; a longer fall is a restart.
_WRAP_STEP = 1 << 22


class Decoder:
    """Decodes one pass, block by block. `header_word` says which half of an EVT 2.1 word has the type."""

    def __init__(self, header_word: int | None = None) -> None:
        self.word_bytes = 4 if header_word is None else 8
        self.left_out = Counter[str]()
        self._header_word = header_word
        self._clock = Clock(HIGH_BITS, _WRAP_STEP)
        self._high = UNKNOWN

    def decode(self, block: bytes) -> Events:
        halves = np.frombuffer(block, "<u4")
        words = halves if self._header_word is None else halves[self._header_word :: 2].copy()
        kinds = words >> 28
        at = np.flatnonzero(kinds <= 1)
        is_high = kinds == _TIME_HIGH
        highs = self._clock.unwrap(words.compress(is_high) & 0x0FFF_FFFF)
        if len(at) + len(highs) < len(words):
            triggers = int(np.count_nonzero(kinds == _TRIGGER))
            others = int(np.count_nonzero(kinds < _MONITORING)) - len(at) - len(highs) - triggers
            self.left_out.update({"triggers": triggers, "words of other kinds": others})
        offsets = 0
        if self._header_word is not None:
            which, offsets = spread_masks(halves[1 - self._header_word :: 2].take(at))
            at = at.take(which)
        t, words = in_force(is_high, highs, self._high, at), words.take(at)
        untimed = int(np.count_nonzero(t == UNKNOWN)) if self._high == UNKNOWN else 0
        self.left_out["events before the first timestamp"] += untimed
        self._high = int(highs[-1]) if len(highs) else self._high
        t <<= LOW_BITS
        t |= (words >> 22).astype(np.uint8) & 63
        x = ((words >> 11).astype(np.uint16) & 0x7FF) + offsets
        return Events(t, x, words.astype(np.uint16) & 0x7FF, words >> 28)[untimed:]


def encode(events: Events, previous_us: int | None, width: int) -> np.ndarray:
    """The words of EVT 2.0 for `events`, which follow an event at `previous_us`."""
    words = np.left_shift(events.p << 6 | events.t.astype(np.uint8) & 63, 22, dtype="<u4")
    words |= np.left_shift(events.x, 11, dtype="<u4")
    words |= events.y
    previous = None if previous_us is None else previous_us >> LOW_BITS
    highs, before = time_high_words(events.t >> LOW_BITS, previous, HIGH_BITS)
    return np.insert(words, before, highs | _TIME_HIGH << 28)
