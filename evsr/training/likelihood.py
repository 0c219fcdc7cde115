"""The Poisson likelihood of true events under a rate field, and its gradient by the network's outputs."""

from typing import NamedTuple

import numpy as np

from evsr.field import kernels
from evsr.field.kernels import (
    ACROSS,
    ALONG,
    CARRIED,
    CARRIED_FINENESS,
    CENTRE_U,
    CENTRE_V,
    DELAY,
    MASS,
    NOISE,
    OPPOSITE,
    SHEAR,
    SLOPE_U,
    SLOPE_V,
    SPREAD,
    Kernels,
)
from evsr.runtime.jit import kernel

_PEAK = np.float32(3 / np.pi * 2 / (np.pi * 3**0.5))  # Of B and T.
_ROWS = 256
_ONE, _THIRD = np.float32(1), np.float32(1 / 3)


class Points(NamedTuple):
    """Events with times in µs, and positions in the input's pixels, whose centres are whole numbers."""

    t: np.ndarray
    x: np.ndarray
    y: np.ndarray
    p: np.ndarray

    def take(self, index: np.ndarray) -> Points:
        return Points(*(column[index] for column in self))


class Example(NamedTuple):
    """The first `core` inputs lie far enough inside to learn from; the others compete with them."""

    inputs: Points
    turns: np.ndarray
    tempos_us: np.ndarray
    velocities: np.ndarray | None
    core: int
    noise: np.ndarray | None
    """Which of the core are noise, if that is known."""
    truth: Points
    weight: float
    """Of each true event, in input events."""
    volume: float
    """Pixels times microseconds."""


def gradient(example: Example, outputs: np.ndarray) -> tuple[np.ndarray, float]:
    """For the core's outputs; and the log likelihood for each input, less a constant."""
    rows = example.truth.p * np.int64(_ROWS) + example.truth.y.astype(np.int64).clip(0, _ROWS - 1)
    order = np.argsort(rows.astype(np.uint16), kind="stable")
    truth, starts = example.truth.take(order), rows[order].searchsorted(np.arange(2 * _ROWS + 1))
    field = kernels.kernels_of(outputs, example.turns, example.tempos_us, example.velocities)
    shapes, noisy = field.shapes, 1 / (1 + np.exp(-outputs[:, NOISE].clip(-20, 20)))
    even = len(outputs) / (2 * example.volume)
    rates = np.full(len(order), even * (0.003 + noisy.mean() * (example.noise is None)), np.float32)
    sources = example.inputs, field
    _add_rates(*sources, truth, starts, rates)
    core = example.core
    by_shape = np.empty((core, *shapes.shape[1:]), np.float32)
    _pull(*sources, truth, starts, np.float32(example.weight) / rates, by_shape)
    if shapes.shape[1] > CARRIED:
        by_shape[:, CARRIED, CENTRE_V] += by_shape[:, CARRIED, DELAY] * shapes[:core, CARRIED, SLOPE_V]
        by_shape[:, CARRIED] *= CARRIED_FINENESS
    raw = kernels.raw_shapes(outputs[:core])
    beyond = raw - raw.clip(kernels.LOWEST, kernels.HIGHEST)
    slopes = np.zeros((core, outputs.shape[1]), np.float32)
    by_shape = np.where(beyond * by_shape < 0, 0, by_shape.clip(-4, 4)) + np.float32(0.01) * beyond
    slopes[:, 1:] = by_shape.reshape(core, -1)
    if example.noise is not None:
        slopes[:, NOISE] = noisy[:core] - example.noise
    return slopes, float(example.weight * np.log(rates / even).sum() - shapes[:, :, MASS].sum()) / len(
        outputs
    )


@kernel(inline="always")
def _reached(starts: np.ndarray, side: int, y: float, axes: np.ndarray, shape: np.ndarray) -> tuple[int, int]:
    """The true events in the rows that a kernel touches."""
    middle = y + axes[1, 0] * shape[CENTRE_U] + axes[1, 1] * shape[CENTRE_V]
    reach = np.hypot(axes[1, 0] * shape[ACROSS], (axes[1, 0] * shape[SHEAR] + axes[1, 1]) * shape[ALONG])
    top, bottom = min(max(int(middle - reach), 0), _ROWS), min(max(int(middle + reach) + 1, 1), _ROWS)
    return starts[side * _ROWS + top], starts[side * _ROWS + bottom]


