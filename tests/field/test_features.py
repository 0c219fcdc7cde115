"""What events see and what networks make of it, each against a slow and plain version."""

import numpy as np
import pytest

from evsr.events import Events
from evsr.field.features import UNIT, Describer, turned
from evsr.field.network import Network
from evsr.field.tracks import Tracks
from evsr.spatial.learned.finer import FINER
from evsr.spatial.learned.restoring import VIEW
from evsr.temporal.learned import DENSER
from evsr.training.descent import random_layers
from tests.streams import array_of, random_events

SIZE = (9, 7)


def tracks_of(array, size=SIZE, velocities=None):
    return Tracks.of(Events(*(array[name] for name in "txyp")), *size, velocities)


def described(tracks, view, first=0):
    """In two batches."""
    features = np.empty((len(tracks.events) - first, view.features), np.int16)
    describer, rng = Describer(tracks, view, first), np.random.default_rng(0)
    halves = [describer.describe(half, rng) for half in np.array_split(features, 2)]
    return features, *map(np.concatenate, zip(*halves, strict=True))


@pytest.mark.parametrize("view", [VIEW, FINER.view], ids=["restoring", "finer"])
def test_features_are_the_nearness_of_each_neighbours_last_and_next_events(view):
    events = random_events(900, SIZE, start_us=-50_000)
    features, turns, tempos_us = described(tracks_of(events), view, first=100)
    for i in range(100, 900, 37):
        t, x, y, p = events[i].tolist()
        gaps_us = []
        for dx, dy, other, first, count in view.windows:
            dx, dy = turned(dx, dy, turns[i - 100])
            track = np.flatnonzero(
                (events["x"] == x + dx) & (events["y"] == y + dy) & (events["p"] == p ^ other)
            )
            ranks = track.searchsorted(i) + first + np.arange(count)
            gaps_us += [abs(events["t"][track[n]] - t) if 0 <= n < len(track) else np.inf for n in ranks]
        nearness = 1 / (1 + np.array(gaps_us) / tempos_us[i - 100])
        np.testing.assert_allclose(features[i - 100, :-2], 2040 * nearness - 400, atol=1.3)


def test_a_path_is_punctual_only_up_to_where_the_edge_stops():
    x, y = np.divmod(np.arange(25 * 9), 9)
    tracks = tracks_of(array_of(1000 * x, x, y, 1), (40, 9), np.full(len(x), 1e-3, np.complex64))
    behind, ahead = described(tracks, DENSER.view)[0][20 * 9 + 4, -16:].reshape(8, 2).T
    assert (behind > 1630).all()
    assert (ahead > 1630).tolist() == [True] * 3 + [False] * 5  # Those 2, 3 and 4 pixels ahead.


def predicted(layers, tracks):
    return Network(FINER, layers).predict(tracks, 0, len(tracks.events), np.random.default_rng(0))


def test_the_integer_network_agrees_with_floats():
    layers = [
        layer + np.float32(0.003) for layer in random_layers(FINER, (70, 33, 20), np.random.default_rng(0))
    ]
    tracks = tracks_of(random_events(2000, SIZE))
    values = described(tracks, FINER.view)[0] / UNIT
    for layer in layers:
        outputs = values @ layer[:-1] + layer[-1]
        values = outputs.clip(0)
    found = predicted(layers, tracks).outputs / UNIT
    assert (np.abs(found - outputs).max(axis=1) < 0.05 * outputs.std()).mean() > 0.99


@pytest.mark.parametrize("change", ["mirror", "transpose"])
def test_a_mirrored_or_transposed_recording_changes_only_the_turns(change):
    layers = random_layers(FINER, (32, 32, 32), np.random.default_rng(0))
    events = random_events(2000, (9, 9))
    other = events.copy()
    other["x"], other["y"] = (
        (8 - events["x"], events["y"]) if change == "mirror" else (events["y"], events["x"])
    )
    plain, changed = (predicted(layers, tracks_of(array, (9, 9))) for array in (events, other))
    assert np.isclose(plain.outputs, changed.outputs, atol=3).all(axis=1).mean() > 0.99
    assert (plain.turns != changed.turns).mean() > 0.99
