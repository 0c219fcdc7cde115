"""The parts of the default spatial method, each against a slow and plain version."""

from itertools import product

import numpy as np
import pytest

from evsr.events import Events
from evsr.spatial.learned import sharing
from evsr.spatial.learned.network import SPREAD, Network, interpolation, turn_tables
from evsr.spatial.learned.pacing import paced
from evsr.spatial.learned.tracks import _VIEW, FEATURE_FLOOR, FEATURES, UNIT, Tracks, turned
from evsr.training.learned.descent import random_layers
from tests.streams import random_events

SIZE = (9, 7)


def tracks_of(array, size=SIZE):
    return Tracks.of(Events(*(array[name] for name in "txyp")), *size)


def described(tracks, first=0):
    count = len(tracks.events) - first
    cursors, features = tracks.starts.copy(), np.empty((count, FEATURES), np.int16)
    tracks.advance(cursors, 0, first)
    return features, *tracks.describe(cursors, first, np.zeros((count, 2), np.float32), features)


def predicted(layers, tracks):
    network = Network(SPREAD, layers)
    return network.predict(tracks, tracks.starts.copy(), 0, len(tracks.events), np.random.default_rng(0))[0]


def test_features_are_the_nearness_of_each_neighbours_last_and_next_events():
    events = random_events(900, SIZE, start_us=-50_000)
    features, turns, tempos_us = described(tracks_of(events), first=100)
    for i in range(100, 900, 37):
        t, x, y, p = events[i].tolist()
        gaps_us = []
        for dx, dy, other, first, count in _VIEW:
            dx, dy = turned(dx, dy, turns[i - 100])
            track = np.flatnonzero(
                (events["x"] == x + dx) & (events["y"] == y + dy) & (events["p"] == p ^ other)
            )
            ranks = track.searchsorted(i) + first + np.arange(count)
            gaps_us += [abs(events["t"][track[n]] - t) if 0 <= n < len(track) else np.inf for n in ranks]
        nearness = 1 / (1 + np.array(gaps_us) / tempos_us[i - 100])
        np.testing.assert_allclose(features[i - 100, :-2], FEATURE_FLOOR + 2040 * nearness, atol=1.01)


def test_the_integer_network_agrees_with_floats():
    rng = np.random.default_rng(0)
    layers = [layer + np.float32(0.003) for layer in random_layers(SPREAD, (70, 33, 20), rng)]
    tracks = tracks_of(random_events(2000, SIZE))
    features, turns, _ = described(tracks)
    values = features / UNIT
    for layer in layers:
        outputs = values @ layer[:-1] + layer[-1]
        values = outputs.clip(0)
    found = np.take_along_axis(predicted(layers, tracks), turn_tables(SPREAD)[turns], axis=1)
    assert (np.abs(found - outputs).max(axis=1) < 0.05 * outputs.std()).mean() > 0.99


@pytest.mark.parametrize("change", ["mirror", "transpose"])
def test_a_mirrored_or_transposed_recording_gives_mirrored_or_transposed_fields(change):
    layers = random_layers(SPREAD, (32, 32, 32), np.random.default_rng(0))
    events = random_events(2000, (9, 9))
    other = events.copy()
    other["x"], other["y"] = (
        (8 - events["x"], events["y"]) if change == "mirror" else (events["y"], events["x"])
    )
    plain, changed = (
        predicted(layers, tracks_of(array, (9, 9))).reshape(-1, 4, 2, 2) for array in (events, other)
    )
    back = changed[..., ::-1] if change == "mirror" else changed.swapaxes(2, 3)
    assert np.isclose(plain, back, atol=0.003).all(axis=(1, 2, 3)).mean() > 0.99
    assert not np.isclose(plain, changed, atol=0.003).all(axis=(1, 2, 3)).any()


@pytest.mark.parametrize(("grid", "scale"), list(product((2, 3), (2, 3, 7))))
def test_interpolation_lines_up_pixel_centres(grid, scale):
    def field(side):
        y, x = (np.indices((side, side)).reshape(2, -1) + 0.5) / side
        return 1 + 2 * x - 3 * y + x * y

    np.testing.assert_allclose(field(grid) @ interpolation(grid, scale), field(scale), atol=1e-5)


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
        chances = sharing.probabilities(outputs, 2).T
        errors = np.einsum("nik,ij,njk->n", choices - chances, kernel, choices - chances)
        placed = sharing.share(tracks_of(events, (1, 1)), 0, outputs, 2)
        found += errors[np.ravel_multi_index(2 * placed.y + placed.x, (4,) * 6)]
        likeliest += errors[np.ravel_multi_index(chances.argmax(axis=1), (4,) * 6)]
        least += errors.min()
    assert found < 1.07 * least < 0.9 * likeliest


def test_pacing_keeps_the_predicted_order_across_pieces():
    rng = np.random.default_rng(0)
    times = np.sort(rng.integers(0, 200_000, 10_000))
    guesses = times.repeat(3) + rng.integers(-3000, 3000, 30_000)
    new = Events(guesses, np.arange(30_000), np.zeros(30_000), np.zeros(30_000))
    pieces = (
        (times[at : at + 500], new[3 * at : 3 * at + 1500].in_time_order()) for at in range(0, 10_000, 500)
    )
    result = Events.join(paced(pieces, 3.0, lag=1000))
    assert np.array_equal(result.x, new.in_time_order().x)
    assert np.median(np.abs(result.t - guesses[result.x])) < 300
