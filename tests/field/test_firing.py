"""The virtual sensor, on fields whose shape is known."""

import numpy as np
import pytest

from evsr.events import Events
from evsr.field import kernels
from evsr.field.firing import VirtualSensor
from evsr.field.footprints import Target, footprints_of, window_of
from evsr.field.pacing import Beat, paced
from evsr.packing import merge

SPAN_US = (-(10**6), 10**6)


def fired(events, target, turn=0, **numbers):
    """Each event has one kernel, with these of a network's outputs, and a tempo of 1 ms."""
    outputs = np.zeros((len(events), kernels.outputs_for(1)), np.float32)
    for name, value in numbers.items():
        outputs[:, 1 + getattr(kernels, name.upper())] = value
    field = kernels.kernels_of(
        outputs, np.full(len(events), turn, np.uint8), np.full(len(events), 1000, np.float32), None
    )
    window = window_of([footprints_of(events, field, target, SPAN_US)], [SPAN_US], 0)
    return merge(Events.empty(), VirtualSensor(target).fire(window, 0, SPAN_US)[0], 0)


@pytest.mark.parametrize("scale", [1, 1.7, 3, 8])
@pytest.mark.parametrize(("turn", "shift"), [(0, (1.5, 0)), (1, (-1.5, 0)), (4, (0, 1.5))])
def test_events_gather_at_the_kernels_centre_at_any_scale(scale, turn, shift):
    events = Events(np.arange(3000) * 20, np.full(3000, 10), np.full(3000, 8), np.ones(3000))
    new = fired(
        events,
        Target(int(20 * scale), int(20 * scale), scale, scale, 3 * scale**2),
        turn,
        centre_u=1.5,
        across=0.8,
        along=0.8,
    )
    assert len(new) == pytest.approx(9000 * scale**2, rel=0.01)
    assert [(new.x.mean() + 0.5) / scale, (new.y.mean() + 0.5) / scale] == pytest.approx(
        np.add([10.5, 8.5], shift), abs=0.2 / scale
    )


def test_kernels_on_one_sheet_fire_every_pixel_once_as_the_sheet_passes():
    x, y = np.divmod(np.arange(30 * 20), 20)
    new = fired(
        Events(1000 * x, x, y, np.ones(600)),
        Target(120, 80, 4, 4, 16),
        across=0.7,
        along=0.7,
        slope_u=1,
        spread=-4,
    )
    inside = new[(new.x > 12) & (new.x < 108) & (new.y > 12) & (new.y < 68)]
    assert len(inside) == len(set(zip(inside.x, inside.y, strict=True))) == 95 * 55
    assert np.abs(inside.t - 1000 * ((inside.x + 0.5) / 4 - 0.5)).max() < 8


def test_pacing_keeps_the_predicted_order_across_pieces():
    rng = np.random.default_rng(0)
    times = np.sort(rng.integers(0, 200_000, 10_000))
    guesses = times.repeat(3) + rng.integers(-3000, 3000, 30_000)
    new = Events(guesses, np.arange(30_000), np.zeros(30_000), np.zeros(30_000))
    beats = (
        Beat(
            times[at : at + 500],
            times[at : at + 500],
            new[3 * at : 3 * at + 1500].in_time_order(),
            Events.empty(),
        )
        for at in range(0, 10_000, 500)
    )
    result = Events.join(paced(beats, 3.0, 1000))
    assert np.array_equal(result.x, new.in_time_order().x)
    assert np.median(np.abs(result.t - guesses[result.x])) < 300
