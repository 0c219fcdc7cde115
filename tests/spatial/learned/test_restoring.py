"""The parts of restoring, each against a slow and plain version."""

from itertools import product

import numpy as np
import pytest

from evsr.spatial.learned import restoring
from tests.field.test_features import tracks_of
from tests.streams import random_events


@pytest.mark.parametrize("scale", [2, 3, 7])
def test_interpolation_lines_up_pixel_centres(scale):
    def field(side):
        y, x = (np.indices((side, side)).reshape(2, -1) + 0.5) / side
        return 1 + 2 * x - 3 * y + x * y

    np.testing.assert_allclose(field(3) @ restoring.interpolation(scale), field(scale), atol=1e-5)


def test_placement_comes_close_to_the_least_expected_van_rossum_error():
    rng = np.random.default_rng(0)
    choices = np.eye(4)[list(product(range(4), repeat=6))]
    found = least = likeliest = 0
    for seed in range(40):
        events = random_events(6, (1, 1), 20_000, seed=seed)
        events["p"] = 1
        outputs = rng.normal(size=(6, 9)).astype(np.float32)
        gaps_us = np.abs(np.subtract.outer(events["t"], events["t"]))
        kernel = np.mean([np.exp(-gaps_us / tau) for tau in (1e3, 1e4, 1e5)], axis=0)
        chances = restoring.probabilities(outputs, 2).T
        errors = np.einsum("nik,ij,njk->n", choices - chances, kernel, choices - chances)
        placed = restoring._placed(tracks_of(events, (1, 1)), 0, outputs, 2)
        found += errors[np.ravel_multi_index(2 * placed.y + placed.x, (4,) * 6)]
        likeliest += errors[np.ravel_multi_index(chances.argmax(axis=1), (4,) * 6)]
        least += errors.min()
    assert found < 1.07 * least < 0.9 * likeliest
