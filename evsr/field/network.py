"""The small networks that turn an event's neighbourhood into a few numbers.

They run in 16-bit integers, which is four times faster than floats and does not depend on the batch.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from evsr.errors import DataError
from evsr.field.features import UNIT, Describer, View
from evsr.field.tracks import Tracks
from evsr.models import Model
from evsr.runtime.jit import kernel
from evsr.runtime.simd import TILE_COLUMNS, TILE_ROWS, WEIGHT_BITS, dense_tile

LAYERS = 4
MAX_WEIGHT = 15.0
_BATCH = 250 * TILE_ROWS  # Near a power of two, the rows of a batch would evict each other from the cache.


@dataclass(frozen=True)
class Head:
    """A kind of network: its name in model files, what it sees, and how many numbers it gives."""

    name: str
    view: View
    outputs: int


class Prediction(NamedTuple):
    """For each event: a network's outputs, in 1 / `UNIT`, and the turn and tempo that they refer to."""

    outputs: np.ndarray
    turns: np.ndarray
    tempos_us: np.ndarray


def read_layers(model: Model, head: Head) -> list[np.ndarray]:
    """One float32 matrix per layer, with a row for each input and a last row of biases."""
    layers, inputs = [], head.view.features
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

    def predict(self, tracks: Tracks, first: int, last: int, rng: np.random.Generator) -> Prediction:
        """For events `first` to `last`."""
        count, view = last - first, self.head.view
        found = Prediction(
            np.empty((count, self.head.outputs), np.int16),
            np.empty(count, np.uint8),
            np.empty(count, np.float32),
        )
        describer = Describer(tracks, view, first)
        features = np.zeros(
            (min(_BATCH, _rounded_up(count, TILE_ROWS)), _rounded_up(view.features, TILE_COLUMNS)), np.int16
        )
        for at in range(0, count, _BATCH):
            span, left = slice(at, at + _BATCH), count - at
            found.turns[span], found.tempos_us[span] = describer.describe(features[:left], rng)
            values = features[: _rounded_up(left, TILE_ROWS)]
            for n, (weights, biases) in enumerate(self._layers):
                values = _dense(values, weights, biases, -32768 if n == LAYERS - 1 else 0)
            found.outputs[span] = values[:left, : self.head.outputs]
        return found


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


@kernel
def _dense(inputs: np.ndarray, weights: np.ndarray, biases: np.ndarray, floor: int) -> np.ndarray:
    depth, width = inputs.shape[1], len(biases)
    out = np.empty((len(inputs), width), np.int16)
    for tile in range(len(weights)):
        left = tile * TILE_COLUMNS
        for row in range(0, len(inputs), TILE_ROWS):
            dense_tile(inputs[row], depth, weights[tile], biases[left:], floor, out[row, left:], width)
    return out
