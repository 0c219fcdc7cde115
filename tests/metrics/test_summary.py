import json

import numpy as np
import pytest

from evsr.metrics.summary import summarise
from tests.streams import array_of, random_events, stream_of


@pytest.mark.parametrize("chunk_size", [1, 2, 3, 100])
def test_a_worked_example(chunk_size):
    t = np.array([0, 1000, 1400, 1999, 2000, 2_000_000]) - 500
    events = array_of(t, [0, 1, 1, 2, 0, 0], [0, 0, 1, 1, 0, 0], [1, 0, 0, 1, 0, 0])
    assert json.loads(json.dumps(summarise(stream_of(events, (3, 2), chunk_size)))) == {
        "events": 6,
        "on_events": 2,
        "t_first_us": -500,
        "t_last_us": 1_999_500,
        "duration_us": 2_000_000,
        "mean_rate_hz": 3,
        "peak_rate_hz": 3000,
        "active_pixels": 4,
        "hot_pixels": 0,
        "hot_pixel_events": 0,
    }


def test_rates_need_a_duration_and_times_an_event():
    events = array_of([7, 7], 0, 0, 1)
    instant, empty = summarise(stream_of(events, (2, 2))), summarise(stream_of(events[:0], (2, 2)))
    assert (instant["t_last_us"], instant["mean_rate_hz"], instant["peak_rate_hz"]) == (7, None, None)
    assert (empty["events"], empty["t_first_us"], empty["mean_rate_hz"]) == (0, None, None)


def test_the_peak_is_never_under_the_mean():
    found = summarise(stream_of(array_of([0, 10], 0, 0, 1), (2, 2)))
    assert found["peak_rate_hz"] == found["mean_rate_hz"] == 200_000


def test_a_hot_pixel_is_counted_on_a_large_sensor():
    events = random_events(20_000, (1280, 720))
    events["x"][::10], events["y"][::10] = 1279, 719
    found = summarise(stream_of(events, (1280, 720), 999))
    assert (found["hot_pixels"], found["hot_pixel_events"]) == (1, 2000)
    assert found["active_pixels"] == len(np.unique(events[["x", "y"]]))
