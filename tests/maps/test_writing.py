import json
from dataclasses import replace

import h5py
import numpy as np
import pytest
from PIL import Image

from evsr.errors import DataError, UsageError
from evsr.maps.counting import count_map
from evsr.maps.writing import write_count_maps
from tests.streams import random_events, stream_of


def maps_with_a_gap(size=(61, 37), count=3000, **options):
    events = random_events(count, size, span_us=20_000, start_us=1_700_000_000_000_000)
    events["t"][count // 2 :] += 30_000
    return count_map(stream_of(events, size), **options)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"window_us": 7000},
        {"window_us": 7000, "scale": 2},
        {"size": (700, 500)},
        {"count": 0},
        {"count": 0, "window_us": 10},
    ],
)
def test_numpy_and_h5py_read_the_maps_back(tmp_path, options):
    maps = maps_with_a_gap(**options)
    write_count_maps(maps, tmp_path / "m.npy")
    write_count_maps(maps, tmp_path / "m.h5")
    np.testing.assert_array_equal(np.load(tmp_path / "m.npy"), maps.to_array(), strict=True)
    with h5py.File(tmp_path / "m.h5") as file:
        np.testing.assert_array_equal(file["counts"], maps.to_array(), strict=True)
        np.testing.assert_array_equal(file["t_edges_us"], maps.edges_us(), strict=True)
        assert (file.attrs["width"], file.attrs["height"], file.attrs["evsr_format"]) == (
            maps.width,
            maps.height,
            1,
        )
        assert json.loads(file.attrs["evsr_provenance"])["steps"] == list(maps.steps)


@pytest.mark.parametrize("dataset", ["counts", "t_edges_us"])
def test_hdf5_repeats_its_bytes_and_a_flipped_bit_is_an_error(tmp_path, dataset):
    for name in ("a.h5", "b.h5"):
        write_count_maps(maps_with_a_gap(window_us=7000), tmp_path / name)
    content = bytearray((tmp_path / "a.h5").read_bytes())
    assert content == (tmp_path / "b.h5").read_bytes()
    with h5py.File(tmp_path / "a.h5") as file:
        assert (file[dataset].compression, file[dataset].fletcher32) == ("gzip", True)
        content[file[dataset].id.get_chunk_info(0).byte_offset + 10] ^= 1
    (tmp_path / "b.h5").write_bytes(content)
    with h5py.File(tmp_path / "b.h5") as file, pytest.raises(OSError):
        file[dataset][:]


def test_png_is_a_picture(tmp_path):
    write_count_maps(maps_with_a_gap(), tmp_path / "m.png")
    assert np.array(Image.open(tmp_path / "m.png")).std() > 0


@pytest.mark.parametrize("name", ["m.npy", "m.h5", "m.png"])
def test_a_failure_midway_leaves_only_the_old_target(tmp_path, name):
    maps = maps_with_a_gap(window_us=1000)

    def failing():
        yield from maps.stream
        raise DataError("cut short")

    (tmp_path / name).write_text("old")
    with pytest.raises(DataError, match="cut short"):
        write_count_maps(replace(maps, stream=replace(maps.stream, chunks=failing)), tmp_path / name)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {name: "old"}


@pytest.mark.parametrize("name", ["-", "m.aedat4", "m"])
def test_other_names_are_refused(name):
    with pytest.raises(UsageError, match=r"\.npy, \.h5 or \.png"):
        write_count_maps(maps_with_a_gap(), name)
