"""Gradient descent on a dense network, in numpy."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from evsr.field.features import Describer, View
from evsr.field.network import MAX_WEIGHT, Head
from evsr.field.tracks import Tracks
from evsr.runtime.jit import kernel

_DECAY = 0.08
_ORTHOGONAL_RATE = 12.0
_LARGEST_ACTIVATION = 12.0


class Batch(NamedTuple):
    features: np.ndarray
    slopes: Callable[[np.ndarray], np.ndarray]
    """From the network's outputs to the loss's gradient by them. Last rows that have none are left out."""


def described(
    tracks: Tracks, view: View, first: int, last: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The features, turns and tempos of events `first` to `last`."""
    features = np.empty((last - first, view.features), np.int16)
    return features, *Describer(tracks, view, first).describe(features, rng)


def random_layers(head: Head, hidden: tuple[int, ...], rng: np.random.Generator) -> list[np.ndarray]:
    sizes = pairwise((head.view.features, *hidden, head.outputs))
    layers = [
        np.vstack([rng.normal(0, (2 / a) ** 0.5, (a, b)), np.zeros(b)]).astype(np.float32) for a, b in sizes
    ]
    layers[-1] *= 0.1
    return layers


def descend(layers: list[np.ndarray], draw: Callable[[], Batch], steps: int, rate: float) -> list[np.ndarray]:
    """Take `steps` on random batches, as the rate falls to 0."""
    layers = [layer.copy() for layer in layers]
    means, squares = ([np.zeros_like(layer) for layer in layers] for _ in range(2))
    for step in range(steps):
        batch = draw()
        *values, outputs = _forward(layers, batch.features)
        slopes = batch.slopes(outputs)
        values = [value[: len(slopes)] for value in values]
        now = rate * min(1, (step + 1) / 50) * (1 - step / steps)
        for layer, gradient, mean, square in zip(
            layers, _backward(layers, values, slopes), means, squares, strict=True
        ):
            # Muon (Jordan et al., 2024) for the hidden weights, and Adam for the rest.
            mean += 0.1 * (gradient - mean)
            square += max(0.01, 1 / (step + 1)) * (gradient**2 + 1e-12 - square)
            change = mean / np.sqrt(square)
            if layer is not layers[-1]:
                change[:-1] = _ORTHOGONAL_RATE * _orthogonal(0.9 * mean[:-1] + 0.1 * gradient[:-1])
            layer -= now * (change + _DECAY * layer)
    return _in_range(layers, _forward(layers, draw().features)[:-1])


def _in_range(layers: list[np.ndarray], values: list[np.ndarray]) -> list[np.ndarray]:
    """The same function, rescaled so that these inputs of each layer fit 16 bits with room to spare."""
    scales = [1.0, *(_LARGEST_ACTIVATION / max(float(value.max()), 1e-3) for value in values[1:]), 1.0]
    return [
        (np.vstack([layer[:-1] / before, layer[-1]]) * after).clip(-MAX_WEIGHT, MAX_WEIGHT)
        for layer, (before, after) in zip(layers, pairwise(scales), strict=True)
    ]


def _forward(layers: list[np.ndarray], features: np.ndarray) -> list[np.ndarray]:
    """The input of every layer, and last the output."""
    values = [features]
    for layer in layers:
        values.append(values[-1] @ layer[:-1])
        _activate(values[-1], layer[-1], -np.inf if layer is layers[-1] else 0.0)
    return values


def _backward(layers: list[np.ndarray], values: list[np.ndarray], slopes: np.ndarray) -> list[np.ndarray]:
    gradients = []
    for layer, inputs in zip(layers[::-1], values[::-1], strict=True):
        gradients.append(np.vstack([inputs.T @ slopes, np.ones(len(slopes), np.float32) @ slopes]))
        if layer is not layers[0]:
            slopes = slopes @ layer[:-1].T
            _gate(slopes, inputs)
    return gradients[::-1]


def _orthogonal(matrix: np.ndarray) -> np.ndarray:
    """Newton-Schulz steps, which bring all singular values near 1."""
    matrix = matrix / (np.linalg.norm(matrix) + 1e-9)
    for _ in range(5):
        gram = matrix.T @ matrix
        matrix = 3.4445 * matrix + matrix @ (2.0315 * (gram @ gram) - 4.775 * gram)
    return matrix


@kernel(fastmath={"nnan", "nsz"})
def _activate(values: np.ndarray, biases: np.ndarray, floor: float) -> None:
    for i in range(len(values)):
        for k in range(len(biases)):
            values[i, k] = max(values[i, k] + biases[k], np.float32(floor))


@kernel
def _gate(slopes: np.ndarray, values: np.ndarray) -> None:
    for i in range(len(values)):
        for k in range(values.shape[1]):
            slopes[i, k] *= np.float32(values[i, k] > 0)
