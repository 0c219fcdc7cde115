import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from evsr.choices import MAP_METHODS
from evsr.errors import DataError, UsageError
from evsr.maps.counting import count_map
from tests.streams import array_of, random_events, stream_of

SIZE = (61, 37)


def histogram(events, edges_us):
    columns = [edges_us.searchsorted(events["t"], "right") - 1, events["p"], events["y"], events["x"]]
    bins = [np.arange(side + 1) for side in (len(edges_us) - 1, 2, SIZE[1], SIZE[0])]
    return np.histogramdd(columns, bins)[0]


@pytest.mark.parametrize("chunk_size", [1, 1000])
@pytest.mark.parametrize("start_us", [-70_001, 1_700_000_000_000_003])
def test_windows_lie_on_a_half_open_grid_with_empty_ones_and_the_last_partial_one(start_us, chunk_size):
    events = random_events(2000, span_us=25_000, start_us=start_us)
    events["t"][1000:] += 40_000
    events["t"][[0, 999]] = start_us, start_us + 20_000
    maps = count_map(stream_of(events, SIZE, chunk_size), window_us=10_000)
    edges_us = start_us + 10_000 * np.arange(8)
    np.testing.assert_array_equal(maps.edges_us(), edges_us)
    np.testing.assert_array_equal(maps.to_array(), histogram(events, edges_us))
    assert [each.empty for each in maps] == [False, False, False, True, True, False, False]


def test_the_grid_starts_where_reading_was_asked_to_start():
    events = random_events(500, span_us=1000, start_us=2600)
    stream = replace(stream_of(events, SIZE), origin_us=lambda: 500)
    maps = count_map(stream, window_us=1000)
    assert maps.edges_us().tolist() == [500, 1500, 2500, 3500, 4500]
    np.testing.assert_array_equal(maps.to_array(), histogram(events, maps.edges_us()))
    assert count_map(stream).edges_us().tolist() == [500, events["t"][-1] + 1]


@pytest.mark.parametrize("window_us", [None, 10**6])
def test_one_map_holds_everything_without_overflow(window_us):
    events = random_events(300_000)
    events["x"][::2] = events["y"][::2] = 0
    counts = count_map(stream_of(events, SIZE), window_us=window_us).to_array()
    assert counts.max() > 65_535
    np.testing.assert_array_equal(counts, histogram(events, np.array([0, 10**6])))


def test_no_events_give_one_empty_map_or_no_windows():
    stream = stream_of(random_events(0), SIZE)
    np.testing.assert_array_equal(count_map(stream, scale=2).to_array(), np.zeros((1, 2, 74, 122)))
    assert count_map(stream, window_us=5).to_array().shape == (0, 2, 37, 61)


@pytest.mark.parametrize("method", MAP_METHODS)
def test_enlarged_maps_sum_to_the_scale_squared_times_the_events(method):
    events = random_events(300, span_us=20_000)
    events["t"][150:] += 30_000
    stream = stream_of(events, SIZE)
    plain = count_map(stream, window_us=5000).to_array()
    large = count_map(stream, window_us=5000, scale=3, method=method).to_array()
    assert large.shape == (len(plain), 2, 111, 183)
    np.testing.assert_array_equal(large.sum(axis=(2, 3)), 9 * plain.sum(axis=(2, 3)))


@pytest.mark.parametrize(("gap_us", "window_us"), [(1 << 61, 50_000), (10**7, 1)])
def test_a_jump_that_would_fill_the_disk_is_refused_before_its_maps(gap_us, window_us):
    stream = stream_of(array_of([0, gap_us], 0, 0, 0), SIZE)
    with pytest.raises(DataError, match="longer --window"):
        next(iter(count_map(stream, window_us=window_us)))


def test_an_hour_of_silence_is_not_a_jump():
    stream = stream_of(array_of([0, 3_600_000_000], 0, 0, 0), (128, 128))
    assert len(count_map(stream, window_us=50_000).edges_us()) == 72_002


@pytest.mark.parametrize(
    "options", [{"window_us": 0}, {"method": "ssr"}, {"scale": 1}, {"scale": 2, "method": "learned"}]
)
def test_bad_options_are_refused_at_once(options):
    with pytest.raises(UsageError):
        count_map(stream_of(random_events(0), SIZE), **options)


def test_counting_and_downscaling_do_not_load_numba():
    program = """
import sys
import numpy as np
from evsr.events import Events, Stream
from evsr.maps.counting import count_map
from evsr.spatial import downscale
counts = count_map(downscale(Stream(4, 4, lambda: [Events(*np.ones((4, 500_000)))]))).to_array()
print(counts.sum(), "numba" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "500000 False\n"
