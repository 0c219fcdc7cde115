"""Prophesee's EVT 2.0 words, and EVT 2.1, which adds to each a mask of 32 pixels along the row."""

from collections import Counter

import numpy as np

from evsr.events import Events
from evsr.formats.codecs.prophesee.words import UNKNOWN, inserted, spread_masks, time_high_words
from evsr.formats.shared.binary.clock import MINUTE_US, Clock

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
        self._clock = Clock(HIGH_BITS, _WRAP_STEP, MINUTE_US >> LOW_BITS)
        self._high = UNKNOWN

    def decode(self, block: bytes) -> Events:
        rows = np.frombuffer(block, "<u4").reshape(-1, self.word_bytes // 4)
        words, is_event, is_high = self._sort_out(rows)
        if np.count_nonzero(is_event) + np.count_nonzero(is_high) < len(words):
            self._count_others(words[~(is_event | is_high)] >> 28)
            rows = rows.compress(is_event | is_high, axis=0)
            words, is_event, is_high = self._sort_out(rows)
        highs = np.append(self._high, self._clock.unwrap(words.compress(is_high) & 0x0FFF_FFFF))
        at = np.flatnonzero(is_event)
        t = (highs << LOW_BITS).take(at - np.arange(len(at)))  # All else before an event is a time word.
        words = words.take(at)
        t |= (words >> 22).astype(np.uint8) & 63
        events = Events(
            t, (words >> 11).astype(np.uint16) & 0x7FF, words.astype(np.uint16) & 0x7FF, words >> 28
        )
        if self._header_word is not None:
            which, places = spread_masks(rows[:, 1 - self._header_word].take(at))
            events = events[which]
            events.x += places
        untimed = int(np.count_nonzero(events.t < 0)) if self._high == UNKNOWN else 0
        self.left_out["events before the first timestamp"] += untimed
        self._high = int(highs[-1])
        return events[untimed:]

    def _sort_out(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        words = np.ascontiguousarray(rows[:, self._header_word or 0])
        return words, words < 2 << 28, words >> 28 == _TIME_HIGH

    def _count_others(self, kinds: np.ndarray) -> None:
        triggers = int(np.count_nonzero(kinds == _TRIGGER))
        self.left_out["triggers"] += triggers
        self.left_out["words of other kinds"] += int(np.count_nonzero(kinds < _MONITORING)) - triggers


def encode(events: Events, previous_us: int | None, width: int) -> np.ndarray:
    """The words of EVT 2.0 for `events`, which follow an event at `previous_us`."""
    words = np.left_shift(events.p << 6 | events.t.astype(np.uint8) & 63, 22, dtype="<u4")
    words |= np.left_shift(events.x, 11, dtype="<u4")
    words |= events.y
    previous = None if previous_us is None else previous_us >> LOW_BITS
    highs, before = time_high_words(events.t >> LOW_BITS, previous, HIGH_BITS)
    return inserted(words, before, highs | _TIME_HIGH << 28)
