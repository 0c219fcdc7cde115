"""The virtual sensor. Each pixel adds up its rate, and fires whenever it has most of an event.

That adds none of the counting noise of a random process. The charge leaks, so faint haloes never fire and
edges stay thin. A regulator makes up for the leak, so that the sensor always keeps to its gain.
"""

from typing import NamedTuple

import numpy as np

from evsr.field.features import MAX_SPAN_US
from evsr.field.footprints import TILE, Target, Window
from evsr.packing import pack
from evsr.runtime.jit import kernel
from evsr.runtime.simd import WIDTH, floor, load, lowest_bit, positive, splat, store, where

_TRIGGER = 0.57  # The charge at which a pixel fires, and loses 1.
_FADING = 0.92  # With each touch, earlier ones keep this much of their say in when the pixel fires.
_EARLIEST = np.float32(0.28)  # In spreads. Not a half, since only what precedes an event sets its time.
_HASTE = 1 / 256  # How much the log of the regulator's boost rises for each input event that is unanswered.
# With one trigger for all, a faint area would fire in solid blotches. So triggers differ between pixels, as
# in a real sensor, and more under an unsure kernel. That sets in from ×2 to ×4, as its grain becomes fine.
_MISMATCH = 1.6
_OFFSETS_MASK, _SCRAMBLER = 4095, 2654435761
_OFFSETS = np.random.default_rng(0).uniform(-1, 1, _OFFSETS_MASK + WIDTH).astype(np.float32)
_LEAST_BOOST, _MOST_BOOST = np.log(0.25), np.log(8.0)
_MOST_TILES = 1 << 19  # On larger sensors, tiles take turns at a slot.
_RUN = 16  # Touches between two adjustments of the boost.
_MOST_ADDED = 250.0  # By one touch to one pixel.
_ROOM = _RUN * WIDTH * int(_MOST_ADDED + 1)
_CHARGE, _WEIGHT, _MOMENT, _TILE_STATE = range(0, 4 * WIDTH, WIDTH)
_LANE_X, _LANE_Y = (np.arange(WIDTH) % TILE).astype(np.float32), (np.arange(WIDTH) // TILE).astype(np.float32)
_REGULATOR = np.dtype([(name, "f8") for name in ("owed", "steady", "boost", "forgiven")])
"""What is owed and what was given up on are in input events. `steady` is the part of the boost's log that has
built up over time."""


class _State(NamedTuple):
    stamps: np.ndarray
    """For each slot, its tile's number plus 1, and when that was last touched."""
    pixels: np.ndarray
    """For each slot, its pixels' charges, and the weight and moment whose ratio is when that charge came."""
    regulator: np.ndarray


class VirtualSensor:
    def __init__(self, target: Target) -> None:
        self._target = target
        tiles = 2 * -(-target.width // TILE) * -(-target.height // TILE)
        slots = min(1 << (tiles - 1).bit_length(), _MOST_TILES)
        regulator = np.array([(0, 0.15, np.exp(0.15), 0)], _REGULATOR)
        self._state = _State(
            np.zeros((slots, 2), np.int64), np.zeros(slots * _TILE_STATE, np.float32), regulator
        )

    def fire(self, window: Window, origin_us: int, span_us: tuple[int, int]) -> tuple[np.ndarray, float]:
        """The events that these touches cause, packed and unsorted; and the inputs left unanswered."""
        parts: list[np.ndarray] = []
        done, regulator = 0, self._state.regulator
        while not parts or done < len(window.keys):
            out = np.empty(len(window.keys) - done + _ROOM, np.int64)
            rest = window._replace(keys=window.keys[done:])
            used, count = _fire(rest, self._target, (origin_us, *span_us), self._state, out)
            parts.append(out[:count])
            done += used
        forgiven, regulator["forgiven"] = float(regulator["forgiven"][0]), 0
        return np.concatenate(parts), forgiven


@kernel(fastmath=True)
def _fire(
    window: Window, target: Target, times_us: tuple[int, int, int], state: _State, out: np.ndarray
) -> tuple[int, int]:
    """How many touches were used before `out` filled up, and how many events they caused."""
    fired, sources = np.empty((_RUN + 1) * _TILE_STATE, np.float32), np.empty((_RUN + 1, 2), np.int64)
    regulator, count = state.regulator[0], 0
    for first in range(0, len(window.keys), _RUN):
        if count + _ROOM > len(out):
            return first, count
        found, due = _integrate(window, first, target, times_us, state, (fired, sources))
        before, count = count, _emit(window, fired, sources, found, out, count)
        _adjust(regulator, due, (count - before) / target.gain)
    return len(window.keys), count


@kernel(inline="always", fastmath=True)
def _integrate(
    window: Window,
    first: int,
    target: Target,
    times_us: tuple[int, int, int],
    state: _State,
    notes: tuple[np.ndarray, np.ndarray],
) -> tuple[int, float]:
    """Add a run of touches. Returns how many fire, and the input events that all stand for.

    Those that fire are noted for `_emit`, since a branch here would stall the processor.
    """
    (rows, touches, keys), (stamps, pixels, regulator), (fired, sources) = window, state, notes
    origin_us, start_us, stop_us = times_us
    columns, lines, mask = -(-target.width // TILE), -(-target.height // TILE), len(stamps) - 1
    lane_x, lane_y, zero = load(_LANE_X, 0), load(_LANE_Y, 0), splat(0.0)
    mismatch = np.float32(_MISMATCH * min(max(target.scale_x * target.scale_y - 4, 0) / 12, 1))
    found, due, strength = 0, np.float32(0), np.float32(regulator[0].boost * target.gain)
    for n in range(np.uint64(first), np.uint64(min(first + _RUN, len(keys)))):
        touch, key_us = touches[np.uint32(keys[n])], origin_us + (keys[n] >> 32)
        row = rows[np.uint32(touch.index)]
        dx, dy = lane_x + splat(np.float32(touch.left) - row.x), lane_y + splat(np.float32(touch.top) - row.y)
        xi, eta = dx * splat(row.xi_x) + dy * splat(row.xi_y), dx * splat(row.eta_x) + dy * splat(row.eta_y)
        root = max(splat(1.0) - xi * xi - eta * eta, zero)
        now = splat(row.t - key_us) + dx * splat(row.us_x) + dy * splat(row.us_y)
        added = min(root * root * splat(row.peak * strength), splat(_MOST_ADDED))
        slack_us = 2 * (abs(row.us_x) + abs(row.us_y))
        at_rim = (touch.left + TILE > target.width) | (touch.top + TILE > target.height)
        if at_rim | (min(key_us - start_us, stop_us - key_us) < slack_us):
            on_sensor = min(
                splat(target.width - touch.left) - lane_x, splat(target.height - touch.top) - lane_y
            )
            in_time = min(now - splat(start_us - key_us - 1), splat(stop_us - key_us + 1) - now)
            added = where(min(on_sensor, in_time), added, zero)

        tile = (row.p * lines + (touch.top >> 2)) * columns + (touch.left >> 2)
        slot, at, note = np.uint64(tile & mask), (tile & mask) * _TILE_STATE, found * _TILE_STATE
        elapsed_us = np.float32(key_us - stamps[slot, 1])
        age = min(abs(elapsed_us) * row.leak, np.float32(100))
        kept = np.float32((stamps[slot, 0] == tile + 1) & (age < 100)) / (
            np.float32(1) + age * (np.float32(1) + age * np.float32(0.6))
        )
        stamps[slot, 0], stamps[slot, 1] = tile + 1, key_us
        # The tiny terms keep denormal numbers, which are slow, out of pixels that only decay.
        charge = load(pixels, at + _CHARGE) * splat(kept) + (added + splat(1e-15))
        offsets = load(_OFFSETS, tile * _SCRAMBLER >> 13 & _OFFSETS_MASK) * splat(
            mismatch * row.spread_us * row.leak
        )
        whole = max(floor(charge + splat(1 - _TRIGGER) + offsets), zero)
        # What only repays the last event has no say in the time of the next.
        sure = max(min(added, charge), zero) * splat(row.leak) + splat(1e-20)
        weight = load(pixels, at + _WEIGHT)
        moment = (load(pixels, at + _MOMENT) - weight * splat(elapsed_us)) * splat(kept * kept) + sure * now
        weight = weight * splat(kept * kept) + sure
        store(fired, note + _CHARGE, whole)
        store(fired, note + _WEIGHT, weight)
        store(fired, note + _MOMENT, moment)
        fading = where(whole, zero, splat(_FADING))
        store(pixels, at + _CHARGE, charge - whole)
        store(pixels, at + _WEIGHT, weight * fading)
        store(pixels, at + _MOMENT, moment * fading)
        lanes = positive(whole)
        sources[np.uint64(found), 0], sources[np.uint64(found), 1] = keys[n], lanes
        found, due = found + (lanes != 0), due + row.debt
    return found, float(due)


@kernel(inline="always", fastmath=True)
def _emit(
    window: Window, fired: np.ndarray, sources: np.ndarray, found: int, out: np.ndarray, count: int
) -> int:
    """A pixel fires at the mean time of its charge. Several events lie evenly over the kernel's spread."""
    for n in range(found):
        key, lanes = sources[n, 0], sources[n, 1]
        touch = window.touches[np.uint32(key)]
        row = window.rows[np.uint32(touch.index)]
        while lanes:
            lane = lowest_bit(lanes)
            lanes &= lanes - 1
            at = n * _TILE_STATE + lane
            whole, mean_us = (
                fired[np.uint64(at + _CHARGE)],
                fired[np.uint64(at + _MOMENT)] / fired[np.uint64(at + _WEIGHT)],
            )
            nth = np.float32(0.5)
            while nth < whole:
                offset_us = (key >> 32) + int(mean_us + row.spread_us * (nth / whole - _EARLIEST))
                offset_us = min(max(offset_us, -2 * MAX_SPAN_US), 2 * MAX_SPAN_US)
                out[np.uint64(count)] = pack(
                    offset_us, touch.left + (lane & 3), touch.top + (lane >> 2), row.p
                )
                count, nth = count + 1, nth + np.float32(1)
    return count


@kernel(inline="always", fastmath=True)
def _adjust(regulator: np.void, due: float, answered: float) -> None:
    """Proportional and integral control, critically damped."""
    owed = regulator["owed"] + due - answered
    steady = min(max(regulator["steady"] + owed * due * _HASTE**2 / 4, _LEAST_BOOST), _MOST_BOOST)
    hopeless = max(owed - (_MOST_BOOST - steady + 0.25) / _HASTE, 0)
    regulator["owed"], regulator["steady"] = owed - hopeless, steady
    regulator["forgiven"] += hopeless
    regulator["boost"] = np.exp(max(steady + _HASTE * (owed - hopeless), -20))
