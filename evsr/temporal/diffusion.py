"""Error diffusion in time: each pixel adds up its estimated rate, and fires whenever it has a whole event.

That is how a sensor fires, and it adds none of the counting noise of a random process.
"""

import numpy as np

from evsr.jit import kernel
from evsr.temporal.chance import uniform
from evsr.temporal.forecast import Forecast
from evsr.temporal.lanes import WIDTH, floor, load, lowest_lane, positive, spread, store
from evsr.temporal.network import LEVELS_PER_ROOT, STRIPS
from evsr.temporal.packing import pack
from evsr.temporal.paint import TILE

_TRIGGER = 0.7  # The charge at which a pixel fires, and loses 1.
_LEAK = 2.0  # Per reach. Charge from one edge, or from noise, should not fire on the next.
_MOST_TRIES = 40


def diffuse(forecast: Forecast, t: np.ndarray, quota: int, random: np.ndarray) -> np.ndarray:
    """Scale the rates so that `quota` events fire, and return them packed, timed from `t[0]`."""
    if quota == 0 or not forecast.levels.any():
        return np.empty(0, np.int64)
    charges = np.random.default_rng(random).uniform(_TRIGGER - 1, _TRIGGER, STRIPS * WIDTH).astype(np.float32)
    strips = forecast.slices, forecast.places, forecast.levels
    target, low, high = 1.02 * quota + 1, 0.0, np.inf
    gain = 1.6 * target / max(forecast.main_events, 1)
    for _ in range(_MOST_TRIES):
        count = _fire(*strips, gain, charges, t, np.empty(0, np.int64))
        if quota <= count <= 1.04 * quota + 4:
            high = gain
            break
        low, high = (gain, high) if count < quota else (low, gain)
        gain *= (target / (count + 1)) ** 0.85
        gain = gain if low < gain < high else (low + high) / 2
    else:  # Many pixels are alike, and fire at the same gain.
        high = min(high, 2 * low)
        count = _fire(*strips, high, charges, t, np.empty(0, np.int64))
    out = np.empty(count, np.int64)
    _fire(*strips, high, charges, t, out)
    return _thinned(out, quota, random)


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
    gain: float,
    first_charges: np.ndarray,
    t: np.ndarray,
    out: np.ndarray,
) -> int:
    """Count the events that fire at this gain, and write them unless `out` is empty.

    Pixels start with a random charge, as in the middle of a stream, so the rate does not dip at seams.
    """
    charges, charged_at = np.empty(STRIPS * WIDTH, np.float32), np.empty(STRIPS)
    scratch = np.empty(3 * WIDTH, np.float32)
    count = first = 0
    clock = end = 0.0  # The tile's time in reaches, and in events.
    for k in range(len(slices)):
        row = slices[k]
        if k == 0 or row.left != slices[k - 1].left or row.top != slices[k - 1].top:
            clock, end = 0.0, row.start
            for place in range(STRIPS):
                store(charges, place * WIDTH, load(first_charges, place * WIDTH))
                charged_at[place] = 0
        clock, end = clock + (row.start + row.length - end) / row.reach, row.start + row.length
        scale, fired = spread(gain * row.length / row.reach / LEVELS_PER_ROOT**2), spread(0.0)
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
                count = _emit(row, place, positive(whole), scratch, t, out, count)
        first = row.strips_end
        if len(out) == 0:
            store(scratch, 0, fired)
            for lane in range(WIDTH):
                count += int(scratch[lane])
    return count


@kernel(forceinline=True)
def _emit(
    row: np.void, place: int, lanes: int, scratch: np.ndarray, t: np.ndarray, out: np.ndarray, count: int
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
            i = min(int(now), len(t) - 1)
            # A gap much longer than those before it is a silence, and stays one.
            gap_us = min(t[min(i + 1, len(t) - 1)] - t[i], t[i] - t[max(i - 8, 0)])
            out[count] = pack(t[i] - t[0] + int(gap_us * (now - i)), x, y, p)
            count += 1
    return count
