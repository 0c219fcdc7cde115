import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from evsr.choices import MAP_METHODS
from evsr.runtime.threads import set_threads
from evsr.spatial import upscale_spatial
from evsr.spatial.li2019.windowing import MAX_WINDOW_OUTPUT
from tests.streams import array_of, random_events, stream_of

SIZE = (61, 37)
CENTRE_ONLY = [0, 0, 0, 0, 1, 0, 0, 0, 0]


def upscaled(events, size=SIZE, chunk_size=1 << 16, **options):
    return upscale_spatial(stream_of(events, size, chunk_size), **options).to_array()


def rows(*events):
    return array_of(*np.array(sorted(events)).T)


@settings(max_examples=120, deadline=None, derandomize=True)
@given(
    method=st.sampled_from(MAP_METHODS),
    scale=st.integers(2, 8),
    gain=st.sampled_from([0.003, 0.5, 1, 2.37, 9, 256]),
    count=st.integers(0, 300),
    size=st.sampled_from([(1, 1), (2, 5), (70, 3), (64, 64)]),
    span_us=st.sampled_from([1, 900, 10**6, 1 << 61]),
    start_us=st.sampled_from([0, -5, 1_700_000_000_000_001, -(1 << 62)]),
    window_us=st.sampled_from([1, 777, 50_000, 1 << 61]),
    bin_us=st.sampled_from([1, 500, 1 << 61]),
    kernel=st.sampled_from([None, CENTRE_ONLY, [1e300, 0, 0, 0, 0, 0, 0, 0, 1e-300]]),
)
def test_output_is_exact_in_number_ordered_on_the_sensor_and_within_the_span(
    count, size, span_us, start_us, **options
):
    events = random_events(count, size, span_us, start_us)
    result = upscaled(events, size, **options)
    assert len(result) == round(count * options["gain"])
    assert (np.diff(result["t"]) >= 0).all()
    if len(result):
        assert events["t"][0] <= result["t"][0] and result["t"][-1] <= events["t"][-1]
        assert (
            result["x"].max() < size[0] * options["scale"] and result["y"].max() < size[1] * options["scale"]
        )


