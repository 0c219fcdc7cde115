"""Refusing a time unit that nothing states, where it makes the recording one that no camera gives.

A wrong unit is off by 1000 or more. Real pixels fire again after 0.2 ms to a few seconds, and real edges
cross one in 20 ms or less. The limits lie between those and what a wrong unit makes of them.
"""

from collections.abc import Iterator
from itertools import chain

import numpy as np

from evsr.events import Events
from evsr.formats.base import Source
from evsr.formats.shared.columns.names import UNIT_NAMES

_SAMPLE_EVENTS = 1 << 16
_MOST_HELD = 1 << 20
_FEWEST = 100
"""Fewer pixels than this are no evidence."""
_UNIX_S = 1.2e9, 2.2e9  # 2008 to 2039.

_BURST_US = 10
_FAST_US = 60
_BUSY_US, _BUSY_HZ = 1000, 300
_SLOW_EDGE_US, _SLOW_EDGE_ON_GRID_US = 250_000, 50_000
_SLOW_PIXEL_ON_GRID_US = 2_000_000

_INDEX_BITS = 16
_ROW = 1 << 17


def checked(chunks: Iterator[Events], source: Source, unit: str) -> Iterator[Events]:
    """Return the same chunks, once the first events have proved plausible in the assumed `unit`.

    Those of a live source cannot wait for that, so there the error comes after them.
    """
    opening = _opening(chunks, source, unit)
    return chain(opening if source.is_live else list(opening), chunks)


def _opening(chunks: Iterator[Events], source: Source, unit: str) -> Iterator[Events]:
    held: list[Events] = []
    count = later = 0
    # Simulators open with a whole frame at one time, which says nothing about the clock.
    while later < _SAMPLE_EVENTS and count < _MOST_HELD and (chunk := next(chunks, None)) is not None:
        held.append(chunk)
        yield chunk
        count, later = count + len(chunk), later + int(np.count_nonzero(chunk.t != held[0].t[0]))
    if held:
        events = Events.join(held)[:_MOST_HELD]
        sample = events[np.flatnonzero(events.t != events.t[0])[:_SAMPLE_EVENTS]] or events[:_SAMPLE_EVENTS]
        if problem := objection(sample.in_time_order()):
            raise source.error(
                f"with times in {UNIT_NAMES[unit]}, {problem}; give --time-unit s, ms, us or ns"
            )


def objection(events: Events) -> str | None:
    """What is implausible about these events, which are in order, or None."""
    middle_us = int(events.t[len(events) // 2])
    for per_second, name in (1e3, "milliseconds"), (1e9, "nanoseconds"):
        if _UNIX_S[0] <= middle_us / per_second < _UNIX_S[1]:
            return f"the clock has run for {middle_us / 86_400e6:,.0f} days, but it looks like Unix {name}"
    if len(events) < 2 * _FEWEST:
        return None
    t = (events.t - events.t[0]).astype(np.float64)
    pixels = events.y.astype(np.int64) * _ROW + events.x
    steps = np.diff(events.t)
    steps = steps[steps > 0]
    again_us = _refiring_us(t, pixels)
    # A coarse clock shows as shared timestamps, and a fine one as steps of whole thousands.
    is_shared, grid_us = 2 * len(steps) < len(t), int(np.gcd.reduce(steps))
    if again_us < _BUSY_US and is_shared and _is_too_fast(events, t, pixels, again_us):
        lost = "" if again_us else ", unless the precision was lost when the times were saved"
        return f"pixels fire again within {again_us + 1:.0f} us, which is too fast{lost}"
    on_grid = grid_us == 1000 and len(steps) >= _FEWEST and steps.max() > 1000
    on_grid = on_grid or (grid_us == 1_000_000 and is_shared)
    slow_us = _SLOW_EDGE_ON_GRID_US if on_grid else _SLOW_EDGE_US
    if t[-1] > slow_us and (crossing_us := _crossing_us(t, pixels) or 0) > slow_us:
        return f"edges take {crossing_us / 1e6:.2g} s to cross a pixel, which is too slow"
    if on_grid and again_us > _SLOW_PIXEL_ON_GRID_US:
        return f"pixels rest for {again_us / 1e6:.2g} s between events, which is too slow"
    return None


def _is_too_fast(events: Events, t: np.ndarray, pixels: np.ndarray, again_us: float) -> bool:
    """Sparks make a few pixels almost this fast, but never a whole sensor."""
    area = (int(events.x.max()) + 1) * (int(events.y.max()) + 1)
    is_busy = len(t) * 1e6 > _BUSY_HZ * area * t[-1]
    return again_us < _BURST_US or (is_busy and (again_us < _FAST_US or _crossing_us(t, pixels) is not None))


def _by_pixel(pixels: np.ndarray) -> np.ndarray:
    """Each event's pixel above its index, sorted."""
    return np.sort(pixels << _INDEX_BITS | np.arange(len(pixels)))


def _refiring_us(t: np.ndarray, pixels: np.ndarray) -> float:
    """The median over pixels, so that hot ones do not count, of the mean time between events; or NaN."""
    keys = _by_pixel(pixels)
    times = t[keys & _SAMPLE_EVENTS - 1]
    first = np.flatnonzero(np.diff(keys >> _INDEX_BITS, prepend=-1))
    gaps = np.diff(first, append=len(keys)) - 1
    first, gaps = first[gaps > 0], gaps[gaps > 0]
    if len(first) < _FEWEST:
        return np.nan
    return float(np.sort((times[first + gaps] - times[first]) / gaps)[len(first) // 2])


def _crossing_us(t: np.ndarray, pixels: np.ndarray) -> float | None:
    """The typical delay after a neighbour's event, beyond chance. None for noise, which has no edges.

    Chance is the same pixels in scrambled order. The result is where the excess over it is half its most.
    """
    scrambled = np.argsort(np.arange(len(t), dtype=np.uint64) ** 2 * np.uint64(0x9E37_79B9_7F4A_7C15))
    delays, by_chance = _neighbour_delays(t, pixels), _neighbour_delays(t, pixels[scrambled])
    excess = delays.searchsorted(delays, "right") - by_chance.searchsorted(delays, "right")
    if not len(delays) or excess.max() < max(_FEWEST, 2.5 * np.sqrt(len(t))):
        return None
    return float(delays[np.argmax(2 * excess >= excess.max())])


def _neighbour_delays(t: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """Sorted, for each event that has one: the time since the last event at any of the four next pixels."""
    keys = _by_pixel(pixels)
    times, delays = t[keys & _SAMPLE_EVENTS - 1], np.full(len(t), np.inf)
    for step in 1, -1, _ROW, -_ROW:
        beside = keys + (step << _INDEX_BITS)
        at = keys.searchsorted(beside) - 1
        found = (at >= 0) & (keys[at] >> _INDEX_BITS == beside >> _INDEX_BITS)
        np.minimum(delays, times - times[at], out=delays, where=found)
    return np.sort(delays[delays < np.inf])
