"""Moving scenes whose every frame and velocity is known.

Positions are in scene pixels from the top left corner, so pixel (0, 0) has its centre at (0.5, 0.5).
Velocities are px/s, positive right and down, and a positive spin turns right into down.
"""

import math
from dataclasses import dataclass

import numpy as np

from evsr.runtime.jit import kernel

TEXELS = 2
"""Texture elements along one scene pixel."""

Size = tuple[int, int]
Vector = tuple[float, float]


@dataclass(frozen=True)
class Layer:
    """A rigid picture that slides, and spins about its own middle, which is at `centre` at time 0.

    `brightness` is positive and linear, with `TEXELS` elements to a pixel. `opacity` has the same shape and
    runs from 0 to 1; without it the layer is a backdrop, mirrored endlessly at its edges. `detour` has
    rows of a time in µs and an offset in x and y, between which the layer also moves in straight lines.
    """

    brightness: np.ndarray
    centre: Vector
    velocity: Vector = (0.0, 0.0)
    spin_hz: float = 0.0
    opacity: np.ndarray | None = None
    detour: np.ndarray | None = None

    def centre_at(self, t_us: float) -> complex:
        centre = complex(*self.centre) + complex(*self.velocity) * t_us / 1e6
        if self.detour is None:
            return centre
        return centre + np.interp(t_us, self.detour[:, 0], self.detour[:, 1] + 1j * self.detour[:, 2])

    @property
    def top_speed(self) -> float:
        """Of the centre, in px/s."""
        legs = np.array([[1, 0, 0]]) if self.detour is None else np.diff(self.detour, axis=0)
        return math.hypot(*self.velocity) + 1e6 * float((np.hypot(*legs.T[1:]) / legs[:, 0]).max())


@dataclass(frozen=True)
class Scene:
    """Layers from back to front; the first is a backdrop. The light's logarithm swings by ± `flicker`."""

    width: int
    height: int
    layers: tuple[Layer, ...]
    flicker: float = 0.0
    flicker_hz: float = 100.0

    def frame(self, t_us: float, size: Size | None = None) -> np.ndarray:
        """The mean brightness, `(height, width)`, in each pixel of a sensor of `size` that sees it all."""
        width, height = size or (self.width, self.height)
        samples = math.ceil(TEXELS * self.width / width)
        pitch_x, pitch_y = self.width / (width * samples), self.height / (height * samples)
        canvas = np.zeros((height * samples, width * samples), np.float32)
        for layer in self.layers:
            # Points are complex numbers here, so that a product is a rotation.
            centre = layer.centre_at(t_us)
            turn = TEXELS * np.exp(-2j * np.pi * layer.spin_hz * t_us / 1e6)
            middle = complex(layer.brightness.shape[1] - 1, layer.brightness.shape[0] - 1) / 2
            corner = middle + turn * (complex(pitch_x, pitch_y) / 2 - centre)
            backdrop = layer.opacity is None
            brightness = np.ascontiguousarray(layer.brightness, np.float32)
            opacity = brightness if backdrop else np.ascontiguousarray(layer.opacity, np.float32)
            _composite(canvas, brightness, opacity, backdrop, (corner, turn * pitch_x, turn * pitch_y * 1j))
        frame = np.zeros((height, width), np.float32)
        _pool(canvas, samples, frame)
        return frame * np.float32(math.exp(self.flicker * math.sin(2e-6 * math.pi * self.flicker_hz * t_us)))

    @property
    def top_speed(self) -> float:
        """An upper bound on the speed of anything in view, in px/s, while spinning backdrops stay centred."""
        speeds = []
        for layer in self.layers:
            extent = (
                (self.width, self.height) if layer.opacity is None else np.divide(layer.opacity.shape, TEXELS)
            )
            speeds.append(layer.top_speed + math.pi * abs(layer.spin_hz) * math.hypot(*extent))
        return max(speeds)


@kernel(fastmath=True)
def _composite(
    canvas: np.ndarray,
    brightness: np.ndarray,
    opacity: np.ndarray,
    backdrop: bool,
    placement: tuple[complex, complex, complex],
) -> None:
    corner, across, down = placement
    right, bottom = brightness.shape[1] - 1, brightness.shape[0] - 1
    for row in range(canvas.shape[0]):
        for column in range(canvas.shape[1]):
            u = corner.real + row * down.real + column * across.real
            v = corner.imag + row * down.imag + column * across.imag
            if not (0 <= u < right and 0 <= v < bottom):
                if not backdrop:
                    continue
                u = abs(u - 2 * right * np.floor(u / (2 * right) + 0.5))
                v = abs(v - 2 * bottom * np.floor(v / (2 * bottom) + 0.5))
            x, y = min(int(u), right - 1), min(int(v), bottom - 1)
            value = _blend(brightness, x, y, u - x, v - y)
            cover = 1.0 if backdrop else _blend(opacity, x, y, u - x, v - y)
            canvas[row, column] += cover * (value - canvas[row, column])


@kernel(inline="always", fastmath=True)
def _blend(picture: np.ndarray, x: int, y: int, u: float, v: float) -> float:
    left, right, top, bottom = np.uint32(x), np.uint32(x + 1), np.uint32(y), np.uint32(y + 1)
    upper = picture[top, left] + u * (picture[top, right] - picture[top, left])
    lower = picture[bottom, left] + u * (picture[bottom, right] - picture[bottom, left])
    return upper + v * (lower - upper)


