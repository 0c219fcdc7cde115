"""What Prophesee's encodings share: decoding words in blocks, and the high bits of time."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from operator import call
from typing import NamedTuple

import numpy as np

from evsr.events import Events
from evsr.formats.shared.binary.clock import Clock
from evsr.formats.shared.room import Room

UNKNOWN = -1
MOST_WRAPS = 1 << 20
MOST_PER_WORD = 32
LOWEST_BIT = np.bitwise_count(np.arange(1 << 12) - 1 & ~np.arange(1 << 12))

# The places in a loop's `state`. Its own follow these, and last come its counts of what it left out.
OFFSET_US, WORDS_READ, JUMPS, FALLS, HIGH, OWN = range(6)

BATCH = 1024


class Encoding(NamedTuple):
    """`loop(words, state, jumps, t, x, y, p, *scratch())` decodes until the words or the columns run out.

    It returns the number of events, and sets `FALLS` negative if their time ever falls. It leaves wraps to
    `Clock`: each step of the time's high bits that may be one, or may be unusually long, goes into `jumps`
    as `step << 32 | events before it`.
    """

    loop: Callable[..., int]
    scratch: Callable[[], tuple[np.ndarray, ...]]
    word: str
    low_bits: int
    own_state: tuple[int, ...]
    nouns: tuple[str, ...]
    skim: Callable[..., int] | None = None
    """`skim(words, state)` counts events and moves a known `HIGH` on, so that any thread can decode them."""


class _Run(NamedTuple):
    """What one call of a loop made. Its times include `wrapped` ticks of the clock's offset."""

    chunk: Events
    state: np.ndarray
    jumps: np.ndarray
    wrapped: int


class WordDecoder:
    """Decodes one pass, block by block."""

    def __init__(self, encoding: Encoding, clock: Clock) -> None:
        self.word_bytes = np.dtype(encoding.word).itemsize
        self.left_out = Counter[str]()
        self._encoding, self._clock = encoding, clock
        self._state = np.zeros(OWN + len(encoding.own_state) + len(encoding.nouns), np.int64)
        self._state[HIGH : -len(encoding.nouns)] = UNKNOWN, *encoding.own_state

    def decode(self, blocks: Iterable[bytes], room: Room, offset_us: int = 0) -> Iterator[Events]:
        low_bits, nouns = self._encoding.low_bits, self._encoding.nouns
        for chunk, state, jumps, wrapped in room.map(call, self._tasks(blocks, room, offset_us)):
            if missed := self._clock.offset - wrapped:  # Threads run ahead of the clock.
                chunk.t += missed << low_bits
            if len(jumps) and (added := self._clock.follow(jumps >> 32)).any():
                starts = jumps & 0xFFFF_FFFF
                chunk.t[starts[0] :] += np.repeat(added << low_bits, np.diff(starts, append=len(chunk)))
            else:
                chunk.is_ordered = bool(state[FALLS] >= 0)
            for noun, count in zip(nouns, state[-len(nouns) :].tolist(), strict=True):
                self.left_out[noun] += count
            yield chunk

    def _tasks(self, blocks: Iterable[bytes], room: Room, offset_us: int) -> Iterator[Callable[[], _Run]]:
        encoding, state = self._encoding, self._state
        for block in blocks:
            words = np.frombuffer(block, encoding.word)
            most = len(words) + MOST_PER_WORD
            while len(words):
                state[OFFSET_US] = offset_us + ((wrapped := self._clock.offset) << encoding.low_bits)
                own = state.copy()
                if encoding.skim and state[HIGH] != UNKNOWN:
                    yield partial(self._run, words, own, room.take(encoding.skim(words, state)), wrapped)
                    break
                run = self._run(words, own, room.ahead(most), wrapped)
                state[: -len(encoding.nouns)] = own[: -len(encoding.nouns)]
                words = words[own[WORDS_READ] :]
                yield partial(run._replace, chunk=room.take(len(run.chunk)))

    def _run(self, words: np.ndarray, state: np.ndarray, free: Events, wrapped: int) -> _Run:
        jumps = np.empty(len(words), np.int64)
        count = self._encoding.loop(words, state, jumps, *free.columns, *self._encoding.scratch())
        return _Run(free[:count], state, jumps[: state[JUMPS]], wrapped)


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
