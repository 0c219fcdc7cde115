"""The default temporal method adds only what the scene supports. The truth is a more sensitive sensor's."""

from dataclasses import replace

import numpy as np
import pytest

import evsr
from evsr.training import scenes
from evsr.training.simulator import TYPICAL, record
from tests.streams import stream_of
from tests.temporal.scenes import SIZE, added, texture

TURN_US = 60_000


def ball(path, shade):
    """A plain disc of radius 10, whose x passes through `path` at 0, 1 and 2 times `TURN_US`."""
    disc = scenes.disc(10, (0, 40))
    detour = np.column_stack([np.arange(3) * TURN_US, path, np.zeros(3)])
    return replace(disc, brightness=np.full_like(disc.brightness, shade), detour=detour)


def strays(layers):
    """The share of events added near the turn that are over a pixel or 5 ms from any true one."""
    scene = scenes.Scene(*SIZE, (scenes.plain(), *layers))
    quiet = replace(TYPICAL, noise_hz=0)
    truth = record(scene, 2 * TURN_US, replace(quiet, contrast=0.05), seed=1).to_array()
    new = added(record(scene, 2 * TURN_US, quiet).to_array())
    new, truth = (
        events[abs(events["t"] - TURN_US) < span] for events, span in ((new, 15_000), (truth, 20_000))
    )
    assert len(new) > 2000
    near = np.zeros((2, SIZE[1] + 2, SIZE[0] + 2, 60), bool)
    for dx, dy, ms in np.ndindex(3, 3, 11):
        near[truth["p"], truth["y"] + dy, truth["x"] + dx, (truth["t"] - TURN_US) // 1000 + 20 + ms] = True
    return 1 - near[new["p"], new["y"] + 1, new["x"] + 1, (new["t"] - TURN_US) // 1000 + 25].mean()


def test_no_edge_is_carried_through_a_collision():
    assert strays([ball([14, 38, 38], 0.1), ball([58, 58, 82], 1.2)]) < 0.01


def test_no_edge_overshoots_a_reversal():
    assert strays([ball([30, 54, 30], 0.1)]) < 0.01


@pytest.mark.parametrize("share", [0.02, 0.25])
def test_sparse_input_is_refilled_better_than_by_blurred_copies(share):
    rng = np.random.default_rng(0)
    events = texture(duration_us=200_000)
    kept = rng.random(len(events)) < share
    rate = min(1 / share, 16)
    copies = events[kept].repeat(round(rate) - 1)
    for name, spread, side in (("t", 3000, 200_000), ("x", 0.7, SIZE[0]), ("y", 0.7, SIZE[1])):
        copies[name] = np.rint(copies[name] + rng.normal(0, spread, len(copies))).clip(0, side - 1)
    withheld = stream_of(events[~kept], SIZE)
    ours, blurred = (
        evsr.compare(withheld, stream_of(np.sort(new, order="t"), SIZE))["van_rossum_error"]
        for new in (added(events[kept], rate=rate), copies)
    )
    assert ours < 0.97 * blurred
