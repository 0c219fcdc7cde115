"""An error names the option that helps, and no other."""

import gzip

import numpy as np
import pytest

import evsr
from evsr.errors import DataError, NotARecordingError
from evsr.formats.table import FORMATS
from tests.streams import random_events, stream_of

EVENTS = random_events(300)
SHIFTS = np.random.default_rng(2).uniform(-0.49, 0.49, (2, 300))
UNDISTORTED = np.column_stack(
    [EVENTS["t"] / 1e6, EVENTS["x"] + SHIFTS[0], EVENTS["y"] + SHIFTS[1], EVENTS["p"]]
)

SAVERS = {
    "a.npy": lambda path, table: np.save(path, table.astype(np.float32)),
    "a.npz": lambda path, table: np.savez(path, **dict(zip("txyp", table.T, strict=True))),
    "a.txt": np.savetxt,
    "b.txt": lambda path, table: np.savetxt(path, table * [1e6, 1, 1, 1], "%.0f %.3f %.3f %d"),
    "a.csv": lambda path, table: np.savetxt(path, table, "%.6f", ",", header="t,x,y,p", comments=""),
}


@pytest.mark.parametrize("name", SAVERS)
def test_fractional_coordinates_name_the_option_that_rounds_them(name, tmp_path):
    SAVERS[name](tmp_path / name, UNDISTORTED)
    with pytest.raises(DataError, match="--round-coordinates") as error:
        evsr.read(tmp_path / name).to_array()
    assert not isinstance(error.value, NotARecordingError)
    assert np.array_equal(evsr.read(tmp_path / name, round_coordinates=True).to_array(), EVENTS)


@pytest.mark.parametrize("name", SAVERS)
def test_what_rounds_off_the_sensor_is_an_error_that_salvage_drops(name, tmp_path):
    table = UNDISTORTED.copy()
    table[7, 1] = -0.75
    SAVERS[name](tmp_path / name, table)
    with pytest.raises(DataError, match=r"off the sensor.*--salvage"):
        evsr.read(tmp_path / name, round_coordinates=True).to_array()
    found = evsr.read(tmp_path / name, round_coordinates=True, salvage=True).to_array()
    assert np.array_equal(found, np.delete(EVENTS, 7))


@pytest.mark.parametrize(
    ("name", "data", "words"),
    [
        ("a.parquet", b"PAR1\x15\x04" + bytes(99), "a Parquet file"),
        ("a.dat", b"PAR1\x15\x04" + bytes(99), "a Parquet file"),
        ("a.pkl", b"\x80\x04\x95" + bytes(99), "a Python pickle"),
        ("a.tar.gz", gzip.compress(bytes(257) + b"ustar\x0000" + bytes(999)), "a tar archive"),
        ("a.mp4", b"\0\0\0\x18ftypisom", "a video"),
        ("a.mat", b"# Created by Octave 9\n", "save -v7"),
        ("notes.md", b"Recorded on a windy day.\n", "evsr formats"),
    ],
)
def test_a_foreign_format_is_named_without_from(name, data, words, tmp_path):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(NotARecordingError, match=words) as error:
        evsr.read(tmp_path / name)
    assert "--from" not in str(error.value)


@pytest.mark.parametrize(
    "ending",
    sorted(
        {e for row in FORMATS for e in row.extensions} - {".aedat", ".aedat2", ".dat", ".raw", ".bin", ".bs2"}
    ),
)
def test_a_file_that_lacks_its_header_is_not_sent_to_from(ending, tmp_path):
    (path := tmp_path / f"a{ending}").write_bytes(np.random.default_rng(0).bytes(5000))
    with pytest.raises(DataError) as error:
        evsr.read(path).to_array()
    assert "--from" not in str(error.value)


def test_from_is_suggested_where_it_helps(tmp_path):
    evsr.write(stream_of(EVENTS, (61, 37)), path := tmp_path / "a.log", format="txt")
    with pytest.raises(DataError, match="--from csv"):
        evsr.read(path)
    assert np.array_equal(evsr.read(path, format="csv").to_array(), EVENTS)
    evsr.write(stream_of(EVENTS, (61, 37)), path, format="bag")
    with pytest.raises(DataError, match="begins as bag does, not as aedat4; leave out --from"):
        evsr.read(path, format="aedat4")
