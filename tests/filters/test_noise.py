from datetime import timedelta

import numpy as np
import pytest

import evsr
from evsr.errors import UsageError
from evsr.filters.noise import drop_noise
from tests.streams import array_of, random_events, stream_of


def kept_by_dv(events, size, window_us):
    dv = pytest.importorskip("dv_processing")
    store = dv.EventStore()
    for t, x, y, p in events.tolist():
        store.push_back(t, x, y, bool(p))
    noise_filter = dv.noise.BackgroundActivityNoiseFilter(size, timedelta(microseconds=window_us))
    noise_filter.accept(store)
    return noise_filter.generateEvents().numpy()[["timestamp", "x", "y", "polarity"]].tolist()


@pytest.mark.parametrize(("size", "window_us"), [((61, 37), 2000), ((9, 5), 20), ((3, 3), 1), ((1, 20), 50)])
def test_random_events_are_kept_exactly_as_by_dv_processing(size, window_us):
    events = random_events(20_000, size, start_us=1_700_000_000_000_000)
    expected = kept_by_dv(events, size, window_us)
    assert 500 < len(expected) < 19_900
    for chunk_size in (7, 1 << 16):
        assert drop_noise(stream_of(events, size, chunk_size), window_us).to_array().tolist() == expected


@pytest.mark.parametrize("name", ["davis346_lab_noise.aedat4", "dvs128_scissors.aedat"])
def test_real_events_are_kept_exactly_as_by_dv_processing(recordings, name):
    stream = evsr.read(recordings / name)
    expected = kept_by_dv(stream.to_array(), (stream.width, stream.height), 2000)
    assert drop_noise(stream, 2000).to_array().tolist() == expected


@pytest.mark.parametrize("start_us", [0, -5000, -(1 << 62), 1 << 61])
def test_only_a_recent_neighbour_is_support_wherever_the_clock_starts(start_us):
    t = start_us + np.array([0, 1, 100, 200, 201])
    events = array_of(t, [0, 0, 1, 2, 4], [0, 0, 1, 1, 1], [1, 1, 0, 0, 0])
    cleaned = drop_noise(stream_of(events, (5, 2)), 100)
    for _ in range(2):
        assert np.array_equal(cleaned.to_array(), events[[2]])
    assert cleaned.report == {"removed_events": {"drop_noise": 4}}


@pytest.mark.parametrize("window_us", [0, -1, 1.5, float("nan"), float("inf")])
def test_a_bad_window_is_refused_at_once(window_us):
    with pytest.raises(UsageError):
        drop_noise(stream_of(random_events(1), (61, 37)), window_us)
