"""What holds for every row of the table of formats."""

import json

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import evsr
from evsr.formats.base import ReadOptions
from evsr.formats.reading import Timing, open_stream
from evsr.formats.table import FORMATS, ending_for, files_of
from tests import shell
from tests.streams import array_of, random_events, stream_of

WRITABLE = [pytest.param(row, id=row.name) for row in FORMATS if row.writes]
EPOCH_US = 1_700_000_000_000_000
NO_ROOM_FOR_SIZE = {"npy", "txt", "nmnist"}
NO_ROOM_FOR_EPOCH = {"es", "nmnist"}


@st.composite
def awkward_recordings(draw):
    size = draw(st.sampled_from([(1, 1), (34, 7), (128, 128), (90, 200), (346, 260), (1280, 720)]))
    gaps = draw(st.lists(st.sampled_from([0, 0, 1, 63, 4096, 70_000, 17_000_000, 50_000_000]), max_size=40))
    t = draw(st.sampled_from([0, 5, 2**32 - 100, EPOCH_US])) + np.cumsum(gaps, dtype=np.int64)
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    return array_of(t, *(rng.integers(0, limit, len(t)) for limit in (*size, 2))), size


@pytest.mark.parametrize("row", WRITABLE)
@settings(max_examples=40, deadline=None, derandomize=True)
@given(recording=awkward_recordings())
@example(recording=(random_events(0), (61, 37)))
def test_a_round_trip_is_exact_or_refused_with_a_format_that_can(row, recording, tmp_path_factory):
    array, size = recording
    path = tmp_path_factory.mktemp("trip") / f"a{ending_for(row.name)}"
    try:
        evsr.write(stream_of(array, size, 7), path, format=row.name)
    except evsr.DataError as error:
        assert row.name in NO_ROOM_FOR_EPOCH
        assert "aedat4" in str(error)
        assert not list(path.parent.iterdir())
        return
    stream = evsr.read(path)
    assert np.array_equal(stream.to_array(), array)
    assert row.name in NO_ROOM_FOR_SIZE or (stream.width, stream.height) == size


@pytest.mark.parametrize("row", WRITABLE)
def test_bytes_do_not_depend_on_chunks_or_threads(row, tmp_path, monkeypatch):
    array, outputs = random_events(140_000), set()
    for chunk_size, threads in (997, 1), (50_000, 3), (1 << 20, 2):
        monkeypatch.setattr("evsr.runtime.threads._chosen", threads)
        evsr.write(stream_of(array, (61, 37), chunk_size), tmp_path / "a", format=row.name)
        outputs.add(b"".join(file.read_bytes() for file in files_of(tmp_path / "a")))
    assert len(outputs) == 1


@pytest.mark.parametrize("row", WRITABLE)
def test_ranges_and_sensor_bounds_work_in_every_format(row, tmp_path):
    array, path = random_events(200_000, span_us=8_000_000), tmp_path / f"a{ending_for(row.name)}"
    evsr.write(stream_of(array, (61, 37)), path, format=row.name)
    since = array["t"] - array["t"][0]
    found = evsr.read(path, start_us=6_000_000, stop_us=7_000_000).to_array()
    assert np.array_equal(found, array[(since >= 6_000_000) & (since < 7_000_000)])
    with pytest.raises(evsr.DataError, match="outside the 60x37 sensor"):
        evsr.read(path, sensor=(60, 37)).to_array()


@pytest.mark.parametrize("row", [row for row in WRITABLE if row.values[0].signature])
def test_content_beats_a_wrong_extension(row, tmp_path):
    array = random_events(100)
    evsr.write(stream_of(array, (61, 37)), tmp_path / "a.txt", format=row.name)
    assert np.array_equal(evsr.read(tmp_path / "a.txt").to_array(), array)


def test_every_real_recording_matches_its_published_figures(recordings, expected):
    assert len(expected) >= 28
    for name, facts in expected.items():
        stream = evsr.read(recordings / name)
        array = stream.to_array()
        found = {
            "events": len(array),
            "on_events": array["p"].sum(),
            "t_last_us": array["t"][-1],
            "sum_x": array["x"].sum(),
            "sum_y": array["y"].sum(),
            "first_txyp": list(array[0].tolist()),
        }
        assert found == {key: facts[key] for key in found}, name
        extent = (array["x"].max() + 1, array["y"].max() + 1)
        stores_size = not name.endswith((".hdf5", ".npy", ".txt", ".bin", ".bs2"))
        assert (stream.width, stream.height) == (
            (facts["width"], facts["height"]) if stores_size else extent
        ), name


def test_every_container_matches_its_published_figures(shared):
    needs = {
        "genx320_headerless.bin": {"format": "evt2", "sensor": (320, 320)},
        "v2e_tennis.aedat": {"sensor": (240, 180)},
        "undistorted_boxes.npy": {"round_coordinates": True},
    }
    expected = json.loads((shared / "more_recordings/expected.json").read_text())
    recordings = {name: facts for name, facts in expected.items() if "events" in facts}
    assert len(recordings) >= 15
    for name, facts in recordings.items():
        stream = open_stream(shared / "more_recordings" / name, ReadOptions(**needs.get(name, {})), Timing())
        t, x, y, p = stream.to_columns().values()
        found = stream.width, stream.height, len(t), p.sum(), t[0], t[-1], x.sum(), y.sum()
        keys = "width", "height", "events", "on_events", "t_first_us", "t_last_us", "sum_x", "sum_y"
        assert found == tuple(facts[key] for key in keys), name


def test_the_command_line_takes_every_container_through_a_folder_run(tmp_path):
    array, folder = random_events(3000), tmp_path / "in"
    formats = "bag", "mcap", "mat", "evreal", "mvsec", "csv.gz", "zip"
    for format in formats:
        evsr.write(stream_of(array, (61, 37)), folder / f"{format[:3]}{ending_for(format)}", format=format)
    shell.evsr("upscale-spatial", folder, "--method", "nearest", "-j", 1, "-o", tmp_path / "out")
    outputs = sorted((tmp_path / "out").glob("[!.]*"))
    assert [path.name for path in outputs] == sorted(path.name for path in folder.iterdir())
    results = [evsr.read(path) for path in outputs]
    assert {(result.width, result.height) for result in results} == {(122, 74)}
    assert all(np.array_equal(result.to_array(), results[0].to_array()) for result in results)
