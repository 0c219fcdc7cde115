"""An event sensor that watches a scene."""

import math
from dataclasses import dataclass

import numpy as np

from evsr.events import Events, Stream
from evsr.runtime.jit import kernel
from evsr.training.scenes import Scene, Size

_STEP_PIXELS = 0.3  # Log brightness is taken as linear in time while the scene moves this far.


@dataclass(frozen=True)
class Sensor:
    """The defaults are an ideal sensor."""

    contrast: float = 0.2
    """The change of log brightness that fires an event."""
    off_ratio: float = 1.0
    """The OFF threshold over the ON threshold."""
    mismatch: float = 0.0
    """The standard deviation of the log of each pixel's thresholds."""
    flutter: float = 0.0
    """The same, from one event to the next."""
    lag_us: float = 0.0
    """The photoreceptor's time constant."""
    dark_lag: float = 0.0
    """The time constant is divided by brightness to this power, so dark things trail."""
    refractory_us: float = 0.0
    """How long a pixel is blind after an event; the change in that time is lost."""
    jitter_us: float = 0.0
    """The standard deviation of timestamps."""
    straggle_us: float = 0.0
    """The median of a further, log-normal delay, which differs between pixels as well as between events."""
    echoes: tuple[float, float] = (0.0, 0.0)
    """The chances that an OFF and an ON event are followed by one of the other polarity, as on a DVS128."""
    echo_us: float = 700.0
    noise_hz: float = 0.0
    """Background events per pixel and second."""
    noise_mismatch: float = 0.0
    """The standard deviation of the log of each pixel's share of them."""
    noise_on: float = 0.5
    """The share of them that is ON."""
    leak_hz: float = 0.0
    """ON events per pixel and second that come at each pixel's own steady pace, as its reset leaks."""
    hot_pixels: int = 0
    hot_hz: float = 500.0
    """ON events per hot pixel and second."""
    settled: bool = False
    """Start each pixel anywhere between its thresholds, as in the middle of a recording."""


IDEAL = Sensor()
TYPICAL = Sensor(mismatch=0.1, flutter=0.05, refractory_us=100, jitter_us=100, noise_hz=0.5, settled=True)


def record(
    scene: Scene, duration_us: int, sensor: Sensor = IDEAL, size: Size | None = None, seed: int = 0
) -> Stream:
    """The events from time 0 up to `duration_us`, held in memory.

    The sensor sees the whole scene with `size` pixels, by default one for each of the scene's.
    """
    width, height = size or (scene.width, scene.height)
    rng = np.random.default_rng(seed)
    signal = _watch(scene, duration_us, sensor, (width, height), rng)
    t = signal.t + np.rint(rng.normal(0, sensor.jitter_us, len(signal))).astype(np.int64)
    if sensor.straggle_us:
        slowness = rng.normal(0, 0.5, (height, width))[signal.y, signal.x]
        t += (sensor.straggle_us * rng.lognormal(slowness, 0.9)).astype(np.int64)
    events = Events.join([Events(t, *signal.columns[1:]), _noise(duration_us, sensor, (width, height), rng)])
    if sensor.leak_hz:
        events = Events.join([events, _leaks(duration_us, sensor, (width, height), rng)])
    if any(sensor.echoes):
        events = Events.join([events, _echoes(events, sensor, (width, height), rng)])
    events = events[(events.t >= 0) & (events.t < duration_us)].in_time_order()
    return Stream(width, height, lambda: [events], "simulated", len(events))


def _watch(scene: Scene, duration_us: int, sensor: Sensor, size: Size, rng: np.random.Generator) -> Events:
    travel = scene.top_speed * duration_us / 1e6 * size[0] / scene.width
    flashes = scene.flicker_hz * duration_us / 1e6 if scene.flicker else 0
    steps = max(1, math.ceil(travel / _STEP_PIXELS), math.ceil(6 * flashes))
    step_us = duration_us / steps
    before = np.log(scene.frame(0, size), dtype=np.float64)
    spread = sensor.mismatch * (
        0.8 * rng.normal(size=before.shape) + 0.6 * rng.normal(size=(2, *before.shape))
    )
    thresholds = sensor.contrast * np.exp(spread) * np.reshape([sensor.off_ratio, 1.0], (2, 1, 1))
    level = before + (rng.uniform(-thresholds[1], thresholds[0]) if sensor.settled else 0.0)
    wakes_us = np.full(before.shape, -1.0)
    parts = []
    for step in range(steps):
        light = np.log(scene.frame((step + 1) * step_us, size), dtype=np.float64)
        haste = np.exp(sensor.dark_lag * light) if sensor.dark_lag else 1.0
        follow = -np.expm1(-step_us * haste / sensor.lag_us) if sensor.lag_us else 1.0
        after = before + follow * (light - before)
        room = int((np.abs(after - level) / thresholds.min(axis=0)).astype(np.int64).sum())
        flutter = np.exp(sensor.flutter * rng.normal(size=2 * room + 16))
        fired = Events.empty(len(flutter))
        times_us = step * step_us, step_us, float(sensor.refractory_us)
        count = _fire((before, after), times_us, (thresholds, level, wakes_us), flutter, fired.columns)
        parts.append(fired[:count])
        before = after
    return Events.join(parts)


