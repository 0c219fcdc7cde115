import numpy as np
import pytest

import evsr
from evsr.errors import DataError
from evsr.events import Events
from evsr.models import shipped_model
from evsr.spatial.learned.network import SHARE_TWO
from evsr.training import scenes
from evsr.training.learned import descent, fit
from evsr.training.learned.examples import SharingExamples, SpreadingExamples
from evsr.training.learned.scenes import fine_recording, twin_recordings
from evsr.training.simulator import TYPICAL, record
from tests.streams import random_events, stream_of

SIZE = (64, 48)


def stuttering(seed):
    """A sensor whose events come 3 ms late in every other pixel, which the shipped model cannot know."""
    events = record(scenes.moving_texture(SIZE, (400, 100), seed=seed), 100_000, TYPICAL).to_array()
    events["t"] += 3000 * (events["x"] % 2).astype(int)
    return stream_of(np.sort(events, order="t"), SIZE)


def test_training_helps_on_another_recording_from_the_same_sensor(tmp_path):
    evsr.train([stuttering(seed) for seed in range(3)], tmp_path / "mine.npz")
    truth = stuttering(9)
    results = (
        evsr.upscale_spatial(evsr.downscale(truth), gain=1, model=m) for m in (tmp_path / "mine.npz", None)
    )
    mine, shipped = (evsr.compare(truth, result)["van_rossum_error"] for result in results)
    assert mine < 0.97 * shipped


def test_training_is_repeatable_and_tunes_the_networks_for_both_kinds_of_gain():
    first, again = (fit([stuttering(1)], 3, 0) for _ in range(2))
    assert all(np.array_equal(first[key], again[key]) for key in first)
    shipped = shipped_model("learned").arrays
    changed = {key[:-2] for key in shipped if not np.array_equal(first[key], shipped[key])}
    assert changed == {"spread", "share-more"}


@pytest.mark.parametrize("size", [(1, 1), (2, 2), (3, 3)])
def test_a_sensor_of_a_few_pixels_can_be_trained_on(size):
    arrays = fit([stream_of(random_events(10_000, size), size)], 2, 0)
    assert all(np.isfinite(array).all() for array in arrays.values())


def test_too_few_events_are_refused():
    with pytest.raises(DataError, match="too few"):
        fit([stream_of(random_events(500), (61, 37))], 2, 0)


def test_descent_from_random_weights_learns_where_events_came_from():
    rng = np.random.default_rng(0)
    examples = SharingExamples([(fine_recording(seed, 48), 2) for seed in range(6)], 5000, rng)

    def brier_score(layers):
        return (descent._evaluate(layers, examples, 1.0, np.random.default_rng(1))[1] ** 2).mean()

    before = descent.random_layers(SHARE_TWO, (32, 32, 32), rng)
    after = descent.descend(before, [lambda: examples], 100, 5e-3, rng)
    assert brier_score(after) < 0.95 * brier_score(before)


def test_back_propagation_agrees_with_finite_differences():
    rng = np.random.default_rng(0)
    layers = descent.random_layers(SHARE_TWO, (8, 8, 8), rng)
    features = rng.normal(size=(20, len(layers[0]) - 1)).astype(np.float32)
    slopes = rng.normal(size=(20, 9)).astype(np.float32)
    gradients = descent._backward(layers, descent._forward(layers, features)[:-1], slopes)
    for n, gradient in enumerate(gradients):
        nudge = 1e-4 * gradient / np.linalg.norm(gradient)
        ends = (
            [layer + sign * nudge if k == n else layer for k, layer in enumerate(layers)] for sign in (1, -1)
        )
        high, low = ((descent._forward(end, features)[-1] * slopes).sum() for end in ends)
        assert (high - low) / 2 == pytest.approx((gradient * nudge).sum(), rel=0.02)


def test_the_spreading_gradient_moves_proposals_towards_the_true_events():
    # Every new pixel fires once, the left ones 2 ms early and the right ones 2 ms late.
    x, y = np.divmod(np.arange(400), 20)
    fine = Events(10_000 + 4000 * x, x, y, np.ones(400))
    corner = (x % 2 == 0) & (y % 2 == 0)
    coarse = Events(12_000 + 4000 * x, x // 2, y // 2, np.ones(400))[corner]
    rng = np.random.default_rng(0)
    examples = SpreadingExamples([(coarse, fine)], rng)
    rows, gradient = examples.draw(50, 1.0, rng)
    outputs = np.zeros((len(rows), 16), np.float32)
    outputs[:, :4], outputs[:, 4:8] = 2, -2
    slopes = gradient(outputs)
    assert (slopes[:, [8, 10]] > 0).all() and (slopes[:, [9, 11]] < 0).all()
    assert (slopes[:, 4:8] > 0).all()


def test_training_twins_watch_the_same_scene():
    coarse, fine = twin_recordings(0, 24)
    assert 3.5 < len(fine) / len(coarse) < 6
    maps = (
        np.histogram2d(e.x, e.y, 24, [(0, side)] * 2)[0].ravel() for e, side in ((coarse, 24), (fine, 48))
    )
    assert np.corrcoef(*maps)[0, 1] > 0.9
