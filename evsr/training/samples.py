"""Build the simulated sample recordings: `python -m evsr.training.samples FOLDER`."""

import argparse
from pathlib import Path

import numpy as np

import evsr
from evsr.events import Stream
from evsr.training.scenes import TEXELS, Layer, Scene, Vector, plain
from evsr.training.simulator import Sensor, record

NAMES = ("shapes.aedat", "shapes.aedat4", "shapes.h5")
_DURATION_US = 1_000_000
# As rough as a DVS128: about one event for each passing edge, with echoes, stragglers and background noise.
_SENSOR = Sensor(
    contrast=0.42,
    mismatch=0.25,
    flutter=0.2,
    lag_us=2000,
    refractory_us=1000,
    jitter_us=1500,
    straggle_us=1500,
    echoes=(0.15, 0.05),
    noise_hz=0.6,
    noise_mismatch=0.7,
    noise_on=0.75,
    hot_pixels=1,
    settled=True,
)


def shapes() -> Stream:
    """One second of a spinning star, a drifting ring and a tumbling square, on a 128x128 sensor."""
    star = _shape(_star(_points(36), 34), 1.0, (44, 48), (8, 4), spin_hz=0.3)
    ring = _shape(5 - np.abs(np.abs(_points(20)) - 13), 0.15, (22, 106), (56, 2))
    corners = _points(14)
    square = _shape(12 - np.maximum(abs(corners.real), abs(corners.imag)), 0.15, (107, 84), (-2, -62), -0.4)
    recording = record(Scene(128, 128, (plain(0.4), star, ring, square)), _DURATION_US, _SENSOR)
    return recording.derive(recording.chunks, {"step": "simulate", "scene": "shapes"})


def _points(radius: int) -> np.ndarray:
    """The centres of a square picture's texels, in pixels from its middle, as complex numbers."""
    offsets = (np.arange(2 * radius * TEXELS) + 0.5) / TEXELS - radius
    return offsets + 1j * offsets[:, None]


def _star(points: np.ndarray, radius: float) -> np.ndarray:
    """How deep each point lies in a five-pointed star, which is wherever four of five half-planes meet."""
    normals = np.exp(2j * np.pi * np.arange(5) / 5)
    depths = radius * np.cos(0.4 * np.pi) - (points[..., None] * normals).imag
    return np.sort(depths, axis=-1)[..., 1]


def _shape(depth: np.ndarray, shade: float, centre: Vector, velocity: Vector, spin_hz: float = 0) -> Layer:
    opacity = np.clip(depth + 0.5, 0, 1)
    return Layer(np.full(depth.shape, shade), centre, velocity, spin_hz, opacity)


def build(folder: Path) -> None:
    recording = shapes()
    for name in NAMES:
        evsr.write(recording, folder / name)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    build(parser.parse_args().folder)
