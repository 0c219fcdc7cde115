"""Ranges and window grids on the recording's own clock."""

import json

import h5py
import numpy as np
import pytest

import evsr as api
from evsr.spatial.li2019 import MapMethod, Parameters
from evsr.spatial.li2019.windowing import window_groups
from tests.shell import evsr
from tests.streams import random_events, stream_of

SIZE = (61, 37)


def saved(folder, start_us):
    events = random_events(3000, SIZE, 100_000, start_us)
    api.write(stream_of(events, SIZE), folder / "in.h5")
    return events, folder / "in.h5"


def test_a_range_is_on_the_clock_even_below_zero_and_the_metrics_say_where_things_went(tmp_path):
    events, path = saved(tmp_path, -43_210)
    options = ["--absolute-time", "--start", "-20ms", "--stop", "5ms", "--zero-time", "--flip-x"]
    row = json.loads(evsr("convert", path, *options, "-o", tmp_path / "out.npy", "--metrics", "-").stdout)
    kept, result = events[(events["t"] >= -20_000) & (events["t"] < 5000)], np.load(tmp_path / "out.npy")
    assert np.array_equal(result["t"], kept["t"] + 20_000)
    assert row["time_map"] == {"start_us": -20_000, "stop_us": 5000, "shift_us": 20_000}
    moved = row["pixel_matrix"] @ np.array([kept["x"], kept["y"], np.ones(len(kept))])
    assert np.array_equal(moved[:2], [result["x"], result["y"]])
    evsr("convert", path, "--start", "-20ms", "-o", tmp_path / "out.npy", status=2)


def test_cleaning_loses_nothing_before_time_zero(tmp_path):
    events, path = saved(tmp_path, -43_210)
    assert np.array_equal(api.read(path, absolute_time=True, polarity="on"), events[events["p"] == 1])


def test_count_maps_have_edges_at_multiples_of_the_window(tmp_path):
    events, path = saved(tmp_path, 1_043_210)
    evsr("count-map", path, "--absolute-time", "--window", "25ms", "-o", tmp_path / "maps.h5")
    edges = np.arange(1_025_000, 1_150_001, 25_000)
    with h5py.File(tmp_path / "maps.h5") as file:
        assert np.array_equal(file["t_edges_us"], edges)
        assert np.array_equal(file["counts"][:].sum(axis=(1, 2, 3)), np.histogram(events["t"], edges)[0])


@pytest.mark.parametrize("absolute_time", [False, True])
def test_the_methods_windows_follow(tmp_path, absolute_time):
    events, path = saved(tmp_path, 1_043_210)
    stream, rows = api.read(path, absolute_time=absolute_time), []
    phase = {0 if absolute_time else int(events["t"][0]) % 25_000}
    api.upsample_temporal(stream, window_us=25_000, on_motion=rows.append).to_array()
    assert set(np.concatenate(rows)["t_start_us"] % 25_000) == phase
    paper = Parameters.checked(MapMethod.named("nearest", 2, None), 25_000, 700, None)
    (group,) = window_groups(stream, paper, 4)
    assert {window.start_us % 25_000 for window in group.windows} == phase
    assert group.origin_us == (0 if absolute_time else events["t"][0])
