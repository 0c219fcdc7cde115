from pathlib import Path

import numpy as np
import pytest

import evsr
from evsr.metrics.summary import summarise
from evsr.training.samples import NAMES, shapes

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


def test_the_samples_are_what_the_simulator_gives():
    # Another processor may round a threshold crossing the other way.
    built, stored = shapes().to_array(), evsr.read(FOLDER / NAMES[0]).to_array()
    maps = [np.histogramdd([events[name] for name in "xyp"], (128, 128, 2))[0] for events in (built, stored)]
    assert np.abs(maps[0] - maps[1]).sum() < 0.25 * len(stored)