@kernel
def _pool(canvas: np.ndarray, samples: int, frame: np.ndarray) -> None:
    for row in range(canvas.shape[0]):
        y = row // samples
        for x in range(frame.shape[1]):
            total = 0.0
            for column in range(x * samples, (x + 1) * samples):
                total += canvas[row, column]
            frame[y, x] += total / (samples * samples)


def texture(
    size: Size, seed: int = 0, grain: float = 8.0, depth: float = 2.0, blur: float = 0.4
) -> np.ndarray:
    """Fallen leaves: overlapping ellipses and boxes of all sizes, which have the edges of natural images.

    `grain` is the smallest radius and `blur` the lens's standard deviation, both in pixels. Log brightness
    lies between `-depth` and 0.
    """
    rng = np.random.default_rng(seed)
    width, height = size[0] * TEXELS, size[1] * TEXELS
    picture = np.full((height, width), math.exp(-depth / 2), np.float32)
    count = math.ceil(size[0] * size[1] / (10 * grain**2))
    for radius in TEXELS * grain * np.linspace(0.01, 1, count) ** -0.5:
        x, y, angle, slimness, shade, kind = rng.random(6)
        x, y, reach = x * width, y * height, 1.5 * radius
        rows, columns = (
            slice(max(0, int(at - reach)), min(side, int(at + reach) + 1))
            for at, side in ((y, height), (x, width))
        )
        v, u = np.ogrid[rows, columns]
        point = (u - x + 1j * (v - y)) * np.exp(1j * np.pi * angle)
        along, aside = np.abs(point.real), np.abs(point.imag) / (1 - 0.85 * slimness)
        distance = np.hypot(along, aside) if kind < 0.5 else np.maximum(along, aside)
        cover = np.clip((radius - distance) * (1 - 0.5 * slimness) + 0.5, 0, 1)
        picture[rows, columns] += cover * (math.exp(-depth * shade) - picture[rows, columns])
    return blurred(picture, blur)


def blurred(picture: np.ndarray, sigma: float) -> np.ndarray:
    """Blur a layer's picture with a Gaussian of `sigma` scene pixels."""
    reach = math.ceil(3 * sigma * TEXELS)
    taps = np.exp(-0.5 * (np.arange(-reach, reach + 1) / max(sigma * TEXELS, 1e-3)) ** 2)
    for _ in range(2):
        padded = np.pad(picture, ((reach, reach), (0, 0)), "edge")
        picture = np.lib.stride_tricks.sliding_window_view(padded, len(taps), 0) @ (taps / taps.sum())
        picture = picture.T
    return np.ascontiguousarray(picture, np.float32)


def plain(brightness: float = 0.4) -> Layer:
    """A still, featureless backdrop."""
    return Layer(np.full((2, 2), brightness, np.float32), (0.0, 0.0))


def disc(
    radius: float,
    centre: Vector,
    velocity: Vector = (0, 0),
    spin_hz: float = 0,
    seed: int = 0,
    grain: float = 3.0,
) -> Layer:
    """A round, textured object."""
    side = 2 * math.ceil(radius) + 2
    offsets = (np.arange(side * TEXELS) + 0.5) / TEXELS - side / 2
    opacity = np.clip((radius - np.hypot(*np.ix_(offsets, offsets))) + 0.5, 0, 1).astype(np.float32)
    return Layer(texture((side, side), seed, grain), centre, velocity, spin_hz, opacity)


def moving_texture(
    size: Size, velocity: Vector, spin_hz: float = 0, seed: int = 0, grain: float = 4.0
) -> Scene:
    """A texture that fills the view, and spins about the point that starts in the middle."""
    picture = texture((2 * size[0], 2 * size[1]), seed, grain)
    return Scene(*size, (Layer(picture, (size[0] / 2, size[1] / 2), velocity, spin_hz),))


def rotating_disc(size: Size, spin_hz: float, seed: int = 0) -> Scene:
    """A textured disc in the middle, 90% as wide as the shorter side, at `spin_hz` turns a second."""
    return Scene(*size, (plain(), disc(0.45 * min(size), (size[0] / 2, size[1] / 2), (0, 0), spin_hz, seed)))


def opposite_movers(size: Size, velocity: Vector, seed: int = 0) -> Scene:
    """Two discs: at `velocity` from (30%, 25%) of the view, and at its opposite from (70%, 75%)."""
    width, height = size
    radius = 0.22 * min(size)
    upper = disc(radius, (0.3 * width, 0.25 * height), velocity, seed=2 * seed)
    lower = disc(radius, (0.7 * width, 0.75 * height), (-velocity[0], -velocity[1]), seed=2 * seed + 1)
    return Scene(width, height, (plain(), upper, lower))


def moving_edge(size: Size, velocity: Vector, start: Vector = (0, 0), depth: float = 1.0) -> Scene:
    """A straight edge through `start`, square to `velocity`, that raises log brightness by `depth`."""
    side = 2 * math.ceil(math.hypot(*size) + math.hypot(*start))
    offsets = (np.arange(2 * side * TEXELS) + 0.5) / TEXELS - side
    ahead = np.add.outer(offsets * velocity[1], offsets * velocity[0]) / math.hypot(*velocity)
    brightness = np.exp(-depth * np.clip(ahead + 0.5, 0, 1)).astype(np.float32)
    return Scene(*size, (Layer(brightness, start, velocity),))
