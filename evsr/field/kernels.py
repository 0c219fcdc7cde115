"""The rate field is a sum of kernels, a few for each event, whose shapes a network predicts.

In the event's turned frame, with u and v in pixels from the kernel's centre and t in tempos, a kernel is

    mass · B(ξ² + η²) / (across · along) · T((t − delay − slope_u · u − slope_v · v) / spread) / spread

where ξ = (u − shear · v) / across and η = v / along. B(r²) = 3/π · (1 − r²)² ends at r = 1, and T is
Student's density with three degrees of freedom. So it is an ellipse on a tilted sheet in space and time: a
piece of a moving edge. It is defined at every point, and so serves every scale alike. The masses of a
recording add up to about one for each event that the scene caused.
"""

from typing import NamedTuple

import numpy as np

from evsr.field.features import AXES
from evsr.runtime.jit import kernel

MASS, CENTRE_U, CENTRE_V, ACROSS, ALONG, SHEAR, DELAY, SLOPE_U, SLOPE_V, SPREAD, NUMBERS = range(11)
NARROW, WIDE, OPPOSITE, CARRIED = range(4)
"""An event's kernels. `OPPOSITE` is of the other polarity. Only a network that is told the event's velocity
has `CARRIED`, in whose frame v points along that velocity."""
NOISE = 0
"""A network's first output is the log odds that the event is background noise. The kernels' follow."""

LOWEST = np.array([-9, -4, -4, -0.7, -0.7, -3, -6, -6, -6, -4], np.float32)
HIGHEST = np.array([1.5, 4, 4, 2, 2, 3, 6, 6, 6, 1.5], np.float32)
CARRIED_FINENESS = np.array([1, 0.3, 2, 1, 1, 0.05, 1, 1, 0.05, 1], np.float32)
"""A long kernel needs finer steps of its angle and slope."""
_CARRIED_LENGTH = 2.5
_IS_LOGARITHM = np.isin(range(NUMBERS), [MASS, ACROSS, ALONG, SPREAD])
_RULES = np.tile(np.array([LOWEST, HIGHEST, _IS_LOGARITHM], np.float32), CARRIED + 1)


class Kernels(NamedTuple):
    shapes: np.ndarray
    """`(events, kernels, NUMBERS)`."""
    axes: np.ndarray
    """`(events, kernels, 2, 2)`, from u and v to x and y."""
    tempos_us: np.ndarray


def outputs_for(kernels: int) -> int:
    return 1 + kernels * NUMBERS


def raw_shapes(outputs: np.ndarray) -> np.ndarray:
    return outputs[:, 1:].reshape(len(outputs), outputs.shape[1] // NUMBERS, NUMBERS)


def kernels_of(
    outputs: np.ndarray, turns: np.ndarray, tempos_us: np.ndarray, velocities: np.ndarray | None
) -> Kernels:
    """From a network's float32 outputs."""
    count, each = raw_shapes(outputs).shape[:2]
    found = Kernels(
        np.empty((count, each, NUMBERS), np.float32), np.empty((count, each, 2, 2), np.float32), tempos_us
    )
    _bound(outputs, _RULES, found.shapes.reshape(count, each * NUMBERS))
    _orient(found, turns, np.empty(0, np.complex64) if velocities is None else velocities)
    return found


@kernel(fastmath=True)
def _bound(outputs: np.ndarray, rules: np.ndarray, numbers: np.ndarray) -> None:
    for i in range(len(numbers)):
        for k in range(numbers.shape[1]):
            value = min(max(outputs[i, k + 1], rules[0, k]), rules[1, k])
            # This form of exp vectorises, and is right to 0.2% where it matters.
            small = value * np.float32(1 / 64)
            power = np.float32(1) + small * (np.float32(1) + small * np.float32(0.5))
            for _ in range(6):
                power *= power
            numbers[i, k] = power if rules[2, k] > 0 else value


@kernel(fastmath=True)
def _orient(kernels: Kernels, turns: np.ndarray, velocities: np.ndarray) -> None:
    shapes, axes, tempos_us = kernels
    for i in range(len(shapes)):
        turn = turns[i]
        for k in range(shapes.shape[1]):
            for row in range(2):
                axes[i, k, row, 0], axes[i, k, row, 1] = AXES[turn, row, 0], AXES[turn, row, 1]
        if shapes.shape[1] > CARRIED:
            speed = np.sqrt(velocities[i].real ** 2 + velocities[i].imag ** 2)
            dx, dy = (velocities[i].real / speed, velocities[i].imag / speed) if speed > 0 else (1, 0)
            hand = AXES[turn, 0, 0] * AXES[turn, 1, 1] - AXES[turn, 0, 1] * AXES[turn, 1, 0]
            axes[i, CARRIED, 0, 0], axes[i, CARRIED, 1, 0] = -dy * hand, dx * hand
            axes[i, CARRIED, 0, 1], axes[i, CARRIED, 1, 1] = dx, dy
            for number in range(NUMBERS):
                shapes[i, CARRIED, number] *= CARRIED_FINENESS[number]
            slope = 1 / max(speed * tempos_us[i], 0.1)
            shapes[i, CARRIED, ALONG] *= _CARRIED_LENGTH
            shapes[i, CARRIED, SLOPE_V] += slope
            shapes[i, CARRIED, DELAY] += slope * shapes[i, CARRIED, CENTRE_V]
