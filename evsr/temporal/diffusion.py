"""Error diffusion in time: each pixel adds up its estimated rate, and fires whenever it has a whole event.

That is how a sensor fires, and it adds none of the counting noise of a random process.
"""

import numpy as np

from evsr.jit import kernel
from evsr.temporal.chance import uniform
from evsr.temporal.forecast import LEVELS_PER_ROOT, TILE, Forecast
from evsr.temporal.lanes import WIDTH, floor, load, lowest_lane, positive, spread, store
from evsr.temporal.packing import pack

Z = np.array([0.7, 2.0, 1.0])


def diffuse(forecast: Forecast, t: np.ndarray, quota: int, random: np.ndarray) -> np.ndarray:
    """Scale the rates so that `quota` events fire, and return them packed, timed from `t[0]`."""
    if quota == 0 or not forecast.levels.any():
        return np.empty(0, np.int64)
    seed = random.copy()

    def fire(gain, out):
        return _fire(*forecast[:3], gain, t, out, seed.copy(), Z)

    nowhere = np.empty(0, np.int64)
    target = quota * 1.02 + 1
    gain, low, high = 2 * target / np.count_nonzero(forecast.main).clip(1), 0.0, np.inf
    for _ in range(40):
        count = fire(gain, nowhere)
        if quota <= count <= 1.04 * quota + 4:
            break
        low, high = (gain, high) if count < quota else (low, gain)
        gain *= (target / (count + 1)) ** 0.85
        gain = gain if low < gain < high else (low + high) / 2
    out = np.empty(count, np.int64)
    fire(gain, out)
    return _thin(out, quota, random)


@kernel
def _thin(packed, quota, random):
    count = len(packed)
    while count > quota:
        packed[int(uniform(random) * count)] = packed[count - 1]
        count -= 1
    return packed[:count]


@kernel(fastmath=True)
def _fire(slices, places, levels, gain, t, out, random, Z):
    PHASE, LEAK = Z[0], Z[1]
    charge, clocks = np.zeros(2 * TILE * TILE, np.float32), np.zeros(2 * TILE * TILE // WIDTH)
    scratch, totals = np.zeros(3 * WIDTH, np.float32), np.zeros(WIDTH, np.float32)
    count = first = 0
    clock = end = 0.0
    for k in range(len(slices)):
        left, top, start, length, reaches = (
            int(slices[k, 0]),
            int(slices[k, 1]),
            slices[k, 2],
            slices[k, 3],
            slices[k, 4],
        )
        if k == 0 or left != slices[k - 1, 0] or top != slices[k - 1, 1]:
            clock, end = 0.0, start
            for at in range(len(charge)):
                charge[at] = Z[2] * (uniform(random) - 1 + PHASE) if start == 0 else 0
            for at in range(len(clocks)):
                clocks[at] = 0
        clock += (start + length - end) * reaches / length
        end = start + length
        scale, fired = spread(gain * reaches / LEVELS_PER_ROOT**2), spread(0.0)
        for strip in range(first, int(slices[k, 5])):
            place = places[strip]
            level, before = load(levels, strip * WIDTH), load(charge, place * WIDTH)
            kept = spread(1 / (1 + LEAK * (clock - clocks[place])))
            clocks[place] = clock
            after = before * kept + level * level * scale
            whole = max(floor(after + spread(1 - PHASE)), spread(0.0))
            store(charge, place * WIDTH, after - whole)
            fired = fired + whole
            lanes = positive(whole) if len(out) else 0
            if lanes:
                store(scratch, 0, before)
                store(scratch, WIDTH, after)
                store(scratch, 2 * WIDTH, whole)
            while lanes:
                lane, lanes = lowest_lane(lanes)
                pixel = place * WIDTH + lane
                bits = pack(0, left + pixel % TILE, top + pixel // TILE % TILE, pixel // (TILE * TILE))
                step = length / max(scratch[WIDTH + lane] - scratch[lane], 1e-6)
                for nth in range(int(scratch[2 * WIDTH + lane])):
                    when = start + min(max((PHASE + nth - scratch[lane]) * step, 0.0), length * 0.999999)
                    i = int(when)
                    out[count] = bits | pack(
                        t[i] - t[0] + int((t[min(i + 1, len(t) - 1)] - t[i]) * (when - i)), 0, 0, 0
                    )
                    count += 1
        first = int(slices[k, 5])
        if len(out) == 0:
            store(totals, 0, fired)
            for lane in range(WIDTH):
                count += int(totals[lane])
    return count
