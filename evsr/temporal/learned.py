"""The default temporal method: a more sensitive sensor fires from the rate field.

The network is told each event's velocity, and how punctually the pixels on its path fire, both earlier and
later. So it carries an event far only where they agree, and not through a collision or a reversal.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from evsr.errors import notice
from evsr.events import Events, Stream
from evsr.field.features import View
from evsr.field.footprints import LEAST_GAIN, Target
from evsr.field.kernels import outputs_for
from evsr.field.network import Head, Network, read_layers
from evsr.field.pacing import Beat, paced, paced_at_once, thinned
from evsr.field.synthesis import SCENE, Step, Synthesis
from evsr.models import shipped_model
from evsr.temporal.flow.recent import RecentMotion
from evsr.temporal.flow.sharpness import weighted_figures
from evsr.temporal.flow.tracking import TrackedWindow, tracked_blocks
from evsr.temporal.settings import Settings
from evsr.temporal.tally import Counts, Tally
from evsr.windows import Padded

_DEPTHS: dict[int, tuple[int, ...]] = dict.fromkeys(range(21), (1,))
_DEPTHS |= {0: (3, 2), 1: (2, 1), 2: (2, 1), 4: (2, 1), 5: (2, 1), 8: (1, 1)}
DENSER = Head(
    "denser", View(_DEPTHS, dict.fromkeys(range(11), 1) | {0: 2}, 6, ticks=True, follows=True), outputs_for(4)
)

_NOISE_ODDS = 0.5, -4.0  # Sparse scenes look so much like noise that the network alone must be very sure.
_DISCHARGE = 0.6


class _Motion:
    """Finds the motion of events as they pass, and keeps it until it has been asked for."""

    def __init__(self, stream: Stream, settings: Settings, tally: Tally) -> None:
        self._stream, self._settings, self._tally = stream, settings, tally
        self._first, self._velocities = 0, [np.empty(0, np.complex64)]
        self._windows: deque[TrackedWindow] = deque()
        self._given, self._added, self._rng = 0, Events.empty(), np.random.default_rng(0)

    def __iter__(self) -> Iterator[Events]:
        for block in tracked_blocks(self._stream, self._settings):
            self._tally.add_motion(flow.rows() for flow in block.flows)
            self._velocities.append(block.velocities())
            if self._tally.measure:
                self._windows.extend(map(block.window, range(len(block.flows))))
            yield block.events

    def velocities(self, position: int, block: Padded) -> np.ndarray:
        held = np.concatenate(self._velocities)[position - self._first :]
        self._first, self._velocities = position, [held]
        return held[: len(block.events)]

    def measure(self, given: int, added: Events) -> None:
        """Tally the sharpness of the windows that `given` more input events complete."""
        self._given, self._added = self._given + given, Events.join([self._added, added])
        area = self._stream.width * self._stream.height
        while self._windows and len(self._windows[0].events) <= self._given:
            events, _, flow = self._windows.popleft()
            count = int(self._added.t.searchsorted(flow.stop_us))
            self._tally.add_sharpness(weighted_figures(events, self._added[:count], flow, area, self._rng))
            self._given, self._added = self._given - len(events), self._added[count:]


def upsample(stream: Stream, settings: Settings, tally: Tally) -> Iterator[Events]:
    if settings.main_threshold != 2:
        notice("ignored --main-threshold: only --process hawkes or poisson uses that")
    gain, size = settings.rate - 1, (stream.width, stream.height)
    motion = _Motion(stream, settings, tally)
    if stream.lag:
        velocities = RecentMotion(settings, *size, tally.add_motion).velocities
    else:
        stream, velocities = replace(stream, chunks=motion.__iter__), motion.velocities
    network = Network(DENSER, read_layers(shipped_model("temporal"), DENSER))
    target = Target(*size, 1.0, 1.0, max(gain, LEAST_GAIN), _DISCHARGE)
    synthesis = Synthesis(*size, network, target, settings.seed, _NOISE_ODDS, velocities)
    rng = np.random.default_rng([settings.seed, 2])

    def beats(steps: Iterable[Step]) -> Iterator[Beat]:
        due, main, added = 0.0, 0, 0
        for inputs, kinds, fired, _, next_us in steps:
            scene_us = inputs.t[kinds == SCENE]
            due, main = due + len(fired) * gain / target.gain, main + len(scene_us)
            wanted = round(min(due, gain * main) if next_us is None else due)
            new = thinned(fired, max(wanted - added, 0), rng)
            added += len(new)
            tally.add_counts(Counts(len(inputs), len(scene_us), len(new)))
            if tally.measure:
                motion.measure(len(inputs), new)
            yield Beat(inputs.t, scene_us, new, inputs[:0] if settings.added_only else inputs, next_us)

    found = beats(synthesis.steps(stream))
    return paced_at_once(found) if stream.lag else paced(found, gain, synthesis.reach)