@kernel(fastmath=True)
def _add_rates(
    inputs: Points,
    field: Kernels,
    truth: Points,
    starts: np.ndarray,
    rates: np.ndarray,
) -> None:
    (t, x, y, _), (shapes, frames, tempos_us) = truth, field
    for i in range(len(shapes)):
        now, column, row = inputs.t[i], inputs.x[i], inputs.y[i]
        for k in range(shapes.shape[1]):
            axes = frames[i, k]
            xu, xv, yu, yv = axes[0, 0], axes[0, 1], axes[1, 0], axes[1, 1]
            mass, centre_u, centre_v, across, along, shear, delay, slope_u, slope_v, spread = shapes[i, k]
            first, last = _reached(starts, inputs.p[i] ^ (k == OPPOSITE), row, axes, shapes[i, k])
            peak = _PEAK * mass / (across * along * spread * tempos_us[i])
            per_us, per_u, per_v, per_t = _ONE / tempos_us[i], _ONE / across, _ONE / along, _ONE / spread
            for j in range(np.uint64(first), np.uint64(last)):
                dx, dy = x[j] - column, y[j] - row
                u, v = xu * dx + yu * dy - centre_u, xv * dx + yv * dy - centre_v
                xi, eta = (u - shear * v) * per_u, v * per_v
                z = ((t[j] - now) * per_us - delay - slope_u * u - slope_v * v) * per_t
                root = max(_ONE - xi * xi - eta * eta, np.float32(0)) / (_ONE + _THIRD * z * z)
                rates[j] += peak * root * root


@kernel(fastmath=True)
def _pull(
    inputs: Points,
    field: Kernels,
    truth: Points,
    starts: np.ndarray,
    claims: np.ndarray,
    slopes: np.ndarray,
) -> None:
    """The loss is the masses less Σ weight · log(rate); `claims` are those weights over the rates."""
    (t, x, y, _), (shapes, frames, tempos_us) = truth, field
    for i in range(len(slopes)):
        now, column, row = inputs.t[i], inputs.x[i], inputs.y[i]
        for k in range(shapes.shape[1]):
            axes = frames[i, k]
            xu, xv, yu, yv = axes[0, 0], axes[0, 1], axes[1, 0], axes[1, 1]
            mass, centre_u, centre_v, across, along, shear, delay, slope_u, slope_v, spread = shapes[i, k]
            first, last = _reached(starts, inputs.p[i] ^ (k == OPPOSITE), row, axes, shapes[i, k])
            per_us, per_u, per_v, per_t = _ONE / tempos_us[i], _ONE / across, _ONE / along, _ONE / spread
            whole = s_xi = s_eta = s_xi2 = s_eta2 = s_both = s_z = s_zu = s_zv = s_z2 = np.float32(0)
            for j in range(np.uint64(first), np.uint64(last)):
                dx, dy = x[j] - column, y[j] - row
                u, v = xu * dx + yu * dy - centre_u, xv * dx + yv * dy - centre_v
                xi, eta = (u - shear * v) * per_u, v * per_v
                z = ((t[j] - now) * per_us - delay - slope_u * u - slope_v * v) * per_t
                inside, tail = max(_ONE - xi * xi - eta * eta, np.float32(0)), _ONE / (_ONE + _THIRD * z * z)
                outward = claims[j] * inside * tail * tail
                share = outward * inside
                late = share * tail * z
                whole += share
                s_xi, s_eta, s_both = s_xi + outward * xi, s_eta + outward * eta, s_both + outward * xi * v
                s_xi2, s_eta2 = s_xi2 + outward * xi * xi, s_eta2 + outward * eta * eta
                s_z, s_zu, s_zv, s_z2 = s_z + late, s_zu + late * u, s_zv + late * v, s_z2 + late * z
            peak, by_z = _PEAK * mass / (across * along * spread * tempos_us[i]), 4 / 3 * per_t
            out = slopes[i, k]
            out[MASS] = mass - peak * whole
            out[CENTRE_U] = peak * (by_z * slope_u * s_z - 4 * per_u * s_xi)
            out[CENTRE_V] = peak * (by_z * slope_v * s_z - 4 * (per_v * s_eta - shear * per_u * s_xi))
            out[ACROSS], out[ALONG] = peak * (whole - 4 * s_xi2), peak * (whole - 4 * s_eta2)
            out[SHEAR] = -4 * peak * per_u * s_both
            out[DELAY], out[SLOPE_U], out[SLOPE_V] = (
                -peak * by_z * s_z,
                -peak * by_z * s_zu,
                -peak * by_z * s_zv,
            )
            out[SPREAD] = peak * (whole - 4 / 3 * s_z2)
