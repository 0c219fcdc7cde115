"""The random scenes and sensors that the rate networks learn from.

Networks see times only in units of the local tempo, so one speed stands for all, and the sensors' time
constants vary against it instead. The ranges cover what DVS128, DAVIS and ATIS recordings show.
"""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from evsr.events import Events
from evsr.training import scenes
from evsr.training.scenes import TEXELS, Layer, Scene
from evsr.training.simulator import Sensor, record

SIDE = 84
PIXEL_US = 10_000
"""The time in which a scene typically moves by one pixel."""

_SPEED = 1e6 / PIXEL_US
_TEXTURES = 60
_ZOOMS = (1, 1, 1, 1, 1.5, 2, 3)


@dataclass(frozen=True)
class Clip:
    events: Events
    noise: np.ndarray
    """Which of them the scene did not cause."""
    twin: Events | None
    """What a more sensitive sensor saw of the same scene, without noise."""
    coarse: Events | None
    """The same for a sensor whose pixels each collect the light of `pooled` of these a side."""
    pooled: int


def between(rng: np.random.Generator, low: float, high: float) -> float:
    """Log-uniform."""
    return float(low * (high / low) ** rng.random())


def clip(seed: int) -> Clip:
    rng = np.random.default_rng([seed, 3])
    clean = rng.random() < 0.2
    duration_us = int(rng.uniform(30, 55) * PIXEL_US)
    scene = _still_life(rng, duration_us) if clean and rng.random() < 0.6 else _scene(rng, duration_us, clean)
    sensor = _ideal_sensor(rng) if clean else _real_sensor(rng)
    quiet = replace(sensor, noise_hz=0)

    def watch(scene: Scene, sensor: Sensor, side: int = SIDE) -> Events:
        return Events.join(record(scene, duration_us, sensor, (side, side), int(rng.integers(1 << 62))))

    signal, noise = watch(scene, quiet), watch(Scene(SIDE, SIDE, (scenes.plain(),)), sensor)
    events = Events.join([signal, noise])
    order = np.argsort(events.t, kind="stable")
    twin = watch(scene, replace(quiet, contrast=sensor.contrast / 2)) if rng.random() < 0.25 else None
    pooled = int(rng.integers(2, 4))
    coarse = watch(scene, quiet, SIDE // pooled) if clean else None
    return Clip(events[order], order >= len(signal), twin, coarse, pooled)


def background(side: int, duration_us: int, per_pixel: float, rng: np.random.Generator) -> Events:
    """About this many events of noise for each pixel: shot noise, a steady leak, or both."""
    rate_hz, leaking = per_pixel * 1e6 / duration_us, rng.choice([0, 0, rng.random()])
    echoes = rng.random(2) * rng.choice([0, 0, 0.7])
    sensor = Sensor(
        noise_hz=rate_hz * (1 - leaking),
        noise_mismatch=max(rng.uniform(-0.5, 1.5), 0),
        noise_on=max(rng.uniform(0.2, 0.95), 0.5),
        leak_hz=rate_hz * leaking,
        echoes=(echoes[0], echoes[1]),
        echo_us=between(rng, 1e-4, 1e-2) * duration_us,
    )
    scene = Scene(side, side, (scenes.plain(),))
    return Events.join(record(scene, duration_us, sensor, seed=int(rng.integers(1 << 62))))


def _ideal_sensor(rng: np.random.Generator) -> Sensor:
    return Sensor(between(rng, 0.15, 0.35), mismatch=rng.uniform(0.02, 0.08), settled=rng.random() < 0.2)


def _real_sensor(rng: np.random.Generator) -> Sensor:
    def sometimes(chance: float, low: float, high: float) -> float:
        return between(rng, low, high) if rng.random() < chance else 0.0

    echoes = (between(rng, 0.1, 0.8), between(rng, 0.05, 0.5)) if rng.random() < 0.3 else (0.0, 0.0)
    return Sensor(
        contrast=between(rng, 0.13, 0.5),
        off_ratio=between(rng, 0.7, 1.4),
        mismatch=between(rng, 0.05, 0.35),
        flutter=between(rng, 0.04, 0.4),
        lag_us=PIXEL_US * between(rng, 0.03, 1.0),
        dark_lag=sometimes(0.5, 0.3, 1),
        refractory_us=PIXEL_US * between(rng, 0.02, 1.2),
        jitter_us=PIXEL_US * between(rng, 0.02, 0.5),
        straggle_us=PIXEL_US * sometimes(0.6, 0.03, 0.8),
        echoes=echoes if rng.random() < 0.7 else echoes[::-1],
        echo_us=PIXEL_US * between(rng, 0.02, 0.4),
        noise_hz=_SPEED * between(rng, 2e-4, 2e-2),
        noise_mismatch=rng.uniform(0.1, 1.5),
        noise_on=rng.uniform(0.3, 0.95),
        settled=True,
    )


def _still_life(rng: np.random.Generator, duration_us: int) -> Scene:
    """Sharp, flat shapes, as in the rendered scenes that event simulators are given."""
    picture = scenes.texture(
        (140, 140), int(rng.integers(1 << 30)), between(rng, 1.5, 5), 2.0, between(rng, 0.1, 0.35)
    )
    detour = _detour(rng, duration_us, 0.8)
    return Scene(
        SIDE, SIDE, (Layer(picture, _point(rng, 0.3, 0.7), (0, 0), rng.normal(0, 0.04), None, detour),)
    )


def _scene(rng: np.random.Generator, duration_us: int, clean: bool) -> Scene:
    """Things before a backdrop, through one lens. Either the camera moves, or only the things."""
    zoom = float(rng.choice(_ZOOMS[:5] if clean else _ZOOMS))
    blur = zoom * between(rng, 0.2, 0.5 if clean else 0.9)
    panning = rng.random() < (0.8 if clean else 0.5)
    shake = _detour(rng, duration_us, 1.0) if panning else None
    backdrop = _picture(rng, zoom, blur) if rng.random() < 0.75 else np.full((2, 2), between(rng, 0.15, 1))
    spin_hz = rng.normal(0, 0.04) if panning else 0.0
    layers = [Layer(backdrop.astype(np.float32), _point(rng, -0.2, 1.2), (0, 0), spin_hz, None, shake)]
    for _ in range(rng.integers(0, 3) if panning and backdrop.size > 4 else rng.integers(2, 6)):
        opacity = scenes.blurred(_outline(rng, zoom), blur)
        side = len(opacity)
        plain = np.full(opacity.shape, between(rng, 0.08, 1.2), np.float32)
        picture = plain if rng.random() < 0.5 else _picture(rng, zoom, blur)[:side, :side].copy()
        fixed = panning and rng.random() < 0.7
        detour = shake if fixed else _detour(rng, duration_us, between(rng, 0.4, 1.5))
        spin_hz = 0.0 if fixed or rng.random() < 0.5 else rng.normal(0, 15 / side)
        layers.append(Layer(picture, _point(rng, 0.15, 0.85), (0, 0), spin_hz, opacity, detour))
    flicker = between(rng, 0.02, 0.4) if not clean and rng.random() < 0.15 else 0.0
    return Scene(SIDE, SIDE, tuple(layers), flicker, _SPEED * between(rng, 0.1, 1) / max(1, 15 * flicker))


def _point(rng: np.random.Generator, low: float, high: float) -> scenes.Vector:
    return SIDE * rng.uniform(low, high), SIDE * rng.uniform(low, high)


def _detour(rng: np.random.Generator, duration_us: int, haste: float) -> np.ndarray:
    """A path that is straight, curves, swings back and forth, or suddenly stops, starts or rebounds."""
    time = np.linspace(0, 1, 101)
    velocity = np.ones(len(time), complex)
    kind = rng.random()
    if kind < 0.25:
        velocity *= np.exp(1j * rng.normal(0, 2) * time) * (1 + rng.uniform(-0.7, 0.7) * (time - 0.5))
    elif kind < 0.5:
        phase = 2 * np.pi * (between(rng, 0.4, 2) * time + rng.random())
        velocity = 1.2 * (np.cos(phase) + 1j * rng.normal(0, 0.25) * np.sin(phase))
    elif kind < 0.7:
        for moment in rng.uniform(0.2, 0.8, 2):
            velocity[time > moment] = rng.choice([0, 1, -1, -1, 1j]) * rng.uniform(0.5, 1)
        velocity = velocity[::-1] if rng.random() < 0.5 else velocity
    # People hold cameras level, so motion along an axis is commoner than chance.
    angle = rng.uniform(0, 4) if rng.random() < 0.7 else rng.integers(4) + rng.normal(0, 0.07)
    path = np.cumsum(velocity) * 1j**angle * haste * duration_us / PIXEL_US / 100
    path -= path.mean()
    return np.column_stack([time * duration_us, path.real, path.imag])


def _outline(rng: np.random.Generator, zoom: float) -> np.ndarray:
    """The opacity of an ellipse, a box, a rod, or the rim of one of those."""
    radius = min(zoom * between(rng, 4, 26), 32)
    side = 2 * int(1.42 * radius + 3 * zoom) * TEXELS
    offsets = (np.arange(side) + 0.5 - side / 2) / TEXELS
    angle = rng.uniform(0, np.pi) if rng.random() < 0.6 else rng.integers(2) * np.pi / 2 + rng.normal(0, 0.1)
    point = (offsets + 1j * offsets[:, None]) * np.exp(1j * angle)
    width = max(radius * between(rng, 0.05, 1) ** 0.7, 0.6)
    if rng.random() < 0.4:
        depth = (1 - np.hypot(point.real / radius, point.imag / width)) * width
    else:
        depth = np.minimum(radius - abs(point.real), width - abs(point.imag))
    if rng.random() < 0.25:
        depth = np.minimum(depth, zoom * between(rng, 1, 4) - depth)
    return np.clip(TEXELS * depth + 0.5, 0, 1).astype(np.float32)


def _picture(rng: np.random.Generator, zoom: float, blur: float) -> np.ndarray:
    """Mostly fallen leaves; else a grating, a checkerboard or a line drawing."""
    kind = rng.random()
    picture = _leaves(int(rng.integers(_TEXTURES)), zoom)
    if kind < 0.12:
        offsets = np.arange(len(picture)) * 2 * np.pi / (TEXELS * zoom * between(rng, 5, 40))
        point = (offsets + 1j * offsets[:, None]) * np.exp(1j * rng.normal(0, 0.4))
        wave = np.sin(point.real) * (np.sin(point.imag) if rng.random() < 0.5 else 1)
        picture = np.exp(np.clip(wave * between(rng, 1, 20), -1, 1) * 0.7 - 0.7)
    elif kind < 0.27:
        picture = scenes.blurred(np.log(picture), 0.5 * zoom)
        picture = np.exp(-2 * np.minimum(np.hypot(*np.gradient(picture)) * 6 * zoom, 1))
    return scenes.blurred(picture ** between(rng, 0.35, 1.3), blur)


@cache
def _leaves(seed: int, zoom: float) -> np.ndarray:
    """Shapes of all sizes, with faint, fine detail on them."""
    rng = np.random.default_rng([seed, 4])
    shapes = scenes.texture((140, 140), seed, zoom * between(rng, 2, 14) * zoom**-0.4, 2.0, 0)
    return shapes * scenes.texture((140, 140), seed + _TEXTURES, 2.5 * zoom, between(rng, 0.02, 0.6), 0)
