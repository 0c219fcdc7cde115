"""The random scenes and sensors that the shipped networks learn from.

Networks see times only in units of the local tempo, so one speed stands for all, and the sensors' time
constants vary against it instead.
"""

from dataclasses import replace
from functools import cache

import numpy as np

from evsr.events import Events
from evsr.training import scenes
from evsr.training.simulator import Sensor, record

_TEXTURES = 160
_TEXTURE_SIDE = 192


def _between(rng: np.random.Generator, low: float, high: float) -> float:
    """Log-uniform."""
    return float(low * (high / low) ** rng.random())


def _vector(rng: np.random.Generator, length: float) -> scenes.Vector:
    point = length * np.exp(2j * np.pi * rng.random())
    return point.real, point.imag


@cache
def _texture(seed: int, sharp: bool) -> np.ndarray:
    rng = np.random.default_rng([seed, sharp])
    grain, blur = (
        (_between(rng, 2.5, 7), _between(rng, 0.1, 0.4))
        if sharp
        else (_between(rng, 2, 12), _between(rng, 0.2, 1.5))
    )
    return scenes.texture((_TEXTURE_SIDE, _TEXTURE_SIDE), seed, grain, 2.0, blur)


def _scene(rng: np.random.Generator, side: int, speed: float, sharp: bool) -> scenes.Scene:
    picture = _texture(int(rng.integers(_TEXTURES)), sharp) ** np.float32(
        _between(rng, 0.8, 1.2) if sharp else _between(rng, 0.4, 1.6)
    )
    x, y = side / 2 + rng.uniform(-0.5, 0.5, 2) * (_TEXTURE_SIDE - side)
    layers = [scenes.Layer(picture, (x, y), _vector(rng, speed), rng.normal() * speed / 2500)]
    if not sharp and rng.random() < 0.3:
        velocity, spin_hz = _vector(rng, speed * _between(rng, 0.5, 1.5)), rng.normal() * speed / side / 8
        seed, grain = int(rng.integers(1 << 30)), _between(rng, 2, 8)
        layers.append(scenes.disc(side / 3, (side / 2, side / 2), velocity, spin_hz, seed, grain))
    return scenes.Scene(side, side, tuple(layers))


def _noisy_sensor(rng: np.random.Generator, speed: float) -> Sensor:
    """The scene moves as if at a second random speed, against which the pixels' time constants are drawn."""
    stretch = _between(rng, 15, 1500) / speed
    return Sensor(
        contrast=_between(rng, 0.12, 0.5),
        off_ratio=_between(rng, 0.75, 1.33),
        mismatch=_between(rng, 0.03, 0.3),
        flutter=_between(rng, 0.03, 0.3),
        lag_us=stretch * _between(rng, 100, 5000),
        refractory_us=stretch * _between(rng, 50, 3000),
        jitter_us=min(_between(rng, 0.02, 0.6) * 1e6 / speed, stretch * _between(rng, 300, 10_000)),
        noise_hz=_between(rng, 0.05, 5) / stretch,
        hot_pixels=int(rng.random() < 0.2),
        hot_hz=_between(rng, 20, 500) / stretch,
        settled=True,
    )


def fine_recording(seed: int, side: int) -> Events:
    """What an imperfect sensor records, for shrinking and restoring."""
    rng = np.random.default_rng([seed, 1])
    speed = _between(rng, 15, 1500)
    duration_us = int(rng.uniform(6, 30) / speed * 1e6)
    scene = _scene(rng, side, speed, sharp=rng.random() < 0.2)
    events = Events.join(record(scene, duration_us, _noisy_sensor(rng, speed), seed=seed))
    if rng.random() < 0.3:
        events = events[rng.random(len(events)) < rng.uniform(0.5, 1)]
    if rng.random() < 0.15:
        events = Events(events.t // 1000 * 1000, events.x, events.y, events.p)
    return events


def twin_recordings(seed: int, side: int) -> tuple[Events, Events]:
    """What two sensors record of one scene: one with `side` pixels a side, and one with twice as many.

    The first one's noise is copied to the second, so that a network learns to carry noise over rather than to
    spend its share of events on the scene.
    """
    rng = np.random.default_rng([seed, 2])
    speed = _between(rng, 50, 160)
    duration_us = int(rng.uniform(15, 45) / speed * 1e6)
    clean = rng.random() < 0.88
    scene = _scene(rng, 2 * side, speed, sharp=clean or rng.random() < 0.2)
    sensor = Sensor(_between(rng, 0.15, 0.35), mismatch=rng.uniform(0.02, 0.07), settled=rng.random() < 0.1)
    sensor = sensor if clean else _noisy_sensor(rng, speed)
    quiet = replace(sensor, noise_hz=0, hot_pixels=0)
    coarse, fine = (
        Events.join(record(scene, duration_us, quiet, (n * side, n * side), 3 * seed + n)) for n in (1, 2)
    )
    noise = Events.join(
        record(scenes.Scene(side, side, (scenes.plain(),)), duration_us, sensor, seed=3 * seed)
    )
    copies = [Events(noise.t, 2 * noise.x + dx, 2 * noise.y + dy, noise.p) for dx in (0, 1) for dy in (0, 1)]
    return Events.join([coarse, noise]).in_time_order(), Events.join([fine, *copies]).in_time_order()
