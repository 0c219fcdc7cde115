from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import evsr
from evsr.metrics.summary import summarise
from evsr.training import samples
from evsr.training.samples import NAMES

FOLDER = Path(__file__).parents[2] / "sample_data"


@pytest.mark.parametrize("name", NAMES)
def test_every_sample_holds_the_same_events_and_says_that_it_is_simulated(name):
    sample = evsr.read(FOLDER / name)
    assert (sample.width, sample.height) == (128, 128)
    assert [step["step"] for step in sample.steps] == ["simulate"]
    assert np.array_equal(sample.to_array(), evsr.read(FOLDER / NAMES[0]).to_array())
    assert summarise(sample)["hot_pixels"] == 1


def test_the_samples_are_small():
    assert sum(path.stat().st_size for path in FOLDER.iterdir()) < 3_000_000


def matches_the_samples(built):
    """Another processor may round one threshold crossing the other way, which shifts all later random draws.

    That moves single events, but hardly changes how many there are.
    """
    stored = evsr.read(FOLDER / NAMES[0]).to_array()
    bins, limits = (16, 16, 2), [(0, 128), (0, 128), (0, 2)]
    new, old = (
        np.histogramdd([events[name] for name in "xyp"], bins, limits)[0] for events in (built, stored)
    )
    return abs(len(built) / len(stored) - 1) < 0.01 and np.abs(new - old).sum() < 0.1 * len(stored)


def test_the_samples_are_what_the_simulator_gives():
    assert matches_the_samples(samples.shapes().to_array())


@pytest.mark.parametrize("factor", [0.97, 1.03])
def test_a_contrast_three_percent_off_would_show(monkeypatch, factor):
    monkeypatch.setattr(
        samples, "_SENSOR", replace(samples._SENSOR, contrast=factor * samples._SENSOR.contrast)
    )
    assert not matches_the_samples(samples.shapes().to_array())
