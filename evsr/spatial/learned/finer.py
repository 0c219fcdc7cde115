"""What a finer sensor would have recorded: the scene from the rate field, and its own noise."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from evsr.events import Events, Stream
from evsr.field.features import View
from evsr.field.footprints import LEAST_GAIN, Target
from evsr.field.kernels import outputs_for
from evsr.field.network import Head, Network, read_layers
from evsr.field.pacing import Beat, merged, paced, paced_at_once, thinned
from evsr.field.synthesis import HOT, SCENE, STRAY, Step, Synthesis
from evsr.models import Model

_DEPTHS = {
    0: (4, 3),
    1: (4, 2),
    2: (3, 2),
    4: (2, 1),
    5: (2, 1),
    8: (2,),
    9: (2,),
    10: (1,),
    13: (1,),
    16: (1,),
}
FINER = Head("finer", View(_DEPTHS, {0: 2, 1: 2, 2: 2, 4: 1, 5: 1}, 5, ticks=True), outputs_for(3))

_NOISE_ODDS = 2.0, -0.5
_SCATTER_PX = 4
_SCATTER_STRAYS = 512


def refine(stream: Stream, size: tuple[int, int], gain: float, model: Model, seed: int) -> Iterator[Events]:
    """Hot pixels' own events, and `gain` new ones for each of the others."""
    scales = size[0] / stream.width, size[1] / stream.height
    # With fewer events than a real sensor of that size gives, only the strongest edges would fire.
    target = Target(*size, *scales, max(gain, scales[0] * scales[1], LEAST_GAIN))
    synthesis = Synthesis(
        stream.width, stream.height, Network(FINER, read_layers(model, FINER)), target, seed, _NOISE_ODDS
    )
    beats = _beats(synthesis.steps(stream), target, gain, np.random.default_rng([seed, 2]))
    return paced_at_once(beats) if stream.lag else paced(beats, gain, synthesis.reach)


def _beats(steps: Iterable[Step], target: Target, gain: float, rng: np.random.Generator) -> Iterator[Beat]:
    """Whatever the field does not account for becomes noise, so the total is exact."""
    seen = made = 0
    new_due = noise_due = 0.0
    for inputs, kinds, fired, unanswered, next_us in steps:
        final = next_us is None
        strays, hot = inputs[np.flatnonzero(kinds == STRAY)], inputs[np.flatnonzero(kinds == HOT)]
        seen += len(inputs) - len(hot)
        new_due += len(fired) * gain / target.gain
        noise_due += gain * (len(strays) + unanswered)
        left = max(round(gain * seen) - made, 0)
        new = thinned(fired, min(int(new_due), left) if final else int(new_due), rng)
        count = left - len(new) if final else max(int(noise_due), 0)
        scene = inputs[np.flatnonzero(kinds == SCENE)]
        loose = min(count, math.ceil(gain * len(strays))) if len(scene) else count * bool(len(strays))
        noise = merged(
            _scattered(strays, loose, _SCATTER_STRAYS, target, rng),
            _scattered(scene, (count - loose) * bool(len(scene)), 0, target, rng),
        )
        new_due, noise_due, made = new_due - len(new), noise_due - len(noise), made + len(new) + len(noise)
        centred = Events(hot.t, (hot.x + 0.5) * target.scale_x, (hot.y + 0.5) * target.scale_y, hot.p)
        yield Beat(inputs.t, scene.t, new, merged(noise, centred), next_us)


def _scattered(strays: Events, count: int, reach: int, target: Target, rng: np.random.Generator) -> Events:
    """Noise as frequent as these, at their times and in their regions, but in no clumps.

    Each event takes its time from one stray, and lands near another at most `reach` places away.
    """
    own = np.arange(count) * len(strays) // max(count, 1)
    span = min(2 * reach + 1, len(strays))
    other = (own - span // 2).clip(0, len(strays) - span) + rng.integers(max(span, 1), size=count)
    columns = []
    for column, scale, side in (
        (strays.x, target.scale_x, target.width),
        (strays.y, target.scale_y, target.height),
    ):
        shifts = _SCATTER_PX * np.subtract(*rng.random((2, count), np.float32))
        at = np.abs((column[other] + np.float32(0.5) + shifts) * np.float32(scale))
        columns.append(np.minimum(at, 2 * side - at).clip(0, side - 1))
    return Events(strays.t[own], columns[0], columns[1], strays.p[own])
