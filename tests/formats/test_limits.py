"""What the formats with few bits share: offsets, silences, refusals, pipes and cut files."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import evsr
from evsr.events import Stream
from evsr.formats.table import named
from tests.formats.reads import read_piped, read_with_faery
from tests.streams import array_of, random_events, stream_of

WITH_OFFSET = ["aedat2", "dat", "evt2", "evt3"]
ALL = [*WITH_OFFSET, "es", "nmnist"]
LARGEST = {"aedat2": (1280, 720), "dat": (16384, 8192), "evt2": (2048, 2048), "evt3": (2048, 2048)}
LARGEST |= {"es": (32767, 4096), "nmnist": (256, 240)}
EPOCH_US, HOUR_US = 1_700_000_000_000_000, 3_600_000_000


def written(folder, format, array, size=(61, 37)):
    path = folder / f"a{named(format).extensions[0]}"
    evsr.write(stream_of(array, size, 50_001), path, format=format)
    return path


def at_times(t, size=(61, 37), seed=0):
    array = random_events(len(t), size, seed=seed)
    array["t"] = t
    return array


@pytest.mark.parametrize("format", WITH_OFFSET)
@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    start_us=st.sampled_from(
        [-EPOCH_US, -1, 0, 0x25 << 6, 0x0A25 << 6, 0x25 << 12, 2**24 - 1, 2**32 - 9, 2**61]
    ),
    gaps=st.lists(st.sampled_from([0, 1, 10, 64, 4095, 2**23, 2**24 - 4096, 2**24, 59_999_999]), max_size=30),
)
def test_any_origin_comes_back_here_and_in_faery(format, start_us, gaps, tmp_path_factory):
    array = at_times(start_us + np.cumsum([0, *gaps]), LARGEST[format])
    path = written(tmp_path_factory.mktemp("origin"), format, array, LARGEST[format])
    assert np.array_equal(evsr.read(path).to_array(), array)
    if start_us >= 0 and format != "aedat2":
        found, size = read_with_faery(path)
        assert np.array_equal(found, array) and size == LARGEST[format]


@pytest.mark.parametrize(
    ("format", "gap_us"),
    [
        ("aedat2", HOUR_US),
        ("dat", HOUR_US),
        ("es", HOUR_US),
        ("evt2", 2400 * HOUR_US),
        ("evt3", 240 * HOUR_US),
    ],
)
def test_a_long_silence_is_kept(format, gap_us, tmp_path):
    array = at_times([5, 6, gap_us, gap_us + 1])
    path = written(tmp_path, format, array)
    assert np.array_equal(evsr.read(path).to_array(), array)
    assert format == "aedat2" or np.array_equal(read_with_faery(path)[0], array)


@pytest.mark.parametrize("format", ["dat", "es", "evt2", "evt3"])
@pytest.mark.parametrize("span_us", [100, 100_000_000])
def test_faery_reads_several_blocks(format, span_us, tmp_path):
    array = random_events(140_000, (600, 300), span_us, start_us=1000)
    found, size = read_with_faery(written(tmp_path, format, array, (600, 300)))
    assert np.array_equal(found, array) and size == (600, 300)


@pytest.mark.parametrize(
    ("format", "t"),
    [
        ("aedat2", [2**32 - 1, 2**32 - 1 + 60_000_000]),
        ("aedat2", [0, 2**32 + 5]),
        ("aedat2", [2**32 - 1, 2**32, 2**33 - 1]),
        ("aedat2", [0] * 65_536 + [2**33]),
        ("dat", [2**32 - 1, 2**32 + 2**31]),
        ("evt3", [0, EPOCH_US]),
        ("evt2", [-(2**61), 2**61]),
        ("es", [EPOCH_US]),
        ("es", [-1]),
        ("es", [0, 7 * HOUR_US]),
        ("nmnist", [-1]),
        ("nmnist", [0, 2**23]),
    ],
)
def test_a_time_that_would_come_back_wrong_is_refused(format, t, tmp_path):
    with pytest.raises(evsr.DataError, match="aedat4"):
        written(tmp_path, format, at_times(t))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("format", ALL)
def test_the_far_corner_of_the_largest_sensor_is_kept(format, tmp_path):
    width, height = LARGEST[format]
    array = array_of([1, 1], [width - 1, 0], [0, height - 1], [0, 1])
    stream = evsr.read(written(tmp_path, format, array, (width, height)))
    assert np.array_equal(stream.to_array(), array) and (stream.width, stream.height) == (width, height)


@pytest.mark.parametrize("format", [format for format in ALL if format != "es"])
def test_a_wider_sensor_is_refused_before_any_event_is_read(format, tmp_path):
    stream = Stream(LARGEST[format][0] + 1, 1, lambda: pytest.fail("the events were read"))
    with pytest.raises(evsr.DataError, match="aedat4"):
        evsr.write(stream, tmp_path / "a", format=format)


@pytest.mark.parametrize("format", ALL)
def test_a_pipe_gives_the_same_events(format, tmp_path):
    array = random_events(70_000)
    options = {"format": format, "sensor": (61, 37)} if format == "nmnist" else {}
    assert np.array_equal(read_piped(written(tmp_path, format, array).read_bytes(), **options), array)


@pytest.mark.parametrize("format", ALL)
def test_a_file_cut_in_a_record_keeps_the_whole_ones_and_says_so(format, tmp_path, caplog):
    array = random_events(50)
    path = written(tmp_path, format, array)
    path.write_bytes(path.read_bytes()[:-1])
    caplog.clear()
    assert np.array_equal(evsr.read(path, sensor=(61, 37)).to_array(), array[:-1])
    assert ["middle of a record" in line for line in caplog.messages] == [True]


def test_small_conversions_do_not_load_numba(tmp_path):
    np.save(tmp_path / "in.npy", random_events(5000, span_us=8_000_000))
    program = f"""
import sys, evsr
for format in {ALL}:
    evsr.write(evsr.read("in.npy"), "out", format=format)
    assert len(evsr.read("out", format=format).to_array()) == 5000
sys.exit("numba" in sys.modules)"""
    assert subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True).returncode == 0