@pytest.mark.parametrize("method", MAP_METHODS)
def test_each_window_and_polarity_gets_exactly_its_share(method):
    events = random_events(30_000, span_us=400_000, start_us=123)
    result = upscaled(events, scale=3, method=method)
    before, after = (np.bincount((e["t"] - events["t"][0]) // 50_000 * 2 + e["p"]) for e in (events, result))
    np.testing.assert_array_equal(after, 9 * before)


@pytest.mark.parametrize("method", MAP_METHODS)
def test_polarities_share_neither_place_nor_time(method):
    on, off = [(t, 5, 5, 1) for t in range(1000)], [(t, 6, 5, 0) for t in range(1000, 2000)]
    result = upscaled(rows(*on, *off), method=method)
    np.testing.assert_array_equal(result["p"], result["t"] < 1000)
    assert [result["x"][result["p"] == p].mean() for p in (1, 0)] == pytest.approx([10.5, 12.5], abs=0.1)


@pytest.mark.parametrize(
    ("kernel", "bin_us"), [(None, 500), (np.arange(9).reshape(3, 3) ** 2, 500), (CENTRE_ONLY, 130)]
)
def test_times_follow_the_filtered_rate_function(kernel, bin_us):
    rng = np.random.default_rng(0)
    events = [(0, 20, 20, 0), (49_999, 20, 20, 0)]
    for y, x in np.ndindex(3, 3):
        times = rng.normal(5000 + 4000 * (3 * y + x), 900, 60 + 30 * x).astype(int)
        events += [(t, 4 + x, 7 + y, 1) for t in times]
    events = rows(*events)
    result = upscaled(events, method="nearest", gain=256, kernel=kernel, bin_us=bin_us)

    weights = np.reshape([0, 1, 0, 1, 12, 1, 0, 1, 0] if kernel is None else kernel, (3, 3))
    on = events[events["p"] == 1]
    rate = np.bincount(on["t"] // bin_us, weights[on["y"] - 7, on["x"] - 4])
    edges, levels = np.arange(len(rate) + 1) * bin_us, np.r_[0, np.cumsum(rate)] / rate.sum()
    for y, x in np.ndindex(2, 2):
        times = result["t"][(result["x"] == 10 + x) & (result["y"] == 16 + y)]
        assert len(times) == 90 * 64
        assert (rate[times // bin_us] > 0).all()
        times = times + rng.random(len(times))
        assert stats.kstest(times, lambda t: np.interp(t, edges, levels)).pvalue > 0.001
        assert stats.kstest(times % bin_us / bin_us, "uniform").pvalue > 0.001


def test_a_new_pixel_without_a_rate_takes_its_times_from_the_nearest_events():
    near, far = [(1000, 10, 10, 1)] * 500, [(7000, 13, 13, 1)] * 500
    result = upscaled(rows((0, 40, 30, 0), (9999, 40, 30, 0), *near, *far), method="bicubic", gain=64)
    for x, y, bins in [(9, 9, {2}), (11, 11, {2}), (12, 12, {14}), (8, 8, {2})]:
        assert set(result["t"][(result["x"] // 2 == x) & (result["y"] // 2 == y)] // 500) == bins


@pytest.mark.parametrize("gain", [0.3, 1, None])
@pytest.mark.parametrize("method", MAP_METHODS)
def test_sparse_events_favour_no_new_pixel_and_keep_their_centre(method, gain):
    events = random_events(40_000, (300, 200), span_us=200_000)
    events["x"] += 4
    events["y"] += 4
    result = upscaled(events, (308, 208), scale=2, method=method, gain=gain)
    for axis in "xy":
        assert np.bincount(result[axis] % 4) / len(result) == pytest.approx([0.25] * 4, abs=0.02)
    if gain is None:
        assert (result["x"].mean() + 0.5) / 2 - 0.5 == pytest.approx(events["x"].mean(), abs=0.05)


@pytest.mark.parametrize("window_us", [50_000, 3_333])
def test_window_seams_leave_no_gap_or_burst(window_us):
    events = random_events(200_000, span_us=200_000)
    events["t"] = np.arange(len(events))
    rate = np.bincount(upscaled(events, method="nearest", window_us=window_us)["t"] // 250)
    assert np.abs(rate - 1000).max() < 150


@pytest.mark.parametrize("method", MAP_METHODS)
def test_only_the_seed_changes_the_result(method):
    events = random_events(40_000, span_us=2_000_000)
    expected = upscaled(events, method=method)
    try:
        for threads, chunk_size in [(1, 3), (3, 4097)]:
            set_threads(threads)
            np.testing.assert_array_equal(upscaled(events, chunk_size=chunk_size, method=method), expected)
    finally:
        set_threads(None)
    assert not np.array_equal(upscaled(events, method=method, seed=1), expected)


def test_a_burst_at_the_largest_gain_comes_in_bounded_pieces_and_says_so(caplog):
    stream = upscale_spatial(stream_of(random_events(20_000, span_us=1), SIZE), method="nearest", gain=256)
    sizes = [len(chunk) for chunk in stream]
    assert sum(sizes) == 20_000 * 256
    assert max(sizes) <= MAX_WINDOW_OUTPUT
    assert "2 of the windows closed early" in caplog.text


@pytest.mark.parametrize("method", MAP_METHODS)
def test_the_far_corner_of_the_widest_and_tallest_sensors_is_reached(method):
    for size in [(16_383, 3), (3, 16_383)]:
        result = upscaled(rows(*[(0, size[0] - 1, size[1] - 1, 1)] * 50), size, method=method)
        assert (result["x"].max(), result["y"].max(), result["p"].min()) == (
            2 * size[0] - 1,
            2 * size[1] - 1,
            1,
        )
