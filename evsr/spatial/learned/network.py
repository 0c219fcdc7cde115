"""The small networks that turn an event's neighbourhood into smooth fields over its pixel.

They run in 16-bit integers, which is four times faster than floats and does not depend on the batch.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from evsr.errors import DataError
from evsr.models import Model
from evsr.runtime.jit import kernel
from evsr.runtime.simd import TILE_COLUMNS, TILE_ROWS, WEIGHT_BITS, dense_tile
from evsr.spatial.learned.tracks import FEATURES, TURNS, UNIT, Tracks, turned

LAYERS = 4
MAX_WEIGHT = 15.0
_BATCH = 250 * TILE_ROWS  # Near a power of two, the rows of a batch would evict each other from the cache.


@dataclass(frozen=True)
class Head:
    """What a network predicts: `fields` values at each point of a `grid` by `grid` lattice in the pixel."""

    name: str
    fields: int
    grid: int

    @property
    def outputs(self) -> int:
        return self.fields * self.grid**2


SPREAD = Head("spread", 4, 2)
"""For gains above 1: the merits of a first and of a second new event, then their delays in quarter tempos."""
SHARE_TWO = Head("share-two", 1, 3)
SHARE_MORE = Head("share-more", 1, 3)
"""For gains up to 1, at scale 2 and above it: the log odds of where the event happened."""


def sharing_head(scale: int) -> Head:
    return SHARE_TWO if scale == 2 else SHARE_MORE


def read_layers(model: Model, head: Head) -> list[np.ndarray]:
    """One float32 matrix per layer, with a row for each input and a last row of biases."""
    layers, inputs = [], FEATURES
    for n in range(LAYERS):
        layer = model.array(f"{head.name}-{n}", inputs + 1, head.outputs if n == LAYERS - 1 else None)
        if np.abs(layer).max() > MAX_WEIGHT:
            raise DataError(f"{model.name}: has weights beyond ±{MAX_WEIGHT:g}; train it again")
        layers.append(layer.astype(np.float32))
        inputs = layer.shape[1]
    return layers


def layer_arrays(head: Head, layers: list[np.ndarray]) -> dict[str, np.ndarray]:
    """What `read_layers` reads."""
    return {f"{head.name}-{n}": layer.astype(np.float16) for n, layer in enumerate(layers)}


class Network:
    """Dense layers with ReLU between them."""

    def __init__(self, head: Head, layers: list[np.ndarray]) -> None:
        self.head = head
        self._layers = [_packed(layer) for layer in layers]

    def predict(
        self, tracks: Tracks, cursors: np.ndarray, first: int, last: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """The outputs and tempos of events `first` to `last`. Moves `cursors` from one to the other."""
        count = last - first
        outputs, tempos_us = np.empty((count, self.head.outputs), np.float32), np.empty(count, np.float32)
        noise = dither(count, rng)
        features = np.zeros((_BATCH, FEATURES), np.int16)
        for at in range(0, count, _BATCH):
            span = slice(at, at + _BATCH)
            turns, tempos_us[span] = tracks.describe(cursors, first + at, noise[span], features)
            values = features[: _rounded_up(len(turns), TILE_ROWS)]
            for n, (weights, biases) in enumerate(self._layers):
                values = _dense(values, weights, biases, -32768 if n == LAYERS - 1 else 0)
            _turn_back(values, turn_tables(self.head), turns, outputs[span])
        return outputs, tempos_us


def _rounded_up(count: int, step: int) -> int:
    return -(-count // step) * step


def _packed(layer: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Fixed-point weights and biases, padded to whole tiles and ordered as `dense_tile` reads them."""
    depth, width = len(layer) - 1, layer.shape[1]
    padded = np.zeros((_rounded_up(depth, TILE_COLUMNS) + 1, _rounded_up(width, TILE_COLUMNS)), np.float32)
    padded[:depth, :width], padded[-1, :width] = layer[:-1], layer[-1]
    padded *= 1 << WEIGHT_BITS
    tiles = np.rint(padded[:-1]).reshape(len(padded) // 2, 2, -1, TILE_COLUMNS).transpose(2, 0, 3, 1)
    half = 1 << (WEIGHT_BITS - 1)  # Makes the shift round to nearest.
    return np.ascontiguousarray(tiles, np.int16), np.rint(padded[-1] * UNIT + half).astype(np.int32)


def dither(count: int, rng: np.random.Generator) -> np.ndarray:
    return (rng.random((count, 2), np.float32) - np.float32(0.5)) * np.float32(1e-3)


@cache
def turn_tables(head: Head) -> np.ndarray:
    """For each turn and each output of the network, which output that is along the sensor's axes."""
    dy, dx = 2 * np.indices((head.grid, head.grid)).reshape(2, -1) - (head.grid - 1)
    moves = (turned(dx, dy, turn) for turn in range(TURNS))
    points = np.array([(y + head.grid - 1) // 2 * head.grid + (x + head.grid - 1) // 2 for x, y in moves])
    return np.hstack([points + field * head.grid**2 for field in range(head.fields)]).astype(np.uint8)


@cache
def interpolation(grid: int, scale: int) -> np.ndarray:
    """The matrix that takes a field from the centres of `grid²` cells of a pixel to those of `scale²`."""
    known, wanted = (np.vander((np.arange(n) + 0.5) / n - 0.5, grid) for n in (grid, scale))
    line = np.round(wanted @ np.linalg.inv(known), 9).T
    return np.ascontiguousarray(np.kron(line, line), np.float32)


@kernel
def _dense(inputs: np.ndarray, weights: np.ndarray, biases: np.ndarray, floor: int) -> np.ndarray:
    depth, width = inputs.shape[1], len(biases)
    out = np.empty((len(inputs), width), np.int16)
    for tile in range(len(weights)):
        left = tile * TILE_COLUMNS
        for row in range(0, len(inputs), TILE_ROWS):
            dense_tile(inputs[row], depth, weights[tile], biases[left:], floor, out[row, left:], width)
    return out


@kernel
def _turn_back(values: np.ndarray, tables: np.ndarray, turns: np.ndarray, outputs: np.ndarray) -> None:
    for i in range(len(outputs)):
        for k in range(outputs.shape[1]):
            outputs[i, tables[turns[i], k]] = values[i, k] * np.float32(1 / UNIT)
