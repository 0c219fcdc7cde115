import numpy as np
import pytest

import evsr
from evsr.errors import DataError
from evsr.field import kernels
from evsr.models import shipped_model
from evsr.spatial.learned.finer import FINER
from evsr.training import descent, scenes, shipped
from evsr.training.clips import clip
from evsr.training.learned import fit
from evsr.training.likelihood import Example, Points, gradient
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
    before = shipped_model("learned").arrays
    changed = {key[:-2] for key in before if not np.array_equal(first[key], before[key])}
    assert changed == {"finer", "share-more"}


def test_training_helps_at_the_default_gain(tmp_path):
    def ringing(seed):
        """Every other event has an echo of the other polarity, 4 ms later."""
        events = record(scenes.moving_texture((96, 72), (400, 100), seed=seed), 100_000, TYPICAL).to_array()
        late = events[::2].copy()
        late["t"] += 4000
        late["p"] ^= 1
        return np.sort(np.concatenate([events, late]), order="t")

    evsr.train([stream_of(ringing(seed), (96, 72)) for seed in range(2)], tmp_path / "mine.npz")
    truth = ringing(9)
    coarse = evsr.downscale(stream_of(truth[(truth["x"] % 3 == 1) & (truth["y"] % 3 == 1)], (96, 72)), 3)
    results = (evsr.upscale_spatial(coarse, 3, model=model) for model in (tmp_path / "mine.npz", None))
    mine, given = (evsr.compare(stream_of(truth, (96, 72)), result)["van_rossum_error"] for result in results)
    assert mine < 0.99 * given


@pytest.mark.parametrize("size", [(1, 1), (2, 2), (3, 3)])
def test_a_sensor_of_a_few_pixels_can_be_trained_on(size):
    arrays = fit([stream_of(random_events(10_000, size), size)], 2, 0)
    assert all(np.isfinite(array).all() for array in arrays.values())


def test_too_few_events_are_refused():
    with pytest.raises(DataError, match="too few"):
        fit([stream_of(random_events(500), (61, 37))], 2, 0)


def test_back_propagation_agrees_with_finite_differences():
    rng = np.random.default_rng(0)
    layers = descent.random_layers(FINER, (8, 8, 8), rng)
    features = rng.normal(size=(20, len(layers[0]) - 1)).astype(np.float32)
    slopes = rng.normal(size=(20, FINER.outputs)).astype(np.float32)
    gradients = descent._backward(layers, descent._forward(layers, features)[:-1], slopes)
    for n, found in enumerate(gradients):
        nudge = 1e-4 * found / np.linalg.norm(found)
        ends = (
            [layer + sign * nudge if k == n else layer for k, layer in enumerate(layers)] for sign in (1, -1)
        )
        high, low = ((descent._forward(end, features)[-1] * slopes).sum() for end in ends)
        assert (high - low) / 2 == pytest.approx((found * nudge).sum(), rel=0.02)


@pytest.mark.parametrize("count", [3, 4])
def test_the_likelihoods_gradient_agrees_with_finite_differences(count):
    rng = np.random.default_rng(0)

    def points(n):
        return Points(
            *(rng.random((3, n)) * [[4000], [8], [8]]).astype(np.float32), rng.integers(2, size=n, dtype="u1")
        )

    frames = rng.integers(8, size=40, dtype="u1"), np.full(40, 1000, np.float32)
    velocities = (1e-3 * np.exp(7j * rng.random(40))).astype(np.complex64)
    example = Example(points(40), *frames, velocities, 40, np.zeros(40, bool), points(400), 0.01, 256_000)
    outputs = rng.uniform(-0.2, 0.6, (40, kernels.outputs_for(count))).astype(np.float32)
    slopes = gradient(example, outputs)[0]
    for column in range(1, outputs.shape[1]):
        nudge = np.zeros_like(outputs)
        nudge[:, column] = 0.01 * np.sign(slopes[:, column])
        high, low = (40 * gradient(example, outputs + sign * nudge)[1] for sign in (1, -1))
        assert (low - high) / 2 == pytest.approx((slopes * nudge).sum(), rel=0.05, abs=2e-4)


def test_the_shipped_recipes_give_networks_of_the_shipped_shapes():
    clips = [clip(seed) for seed in range(3)]
    built = shipped.finer_network(clips, 3) | shipped.denser_network(clips, 3)
    built |= shipped.restoring_network(clips, (2,), 3) | shipped.restoring_network(clips, (3, 6), 3)
    given = {**shipped_model("learned").arrays, **shipped_model("temporal").arrays}
    assert {key: array.shape for key, array in built.items()} == {
        key: array.shape for key, array in given.items()
    }
    assert all(np.isfinite(array).all() for array in built.values())