@kernel
def _fire(
    light: tuple[np.ndarray, np.ndarray],
    times_us: tuple[float, float, float],
    pixels: tuple[np.ndarray, np.ndarray, np.ndarray],
    flutter: np.ndarray,
    fired: tuple[np.ndarray, ...],
) -> int:
    """Fire while log brightness goes from `before` to `after`. `level` is what each pixel remembers."""
    (before, after), (start_us, step_us, refractory_us) = light, times_us
    (thresholds, level, wakes_us), (t, xs, ys, p) = pixels, fired
    count = 0
    for y in range(before.shape[0]):
        for x in range(before.shape[1]):
            slope = (after[y, x] - before[y, x]) / step_us
            now_us = 0.0
            while count < len(t) and wakes_us[y, x] < start_us + step_us:
                if wakes_us[y, x] >= 0:
                    now_us = max(0.0, wakes_us[y, x] - start_us)
                    level[y, x] += before[y, x] + slope * now_us
                    wakes_us[y, x] = -1.0
                on = int(after[y, x] > level[y, x])
                sign = 2 * on - 1
                crossing = level[y, x] + sign * thresholds[on, y, x]
                if sign * (after[y, x] - crossing) < 0:
                    break
                if sign * slope > 0:
                    now_us = max(now_us, (crossing - before[y, x]) / slope)
                t[count], xs[count], ys[count], p[count] = int(start_us + now_us), x, y, on
                # While the pixel is blind, `level` holds only the error that its reset will have.
                level[y, x] = sign * thresholds[on, y, x] * (flutter[count] - 1)
                wakes_us[y, x] = start_us + now_us + refractory_us
                count += 1
    return count


def _noise(duration_us: int, sensor: Sensor, size: Size, rng: np.random.Generator) -> Events:
    pixels = size[0] * size[1]
    background = rng.integers(0, pixels, rng.poisson(sensor.noise_hz * pixels * duration_us / 1e6))
    if sensor.noise_mismatch:
        shares = rng.lognormal(0, sensor.noise_mismatch, pixels)
        background = rng.choice(pixels, len(background), p=shares / shares.sum())
    hot = rng.choice(pixels, sensor.hot_pixels, replace=False)
    hot = np.repeat(hot, rng.poisson(sensor.hot_hz * duration_us / 1e6, len(hot)))
    y, x = np.divmod(np.concatenate([background, hot]), size[0])
    p = np.concatenate([rng.integers(0, 2, len(background)), np.ones(len(hot), np.int64)])
    if sensor.noise_on != 0.5:
        p[: len(background)] = rng.random(len(background)) < sensor.noise_on
    return Events(rng.integers(0, duration_us, len(p)), x, y, p)


def _leaks(duration_us: int, sensor: Sensor, size: Size, rng: np.random.Generator) -> Events:
    periods_us = 1e6 / sensor.leak_hz * rng.lognormal(0, 0.4, size[0] * size[1])
    pixel = np.repeat(np.arange(len(periods_us)), (duration_us / periods_us).astype(int) + 1)
    nth = np.arange(len(pixel)) - pixel.searchsorted(pixel)
    cycles = nth + rng.random(len(periods_us))[pixel] + rng.normal(0, 0.1, len(pixel))
    return Events(cycles * periods_us[pixel], pixel % size[0], pixel // size[0], np.ones(len(pixel)))


def _echoes(events: Events, sensor: Sensor, size: Size, rng: np.random.Generator) -> Events:
    proneness = rng.lognormal(-0.125, 0.5, size[::-1])[events.y, events.x]
    first = events[rng.random(len(events)) < np.array(sensor.echoes)[events.p] * proneness]
    delays_us = (sensor.echo_us * rng.lognormal(0, 0.45, len(first))).astype(np.int64)
    return Events(first.t + delays_us, first.x, first.y, 1 - first.p)
