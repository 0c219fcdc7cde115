import io
import pickle
import time
import zipfile

import numpy as np
import pytest

import evsr
from evsr.errors import DataError
from tests.streams import random_events, stream_of

SIZE = (61, 37)
EVENTS = random_events(150_000, SIZE, span_us=60_000_000, start_us=-1000)
MATRIX = np.stack([EVENTS[name] for name in "xytp"], axis=1)


def read(path, **options):
    return evsr.read(path, sensor=SIZE, **options).to_array()


def test_numpy_loads_what_is_written(tmp_path):
    evsr.write(stream_of(EVENTS, SIZE), tmp_path / "a.npy")
    expected = io.BytesIO()
    np.save(expected, EVENTS)
    assert (tmp_path / "a.npy").read_bytes() == expected.getvalue()
    evsr.write(stream_of(EVENTS, SIZE), tmp_path / "a.npz")
    with np.load(tmp_path / "a.npz") as archive:
        assert all(np.array_equal(archive[name], EVENTS[name]) for name in "txyp")
        assert (archive["width"], archive["height"]) == SIZE
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.npy", "a.npz"]


def test_an_archive_has_the_same_bytes_on_another_day(tmp_path, monkeypatch):
    evsr.write(stream_of(EVENTS[:99], SIZE), tmp_path / "a.npz")
    monkeypatch.setattr(time, "time", lambda: 1e9)
    evsr.write(stream_of(EVENTS[:99], SIZE, 7), tmp_path / "b.npz")
    assert (tmp_path / "a.npz").read_bytes() == (tmp_path / "b.npz").read_bytes()


@pytest.mark.parametrize(
    "array",
    [
        MATRIX,
        np.asfortranarray(MATRIX),
        MATRIX.T,
        np.ascontiguousarray(MATRIX.T),
        MATRIX.astype(">f8"),
        EVENTS[["x", "y", "t", "p"]].astype([("x", "i2"), ("y", "i2"), ("t", ">i8"), ("p", "?")]),
    ],
    ids=["Nx4", "Nx4 by column", "4xN by column", "4xN", "big-endian", "tonic"],
)
def test_every_memory_order_is_read(array, tmp_path):
    np.save(tmp_path / "a.npy", array)
    np.savez(tmp_path / "a.npz", array)
    for source in (array, tmp_path / "a.npy", tmp_path / "a.npz"):
        assert np.array_equal(read(source), EVENTS)


def test_compressed_columns_are_read_and_the_rest_is_reported(tmp_path, caplog):
    columns = {
        "xs": EVENTS["x"],
        "ys": EVENTS["y"][:, None],
        "ts": EVENTS["t"][None] / 1e6,
        "ps": EVENTS["p"] > 0,
    }
    np.savez_compressed(tmp_path / "a.npz", frames=np.zeros((3, 37, 61)), **columns)
    evsr.write(evsr.read(tmp_path / "a.npz"), tmp_path / "b.npy")
    assert np.array_equal(np.load(tmp_path / "b.npy"), EVENTS)
    assert "left out frames (3x37x61)" in caplog.text


def test_two_arrays_of_events_need_a_choice(tmp_path):
    np.savez(tmp_path / "a.npz", left=EVENTS[:10], right=EVENTS[10:30])
    with pytest.raises(DataError, match="/left, /right; choose one with --stream"):
        read(tmp_path / "a.npz")
    assert np.array_equal(read(tmp_path / "a.npz", stream="right"), EVENTS[10:30])


@pytest.mark.parametrize("save", [np.save, np.savez])
def test_objects_are_never_unpickled(save, tmp_path, monkeypatch):
    with open(tmp_path / "a", "wb") as file:
        save(file, np.array([{"t": 1}], object))
    monkeypatch.setattr(pickle, "load", lambda *_, **__: pytest.fail("unpickled"))
    with pytest.raises(DataError, match="Python objects"):
        read(tmp_path / "a")


def test_a_short_file_is_an_error_and_salvage_keeps_whole_rows(tmp_path):
    np.save(tmp_path / "a.npy", EVENTS)
    (tmp_path / "a.npy").write_bytes((tmp_path / "a.npy").read_bytes()[:-20])
    with pytest.raises(DataError, match=r"declares 150,000 events but holds only 149,998.*--salvage"):
        read(tmp_path / "a.npy")
    assert np.array_equal(read(tmp_path / "a.npy", salvage=True), EVENTS[:-2])


def test_a_huge_declared_length_allocates_nothing(tmp_path):
    with open(tmp_path / "a.npy", "wb") as file:
        header = {"descr": EVENTS.dtype.descr, "fortran_order": False, "shape": (10**15,)}
        np.lib.format.write_array_header_1_0(file, header)
        file.write(EVENTS[:5].tobytes())
    assert np.array_equal(read(tmp_path / "a.npy", salvage=True), EVENTS[:5])


def test_a_flipped_bit_in_an_archive_is_an_error(tmp_path):
    evsr.write(stream_of(EVENTS, SIZE), tmp_path / "a.npz")
    with zipfile.ZipFile(tmp_path / "a.npz") as archive:
        at = archive.getinfo("p.npy").header_offset + 1000
    data = bytearray((tmp_path / "a.npz").read_bytes())
    data[at] ^= 1
    (tmp_path / "a.npz").write_bytes(data)
    with pytest.raises(DataError, match="CRC"):
        read(tmp_path / "a.npz")


def test_start_does_not_skip_over_a_clock_that_restarts(tmp_path):
    np.save(tmp_path / "a.npy", np.concatenate([EVENTS, EVENTS, EVENTS]))
    with pytest.raises(DataError, match="--disorder"):
        read(tmp_path / "a.npy", start_us=58_000_000)


@pytest.mark.filterwarnings("error")
def test_a_signalling_nan_is_one_error_and_no_warning():
    table = np.column_stack([np.arange(50) * 1000.0, np.arange(50) % 7, np.arange(50) % 5, np.arange(50) % 2])
    table.view(np.uint64)[20, 1] = 0x7FF0_0000_0000_0001
    with pytest.raises(evsr.DataError, match="nan"):
        evsr.read(table, time_unit="us").to_array()


def test_a_second_array_in_the_file_is_not_lost_in_silence(tmp_path):
    with (tmp_path / "a.npy").open("wb") as file:
        np.save(file, EVENTS[:50])
        np.save(file, EVENTS[50:99])
    with pytest.raises(DataError, match="bytes after its array"):
        read(tmp_path / "a.npy")
    assert np.array_equal(read(tmp_path / "a.npy", salvage=True), EVENTS[:50])
