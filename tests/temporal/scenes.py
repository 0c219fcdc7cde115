"""Scenes with known motion, and a way to run the up-sampler on arrays."""

from functools import cache

import numpy as np

from evsr.temporal import upsample_temporal
from evsr.training.scenes import moving_texture
from evsr.training.simulator import TYPICAL, record
from tests.streams import array_of, stream_of

SIZE = (96, 80)
VELOCITY = (200, -100)
PAPER = {"motion": "global", "process": "hawkes"}


@cache
def texture(velocity=VELOCITY, duration_us=100_000):
    return record(moving_texture(SIZE, velocity), duration_us, TYPICAL).to_array()


def dots(counts, velocity=(100, 0), duration_us=100_000, seed=0):
    """Dot k starts at (10, 5 + 6k) and gives `counts[k]` ON events."""
    rng = np.random.default_rng(seed)
    dot = rng.permutation(np.repeat(np.arange(len(counts)), counts))
    t = np.sort(rng.integers(0, duration_us, len(dot)))
    x, y = np.rint(10 + velocity[0] * t / 1e6), np.rint(5 + 6 * dot + velocity[1] * t / 1e6)
    return array_of(t, x, y, 1)


def flicker():
    """A 40x30 patch at (20, 20) that turns on or off every 5 ms."""
    rng = np.random.default_rng(0)
    flash, pixel = np.divmod(np.arange(20 * 1200), 1200)
    pixel = rng.permuted(pixel.reshape(20, -1), axis=1).ravel()
    t = flash * 5000 + np.sort(rng.integers(0, 2000, (20, 1200))).ravel()
    return array_of(t, 20 + pixel % 40, 20 + pixel // 40, flash % 2)


def lamp(side, flash_us, flashes):
    """A square at (30, 30) whose every pixel fires once, within `flash_us`, as it turns every 5 ms."""
    flash, pixel = np.divmod(np.arange(flashes * side**2), side**2)
    t = flash * 5000 + np.random.default_rng(0).integers(0, flash_us, len(flash))
    order = np.argsort(t, kind="stable")
    return array_of(t[order], 30 + pixel[order] % side, 30 + pixel[order] // side, flash[order] % 2)


def mixed(*arrays):
    joined = np.concatenate(arrays)
    return joined[np.argsort(joined["t"], kind="stable")]


def added(array, size=SIZE, rate=4, **options):
    return upsample_temporal(stream_of(array, size), rate, added_only=True, **options).to_array()


def motion_rows(array, size=SIZE, **options):
    tables = []
    added(array, size, 1, on_motion=tables.append, **options)
    return np.concatenate(tables)


def velocities(rows):
    return rows["vx"] + 1j * rows["vy"]
