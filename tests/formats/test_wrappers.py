"""Compressed files, against the standard library."""

import bz2
import gzip
import io
import lzma
import tracemalloc
import zipfile
from compression import zstd

import numpy as np
import pytest

import evsr
from evsr.errors import DamageError, DataError, NotARecordingError, UsageError, collect_notices
from evsr.formats.table import FORMATS, ending_for
from tests.formats.reads import read_piped
from tests.streams import random_events, stream_of

SIZE = (61, 37)
EVENTS = random_events(20_000, span_us=8_000_000)
LIBRARIES = {".gz": gzip, ".bz2": bz2, ".xz": lzma, ".zst": zstd}
PIPED = [row.name for row in FORMATS if row.pipes and row.writes]


def plain(folder, format):
    evsr.write(stream_of(EVENTS, SIZE), folder / "plain", format=format)
    return (folder / "plain").read_bytes()


def zipped(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return path


@pytest.mark.parametrize("format", PIPED)
@pytest.mark.parametrize("wrapper", [*LIBRARIES, ".zip"])
def test_every_piped_format_is_read_and_written_inside_every_wrapper(format, wrapper, tmp_path):
    data, inner = plain(tmp_path, format), f"a{ending_for(format)}"
    path = tmp_path / (inner + wrapper)
    zipped(path, {inner: data}) if wrapper == ".zip" else path.write_bytes(LIBRARIES[wrapper].compress(data))
    stream = evsr.read(path)
    assert np.array_equal(stream.to_array(), EVENTS) and np.array_equal(stream.to_array(), EVENTS)
    assert (stream.width, stream.height) == SIZE
    evsr.write(stream_of(EVENTS, SIZE), path, format=format)
    if wrapper == ".zip":
        (file,) = (member.open("rb") for member in zipfile.Path(path).iterdir())
    else:
        file = LIBRARIES[wrapper].open(path, "rb")
    with file:
        (tmp_path / inner).write_bytes(file.read())
    assert np.array_equal(evsr.read(tmp_path / inner).to_array(), EVENTS)


@pytest.mark.parametrize("wrapper", LIBRARIES)
def test_joined_streams_and_pipes_are_read(wrapper, tmp_path):
    data, pack = plain(tmp_path, "csv"), LIBRARIES[wrapper].compress
    assert np.array_equal(read_piped(pack(data[:999]) + pack(data[999:])), EVENTS)


@pytest.mark.parametrize("format", PIPED)
def test_a_wrong_checksum_at_the_very_end_is_noticed(format, tmp_path):
    path, data = tmp_path / f"a{ending_for(format)}.gz", bytearray(gzip.compress(plain(tmp_path, format)))
    data[-6] ^= 1
    path.write_bytes(data)
    with pytest.raises(DamageError, match="corrupt"):
        evsr.read(path).to_array()


@pytest.mark.parametrize("wrapper", [".gz", ".xz", ".zst"])
@pytest.mark.parametrize("format", ["txt", "evt3"])
def test_a_file_cut_short_is_an_error_and_salvage_keeps_its_start(wrapper, format, tmp_path):
    events, path = random_events(100_000, span_us=8_000_000), tmp_path / f"a{ending_for(format)}{wrapper}"
    evsr.write(stream_of(events, SIZE), path, format=format)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    with pytest.raises(DamageError, match=r"cut short.*--salvage"):
        evsr.read(path).to_array()
    kept = evsr.read(path, salvage=True).to_array()
    assert len(kept) > 40_000 and np.array_equal(kept, events[: len(kept)])


def test_a_bare_zip_is_what_e2vid_reads(tmp_path):
    evsr.write(stream_of(EVENTS, SIZE), tmp_path / "a.zip")
    with zipfile.ZipFile(tmp_path / "a.zip") as archive:
        (name,) = archive.namelist()
        first, *rows = archive.read(name).decode().splitlines()
    assert (name, first) == ("events.txt", "61 37")
    assert np.array_equal(np.rint(np.loadtxt(rows) * [1e6, 1, 1, 1]), [*map(list, EVENTS.tolist())])


def test_the_bytes_depend_on_neither_chunks_nor_names(tmp_path):
    for ending in ".csv.gz", ".zip":
        for size in 999, 7777:
            evsr.write(stream_of(random_events(150_000), SIZE, size), tmp_path / f"{size}{ending}")
        assert (tmp_path / f"999{ending}").read_bytes() == (tmp_path / f"7777{ending}").read_bytes()


def test_the_one_recording_in_a_data_sets_zip_is_found(tmp_path):
    rng = np.random.default_rng(0)
    poses, imu = io.BytesIO(), io.BytesIO()
    for file, width in (poses, 7), (imu, 6):
        np.savetxt(file, np.column_stack([np.arange(200) / 200, rng.normal(size=(200, width))]), "%.9f")
    members = {
        "events.txt": plain(tmp_path, "txt"),
        "calib.txt": "199.09 198.82 132.19 110.71 -0.36 0.15 -0.0002 -0.0007 0.0\n",
        "groundtruth.txt": poses.getvalue(),
        "imu.txt": imu.getvalue(),
        "images.txt": "0.019197999 images/frame_00000000.png\n0.063263000 images/frame_00000001.png\n",
        "images/frame_00000000.png": b"\x89PNG\r\n",
        "__MACOSX/._events.txt": b"\0\5",
    }
    with collect_notices() as lines:
        evsr.write(zipped(tmp_path / "a.zip", members), tmp_path / "a.npy")
    assert np.array_equal(np.load(tmp_path / "a.npy"), EVENTS) and "left out calib.txt" in lines[-1]


def test_a_zip_of_several_or_none_says_what_it_holds(tmp_path):
    path = zipped(
        tmp_path / "a.zip", {"x/left.csv": plain(tmp_path, "csv"), "x/right.raw": plain(tmp_path, "evt3")}
    )
    with pytest.raises(DataError, match=r"x/left\.csv, x/right\.raw.*--stream"):
        evsr.read(path)
    assert np.array_equal(evsr.read(path, stream="right.raw").to_array(), EVENTS)
    with pytest.raises(NotARecordingError, match=r"no recording among a\.png, b\.png"):
        evsr.read(zipped(path, {"a.png": "", "b.png": ""}))


def test_a_format_that_must_seek_is_refused_both_ways(tmp_path):
    (tmp_path / "a.h5.gz").write_bytes(gzip.compress(plain(tmp_path, "dsec")))
    with pytest.raises(DataError, match="unpack it first"):
        evsr.read(tmp_path / "a.h5.gz")
    with pytest.raises(UsageError, match=r"cannot be written into a \.gz"):
        evsr.write(stream_of(EVENTS, SIZE), tmp_path / "b.h5.gz")


def test_a_compressed_input_is_not_overwritten(tmp_path):
    evsr.write(stream_of(EVENTS, SIZE), path := tmp_path / "a.csv.gz")
    with pytest.raises(UsageError, match="also an input"):
        evsr.write(path, path)


@pytest.mark.parametrize("wrapper", LIBRARIES)
def test_memory_does_not_grow_with_what_a_small_file_unpacks_to(wrapper, tmp_path, monkeypatch):
    monkeypatch.setattr("evsr.runtime.threads._chosen", 1)
    pack, path = LIBRARIES[wrapper].compress, tmp_path / f"a.raw{wrapper}"
    path.write_bytes(pack(plain(tmp_path, "evt2") + b"\0\0\0\xe0" * (1 << 24 - 2 * (wrapper == ".bz2"))))
    tracemalloc.start()
    count = sum(map(len, evsr.read(path)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == len(EVENTS) and peak < (16 if wrapper == ".bz2" else 32) << 20
