"""Error diffusion in time: each pixel adds up its estimated rate, and fires whenever it has a whole event.

That is how a sensor fires, and it adds none of the counting noise of a random process.
"""

from collections.abc import Callable

import numpy as np

from evsr.events import Events
from evsr.runtime.jit import kernel
from evsr.runtime.random import uniform
from evsr.temporal.learned.forecast import Forecast
from evsr.temporal.learned.lanes import WIDTH, floor, load, lowest_lane, positive, spread, store
from evsr.temporal.learned.network import LEVELS_PER_ROOT, STRIPS
from evsr.temporal.learned.paint import TILE
from evsr.temporal.packing import pack

_TRIGGER = 0.7  # The charge at which a pixel fires, and loses 1.
_LEAK = 2.0  # Per reach. Charge from one edge, or from noise, should not fire on the next.
_MOST_TRIES = 30
_MOST_OF_SHARE = 1.25
_FLASH_EVENTS = 8  # This many in a row with one polarity are taken for a flash.
_LEAST_SPAN = 2048  # Events over which a share is judged.


def diffuse(
    forecast: Forecast, given: Events, edges: np.ndarray, quotas: np.ndarray, total: int, random: np.ndarray
) -> np.ndarray:
    """Scale the rates so that `total` events fire, and return them packed, timed from the first of `given`.

    `quotas` are the fair shares of the windows between `edges`; none gets much more than its own.
    """
    if total == 0 or not forecast.levels.any():
        return np.empty(0, np.int64)
    charges = np.random.default_rng(random).uniform(_TRIGGER - 1, _TRIGGER, STRIPS * WIDTH).astype(np.float32)
    t, stand_ins = given.t, _stand_ins(given.p, edges[0], edges[-1])

    def fire(gains: np.ndarray, room: int = 0) -> tuple[np.ndarray, np.ndarray]:
        out = np.empty(room, np.int64)
        return _fire(
            forecast.slices, forecast.places, forecast.levels, gains, charges, t, stand_ins, out
        ), out

    gains = np.full(len(forecast.slices), 1.6 * total / max(forecast.main_events, 1))
    gains *= _restraint(forecast.slices, fire(gains)[0], edges, quotas)
    scale, count = _solve(lambda scale: int(fire(scale * gains)[0].sum()), total)
    return _thinned(fire(scale * gains, count)[1], total, random)


def _stand_ins(p: np.ndarray, start: int, stop: int) -> np.ndarray:
    """For each polarity and input event, the input event whose time a new event due then takes.

    That is the event itself, except in a flash of the other polarity: there the nearer flash stands in.
    """
    stand_ins = np.tile(np.arange(len(p), dtype=np.int32), (2, 1))
    changes = start + 1 + np.flatnonzero(p[start + 1 : stop] != p[start : stop - 1])
    if len(changes):
        _mirror_flashes(p, np.concatenate([[start], changes, [stop]]), stand_ins)
    return stand_ins


@kernel
def _mirror_flashes(p: np.ndarray, runs: np.ndarray, stand_ins: np.ndarray) -> None:
    for k in range(len(runs) - 1):
        first, last = runs[k], runs[k + 1]
        for i in range(first, last if last - first >= _FLASH_EVENTS else first):
            if k + 2 == len(runs) or (k > 0 and i - first < last - i):
                stand_ins[1 - p[i], i] = max(2 * first - 1 - i, runs[k - 1])
            else:
                stand_ins[1 - p[i], i] = min(2 * last - 1 - i, runs[k + 2] - 1)


