import inspect

import numpy as np
import pytest

import evsr
from tests.shell import SAMPLES
from tests.streams import array_of, random_events

SIZE = (61, 37)


def test_arrays_go_in_and_come_out():
    array = random_events(500)
    half = np.asarray(evsr.downscale(array))
    assert np.array_equal(half, array_of(array["t"], array["x"] // 2, array["y"] // 2, array["p"]))
    assert evsr.info(array)["on_events"] == array["p"].sum()
    assert evsr.dfrf(array, half) == 0
    assert evsr.compare(array, array)["van_rossum_error"] == pytest.approx(0, abs=1e-6)
    assert evsr.count_map(array).to_array().sum() == 500
    assert len(evsr.upscale_spatial(array, 3).to_array()) == pytest.approx(4500, rel=0.02)


def test_flips_act_on_the_inputs_axes_before_the_transpose():
    array = array_of([1], [2], [3], [1])
    stream = evsr.read(array, sensor=(10, 5), flip_x=True, transpose=True, invert_polarity=True)
    assert (stream.width, stream.height) == (5, 10)
    assert stream.to_array().tolist() == [(1, 3, 7, 0)]
    assert evsr.read(array, sensor=(10, 5), flip_y=True).to_array().tolist() == [(1, 2, 1, 1)]


@pytest.mark.parametrize("chunk_size", [1, 7, 1000])
def test_a_range_is_half_open_and_counted_from_the_first_event(chunk_size):
    array = array_of(np.arange(1000, 1100), 0, 0, 0)
    options = {"sensor": SIZE, "start_us": 10, "stop_us": 20, "chunk_size": chunk_size}
    assert evsr.read(array, **options).to_array()["t"].tolist() == list(range(1010, 1020))
    assert evsr.read(array, zero_time=True, **options).to_array()["t"].tolist() == list(range(10))


def test_an_event_off_the_sensor_is_named_or_salvaged(caplog):
    array = array_of([1, 2, 3], [0, 61, 5], 0, 0)
    with pytest.raises(evsr.DataError, match=r"event 1 \(t=2, x=61.*61x37.*--salvage"):
        evsr.read(array, sensor=SIZE).to_array()
    assert evsr.read(array, sensor=SIZE, salvage=True).to_array()["t"].tolist() == [1, 3]
    assert "dropped 1 events outside" in caplog.text


def test_an_unknown_size_is_the_extent_and_is_announced(caplog):
    stream = evsr.read(array_of([1, 2], [9, 3], [0, 4], 0))
    assert (stream.width, stream.height) == (10, 5)
    assert "assumed 10x5" in caplog.text


def test_writing_over_the_input_is_refused_under_any_name(tmp_path):
    evsr.write(random_events(10), tmp_path / "a.aedat4")
    (tmp_path / "link.aedat4").symlink_to("a.aedat4")
    with pytest.raises(evsr.UsageError, match="also an input"):
        evsr.write(evsr.read(tmp_path / "a.aedat4"), tmp_path / "link.aedat4")


def test_options_may_be_numpy_values_and_times_stay_exact(tmp_path):
    epoch_us = 1_700_000_000_000_000_001
    array = array_of(epoch_us + np.arange(10), 1, 1, 1)
    part = evsr.read(array, sensor=SIZE, start_us=np.int64(2), stop_us=5.0, flip_x=np.True_)
    evsr.write(evsr.upsample_temporal(part, 1, added_only=np.False_), tmp_path / "a.h5")
    assert (evsr.read(tmp_path / "a.h5").to_array()["t"] - epoch_us).tolist() == [2, 3, 4]


@pytest.mark.parametrize("options", [{"stop_us": 0.5}, {"start_us": float("nan")}, {"sensor": "128x128"}])
def test_seconds_for_microseconds_and_text_for_a_size_are_refused(options):
    with pytest.raises(evsr.UsageError):
        evsr.read(random_events(10), **options)


def test_cleaning_does_not_move_the_grid_of_count_maps():
    array = array_of([100, 107, 111], 0, 0, [0, 1, 1])
    maps = evsr.count_map(evsr.read(array, sensor=(1, 1), polarity="on"), window_us=10)
    assert maps.edges_us().tolist() == [100, 110, 120]
    assert maps.to_array()[:, 1].ravel().tolist() == [1, 1]


def test_each_branch_of_a_stream_reports_its_own_figures():
    source = evsr.read(SAMPLES / "shapes.aedat", stop_us=200_000, polarity="on")
    branches = [evsr.upsample_temporal(source, rate) for rate in (1, 3)]
    counts = [len(branch.to_array()) - len(source.to_array()) for branch in branches]
    assert [branch.report["added_events"] for branch in branches] == counts != [0, 0]
    assert "added_events" not in source.report and "removed_events" in branches[0].report


@pytest.mark.parametrize(
    ("function", "arguments", "kept"),
    [
        (evsr.crop, {"x": 4, "y": 1, "width": 3, "height": 2}, [(10, 0, 0, 1), (20, 1, 0, 0)]),
        (evsr.keep_polarity, {"polarity": "off"}, [(20, 5, 1, 0)]),
        (evsr.denoise, {"window_us": 11}, [(20, 5, 1, 0)]),
        (evsr.orient, {"flip_x": True}, [(10, 5, 1, 1), (20, 4, 1, 0), (30, 9, 3, 1)]),
    ],
)
def test_filters_are_functions(function, arguments, kept):
    events = evsr.read(array_of([10, 20, 30], [4, 5, 0], [1, 1, 3], [1, 0, 1]), sensor=(10, 5))
    assert function(events=events, **arguments).to_array().tolist() == kept


def test_results_have_the_keys_that_their_types_declare():
    events = evsr.drop_hot_pixels(evsr.read(SAMPLES / "shapes.aedat", stop_us=9000))
    assert set(evsr.info(events)) == set(evsr.Info.__annotations__)
    assert set(evsr.compare(events, events)) == set(evsr.Comparison.__annotations__)


@pytest.mark.parametrize("name", ["count_map", "downscale", "upscale_spatial", "upsample_temporal"])
def test_events_may_be_given_by_the_name_that_the_signature_shows(name):
    function, array = getattr(evsr, name), random_events(10)
    assert next(iter(inspect.signature(function).parameters)) == "events"
    assert function(events=array).steps == function(array).steps


def test_columns_and_chunks_go_in_too():
    array = random_events(500)
    columns = evsr.read(array).to_columns()
    assert np.array_equal(evsr.read(columns), array)
    assert np.array_equal(evsr.read(iter(np.array_split(array, 7)), sensor=SIZE), array)
    assert len(evsr.concat(columns).to_array()) == evsr.info(columns)["events"] == 500


def test_every_public_function_shows_its_signature():
    functions = [each for name in evsr.__all__ if inspect.isfunction(each := getattr(evsr, name))]
    assert len(functions) > 10 and all(inspect.signature(function).parameters for function in functions)
