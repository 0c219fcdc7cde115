"""What would be read as wrong events, or as none, is an error."""

import os

import h5py
import numpy as np
import pytest

import evsr
from evsr.errors import NotARecordingError
from tests.formats import layouts
from tests.streams import random_events

NAMES = ["a.aedat4", "a.aedat", "a.h5", "a.npy", "a.npz", "a.csv", "a.raw", "a.dat", "a.es", "a.bin"]


@pytest.mark.parametrize("name", NAMES)
def test_a_stream_stays_with_its_file(tmp_path, monkeypatch, name):
    events = random_events(500)
    evsr.write(events, tmp_path / "one" / name)
    evsr.write(random_events(400, seed=1), tmp_path / "two" / name)
    monkeypatch.chdir(tmp_path / "one")
    stream = evsr.read(name)
    monkeypatch.chdir(tmp_path / "two")
    assert np.array_equal(stream.to_array(), events)
    with pytest.raises(evsr.UsageError):
        evsr.write(stream, tmp_path / "one" / name)
    os.replace(name, tmp_path / "one" / name)
    with pytest.raises(evsr.DataError, match="changed, replaced or removed"):
        stream.to_array()


def test_a_file_cut_during_a_pass_is_an_error(tmp_path):
    evsr.write(random_events(50_000, span_us=10**8), tmp_path / "a.dat")
    chunks = iter(evsr.read(tmp_path / "a.dat", chunk_size=100))
    next(chunks)
    os.truncate(tmp_path / "a.dat", 100_000)
    with pytest.raises(evsr.DataError, match="changed"):
        list(chunks)


@pytest.mark.parametrize("name", ["a.npy", "a.csv"])
@pytest.mark.parametrize(("common", "on_rows"), [([-1, 0, 1], 0), ([0, 1], 0), ([-1, 1], 0), ([0], 300_000)])
def test_zero_and_minus_one_are_not_both_off(tmp_path, name, common, on_rows):
    p = [1] * on_rows + common * 999 + [0, -1, 1]
    table = np.column_stack([np.arange(len(p)) * 100, np.arange(len(p)) % 50 + 2, np.full(len(p), 9), p])
    path = tmp_path / name
    np.save(path, table) if name == "a.npy" else path.write_text(
        "%d,%d,%d,%d\n" * len(p) % tuple(table.ravel())
    )
    with pytest.raises(evsr.DataError, match="cannot both be OFF"):
        evsr.read(path).to_array()


def test_salvage_drops_the_zeros_among_three_polarities():
    table = np.array([[t, 5, 6, p] for t, p in enumerate([0, 0, -1, 1, 0])])
    assert evsr.read(table, columns="t,x,y,p", salvage=True).to_array().tolist() == [
        (2, 5, 6, 0),
        (3, 5, 6, 1),
    ]


@pytest.mark.parametrize("fault", [None, "file", "dataset", "short", "gap"])
def test_a_virtual_dataset_needs_all_its_sources(tmp_path, fault):
    events = random_events(20)
    table = np.column_stack([events[name] for name in "txyp"])
    layout = h5py.VirtualLayout((20, 4), table.dtype)
    for number in range(1 if fault == "gap" else 2):
        layout[10 * number : 10 * number + 10] = h5py.VirtualSource(f"{number}.h5", "e", (10, 4))
        if not (number and fault == "file"):
            with h5py.File(tmp_path / f"{number}.h5", "w") as file:
                file["f" if fault == "dataset" else "e"] = table[10 * number :][
                    : 5 if fault == "short" else 10
                ]
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_virtual_dataset("events", layout)
    if fault is None:
        assert np.array_equal(evsr.read(tmp_path / "a.h5").to_array(), events)
    else:
        with pytest.raises(evsr.DataError, match="is virtual"):
            evsr.read(tmp_path / "a.h5")


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.csv", b"t,x,y,p\n1,2.5,3,1\n2,2.5,3,0\n"),
        ("a.dat", layouts.dat([(1, 400, 2, 1)])),
        ("a.dat", layouts.dat([(1, 4, 2, 7)])),
    ],
)
def test_salvage_that_keeps_nothing_fails(tmp_path, name, data):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(evsr.DataError, match="no sound event"):
        evsr.write(evsr.read(tmp_path / name, salvage=True), tmp_path / "out.h5")
    assert not (tmp_path / "out.h5").exists()


def test_other_data_in_a_bin_file_is_not_nmnist(tmp_path):
    events = random_events(2000, (320, 320)).tolist()
    words = [word for event in events for word in (layouts.evt2_time(event[0]), layouts.evt2_event(*event))]
    (tmp_path / "a.bin").write_bytes(layouts.raw([], "I", words))
    with pytest.raises(evsr.DataError, match=r"not N-MNIST.*--from"):
        evsr.read(tmp_path / "a.bin", disorder="sort")
    assert evsr.read(tmp_path / "a.bin", format="evt2", sensor=(320, 320)).to_array().tolist() == events


def test_unsorted_nmnist_is_read_when_named(tmp_path):
    events = random_events(500, span_us=300_000)
    (tmp_path / "a.bin").write_bytes(layouts.nmnist(np.sort(events, order="x").tolist()))
    assert np.array_equal(
        evsr.read(tmp_path / "a.bin", format="nmnist", disorder="sort").to_array()["t"], events["t"]
    )


@pytest.mark.parametrize("format", [None, "nmnist"])
def test_an_annotation_is_a_label(tmp_path, format):
    box = [2, 5, 10, 20, 200, 20, 200, 150, 10, 150, 10, 20]
    np.array([*box, 2, 3, 11, 21, 100, 30, 50, 140], "<i2").tofile(tmp_path / "annotation_0001.bin")
    with pytest.raises(NotARecordingError, match="annotation"):
        evsr.read(tmp_path / "annotation_0001.bin", format=format)
