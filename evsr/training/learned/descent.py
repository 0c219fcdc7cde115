"""Gradient descent on a dense network, in numpy."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Protocol

import numpy as np

from evsr.runtime.jit import kernel
from evsr.spatial.learned.network import MAX_WEIGHT, Head, turn_tables
from evsr.spatial.learned.tracks import FEATURE_FLOOR, FEATURES, UNIT

BATCH = 3072
_STORED_STEP = 8  # Examples keep their features in bytes.
_DECAY = 0.08
_ORTHOGONAL_RATE = 12.0
_LARGEST_ACTIVATION = 12.0


class Examples(Protocol):
    head: Head
    features: np.ndarray
    turns: np.ndarray

    def draw(
        self, count: int, progress: float, rng: np.random.Generator
    ) -> tuple[np.ndarray, Callable[[np.ndarray], np.ndarray]]:
        """About `count` random rows, and the loss's gradient as a function of the outputs for those rows."""


def stored(features: np.ndarray) -> np.ndarray:
    return ((features - (FEATURE_FLOOR - _STORED_STEP // 2)) // _STORED_STEP).astype(np.uint8)


def random_layers(head: Head, hidden: tuple[int, ...], rng: np.random.Generator) -> list[np.ndarray]:
    sizes = pairwise((FEATURES, *hidden, head.outputs))
    layers = [
        np.vstack([rng.normal(0, (2 / a) ** 0.5, (a, b)), np.zeros(b)]).astype(np.float32) for a, b in sizes
    ]
    layers[-1] *= 0.1
    return layers


def descend(
    layers: list[np.ndarray],
    rounds: Sequence[Callable[[], Examples]],
    steps: int,
    rate: float,
    rng: np.random.Generator,
) -> list[np.ndarray]:
    """Take `steps` on each round's examples, which are made when they are needed, as the rate falls to 0."""
    layers = [layer.copy() for layer in layers]
    means, squares = ([np.zeros_like(layer) for layer in layers] for _ in range(2))
    total = len(rounds) * steps
    for step in range(total):
        if step % steps == 0:
            examples = rounds[step // steps]()
        values, slopes = _evaluate(layers, examples, step / total, rng)
        now = rate * min(1, (step + 1) / 50) * (1 - step / total)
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
    return _in_range(layers, _evaluate(layers, examples, 1.0, rng)[0])


def _evaluate(
    layers: list[np.ndarray], examples: Examples, progress: float, rng: np.random.Generator
) -> tuple[list[np.ndarray], np.ndarray]:
    """For a random batch, every layer's input, and the loss's gradient by the last one's output."""
    rows, loss_gradient = examples.draw(BATCH, progress, rng)
    *values, turned = _forward(layers, _restored(examples.features, rows))
    head = examples.head
    order = turn_tables(head)[examples.turns[rows]] + (np.arange(len(rows)) * head.outputs)[:, None]
    outputs = np.empty_like(turned)
    outputs.put(order, turned)
    return values, loss_gradient(outputs).take(order)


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


@kernel
def _restored(features: np.ndarray, rows: np.ndarray) -> np.ndarray:
    values = np.empty((len(rows), features.shape[1]), np.float32)
    for i in range(len(rows)):
        row = features[rows[i]]
        for k in range(len(row)):
            values[i, k] = np.float32(row[k]) * np.float32(_STORED_STEP / UNIT) + np.float32(
                FEATURE_FLOOR / UNIT
            )
    return values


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
