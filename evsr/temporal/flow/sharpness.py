"""Variance and gradient of the warped image (the paper's Table 1), before and after, at equal counts."""

import numpy as np

from evsr.events import Events
from evsr.temporal.flow.motion import Flow


def weighted_figures(
    given: Events, added: Events, flow: Flow, area: int, rng: np.random.Generator
) -> np.ndarray:
    """One window's figures, as `tally.SHARPNESS_NAMES` lists them, times its number of input events.

    "After" is a random sample of the output.
    """
    output = Events.join([given, added])
    sample = output[rng.choice(len(output), len(given), replace=False, shuffle=False)]
    return len(given) * np.transpose([_measure(events, flow, area) for events in (given, sample)]).ravel()


def _measure(events: Events, flow: Flow, area: int) -> tuple[float, float]:
    """The signed image's variance and mean squared gradient, from its occupied pixels alone."""
    moved = flow.velocity[flow.grid.regions(events, flow.middle_us, flow.whole)] * (flow.middle_us - events.t)
    x, y = (np.floor(at + 0.5).astype(np.int64) for at in (events.x + moved.real, events.y + moved.imag))
    pixels, members = np.unique((y << 24) + x, return_inverse=True)
    image = np.bincount(members, 2.0 * events.p - 1)
    energy = float((image**2).sum())
    gradient = 4 * energy
    for step in (1, 1 << 24):
        at = np.minimum(pixels.searchsorted(pixels + step), len(pixels) - 1)
        gradient -= 2 * float((image * image[at])[pixels[at] == pixels + step].sum())
    return energy / area - (image.sum() / area) ** 2, gradient / area
