import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evsr.pictures.frames import exposures
from evsr.pictures.survey import thinned
from evsr.pictures.timeline import Timeline
from tests.streams import array_of, random_events, stream_of

HOUR_US = 3_600_000_000


def timeline_of(events, size=(61, 37)):
    return Timeline([stream_of(events, size)], ["a"])


@pytest.mark.parametrize("step_us", [20, 1000, 500_000])
def test_the_default_window_shows_a_moving_edge_as_an_edge_at_any_speed(step_us):
    x, y = np.divmod(np.arange(3 * 128 * 128) // 3, 128)
    timeline = timeline_of(array_of(x * step_us + y * step_us // 128, x, y, 1), (128, 128))
    assert 2 <= timeline.window_us() / step_us <= 25


@pytest.mark.parametrize(("count", "span_us"), [(20_000, 5000), (70_000, 10**6), (900_000, 10**8)])
def test_a_default_animation_is_of_watchable_length_and_covers_the_recording(count, span_us):
    timeline = timeline_of(random_events(count, span_us=span_us))
    window_us = timeline.window_us()
    starts_us = timeline.watchable_windows(window_us, 250)
    assert 35 <= len(starts_us) <= 250
    assert len(set(np.diff(starts_us))) == 1
    assert starts_us[0] == 0
    assert starts_us[-1] + window_us > 0.99 * span_us


def test_an_hour_of_silence_is_skipped():
    events = np.concatenate([random_events(50_000, start_us=start_us) for start_us in (0, HOUR_US)])
    timeline = timeline_of(events)
    window_us = timeline.window_us()
    t = events["t"] - events["t"][0]
    starts_us = np.array([timeline.lively_us(window_us), *timeline.watchable_windows(window_us, 250)])
    assert (t.searchsorted(starts_us + window_us) > t.searchsorted(starts_us)).all()
    assert starts_us.max() > HOUR_US


def test_a_still_finds_the_action_in_a_long_noisy_recording():
    noise, action = random_events(20_000, span_us=60_000_000), random_events(30_000, start_us=41_000_000)
    timeline = timeline_of(np.sort(np.concatenate([noise, action]), order="t"))
    assert 40_990_000 < timeline.lively_us(timeline.window_us()) < 41_100_000


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.sets(st.integers(-50, 1100), min_size=1, max_size=12), st.integers(1, 400), st.integers(1, 300))
def test_windows_may_overlap_or_leave_gaps_wherever_chunks_are_cut(starts, window_us, chunk_size):
    events, starts_us = random_events(300, (6, 4), 1000), sorted(starts)
    found = list(exposures(stream_of(events, (6, 4), chunk_size), starts_us, window_us, 2, (3, 2)))
    for start_us, (counts, total) in zip(starts_us, found, strict=True):
        inside = events[(events["t"] >= start_us) & (events["t"] < start_us + window_us)]
        places = [inside[name] for name in "pyx"]
        assert np.array_equal(counts, np.histogramdd(places, (2, 2, 3), [(0, 2), (0, 4), (0, 6)])[0])
        assert total == len(inside)


@pytest.mark.parametrize("chunk_size", [1, 7, 1000])
def test_thinning_takes_evenly_spaced_events(chunk_size):
    events = random_events(1000)
    sample, stride = thinned(stream_of(events, (61, 37), chunk_size), 100)
    assert stride == 16
    assert np.array_equal(sample.to_array(), events[::16])


def test_the_default_window_is_no_shorter_than_a_coarse_clock_s_tick():
    events = random_events(60_000, span_us=10)
    events["t"] *= 1000
    assert timeline_of(events).window_us() == 1000