def _restraint(slices: np.ndarray, fired: np.ndarray, edges: np.ndarray, quotas: np.ndarray) -> np.ndarray:
    """A factor for each slice. Faint activity adds up over a long window, which would starve the others."""
    _, firsts = np.unique(edges[:-1] // _LEAST_SPAN, return_index=True)
    span = edges[firsts].searchsorted(slices["start"] + slices["length"] / 2, "right") - 1
    fair = np.add.reduceat(quotas, firsts) / quotas.sum()
    taken = (np.bincount(span, fired, len(firsts)) + 1) / (fired.sum() + 1)
    return np.minimum(_MOST_OF_SHARE * fair / taken, 1)[span]


def _solve(count_at: Callable[[float], int], total: int) -> tuple[float, int]:
    """A scale at which `total` events fire, or slightly more, and their number."""
    scale, low, high = 1.0, 0.0, np.inf
    for _ in range(_MOST_TRIES):
        count = count_at(scale)
        if total <= count <= 1.04 * total + 4:
            return scale, count
        low, high = (scale, high) if count < total else (low, scale)
        scale *= min(((1.02 * total + 1) / (count + 1)) ** 0.85, 4)
        scale = scale if low < scale < high else (low + high) / 2
    scale = min(high, scale * 2)  # Many pixels are alike, and fire at the same scale.
    return scale, count_at(scale)


@kernel
def _thinned(packed: np.ndarray, quota: int, random: np.ndarray) -> np.ndarray:
    count = len(packed)
    while count > quota:
        packed[int(uniform(random) * count)] = packed[count - 1]
        count -= 1
    return packed[:count]


@kernel
def _fire(
    slices: np.ndarray,
    places: np.ndarray,
    levels: np.ndarray,
    gains: np.ndarray,
    first_charges: np.ndarray,
    t: np.ndarray,
    stand_ins: np.ndarray,
    out: np.ndarray,
) -> np.ndarray:
    """Count the events that fire in each slice at its gain, and write them unless `out` is empty.

    Pixels start with a random charge, as in the middle of a stream, so the rate does not dip at seams.
    """
    charges, charged_at = np.empty(STRIPS * WIDTH, np.float32), np.empty(STRIPS)
    scratch, counts = np.empty(3 * WIDTH, np.float32), np.zeros(len(slices), np.int64)
    count = first = np.int64(0)
    clock = end = 0.0  # The tile's time in reaches, and in events.
    for k in range(len(slices)):
        row = slices[k]
        if k == 0 or row.left != slices[k - 1].left or row.top != slices[k - 1].top:
            clock, end = 0.0, row.start
            for place in range(STRIPS):
                store(charges, place * WIDTH, load(first_charges, place * WIDTH))
                charged_at[place] = 0
        clock, end = clock + (row.start + row.length - end) / row.reach, row.start + row.length
        scale, fired = spread(gains[k] * row.length / row.reach / LEVELS_PER_ROOT**2), spread(0.0)
        for strip in range(first, row.strips_end):
            place = places[strip]
            level, before = load(levels, strip * WIDTH), load(charges, place * WIDTH)
            after = before * spread(1 / (1 + _LEAK * (clock - charged_at[place]))) + level * level * scale
            whole = max(floor(after + spread(1 - _TRIGGER)), spread(0.0))
            store(charges, place * WIDTH, after - whole)
            charged_at[place], fired = clock, fired + whole
            if len(out) and positive(whole):
                store(scratch, 0, before)
                store(scratch, WIDTH, after)
                store(scratch, 2 * WIDTH, whole)
                count = _emit(row, place, positive(whole), scratch, t, stand_ins, out, count)
        first = row.strips_end
        store(scratch, 0, fired)
        for lane in range(WIDTH):
            counts[k] += int(scratch[lane])
    return counts


@kernel(forceinline=True, no_cpython_wrapper=True)
def _emit(
    row: np.void,
    place: int,
    lanes: int,
    scratch: np.ndarray,
    t: np.ndarray,
    stand_ins: np.ndarray,
    out: np.ndarray,
    count: int,
) -> int:
    """Write a strip's events, each at the moment its pixel's charge crosses the trigger."""
    while lanes:
        lane, lanes = lowest_lane(lanes)
        pixel = place * WIDTH + lane
        x, y, p = row["left"] + pixel % TILE, row["top"] + pixel // TILE % TILE, pixel // (TILE * TILE)
        per_charge = 1 / max(scratch[WIDTH + lane] - scratch[lane], 1e-6)
        for nth in range(int(scratch[2 * WIDTH + lane])):
            share = min(max((_TRIGGER + nth - scratch[lane]) * per_charge, 0.0), 0.999)
            now = row["start"] + share * row["length"]
            i = int(stand_ins[np.uint64(p), np.uint64(min(int(now), len(t) - 1))])
            # A gap much longer than those before it is a silence, and stays one.
            gap_us = min(t[min(i + 1, len(t) - 1)] - t[i], t[i] - t[max(i - 8, 0)])
            out[count] = pack(t[i] - t[0] + int(gap_us * (now - int(now))), x, y, p)
            count += 1
    return count
