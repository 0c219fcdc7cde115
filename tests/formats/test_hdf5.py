import subprocess
import sys

import h5py
import hdf5plugin
import numpy as np
import pytest

import evsr
from evsr.errors import DataError, NotARecordingError
from evsr.events import Events
from evsr.formats.base import ReadOptions, Source
from evsr.formats.codecs import hdf5
from evsr.formats.codecs.hdf5 import codec
from tests.streams import array_of, random_events, stream_of

SIZE = (61, 37)
EPOCH_US = 1_589_163_147_368_868
EVENTS = random_events(3000, SIZE, span_us=2_000_000, start_us=EPOCH_US)
MANY = random_events(300_000, SIZE, span_us=100_000_000, start_us=-5)
T, X, Y, P = (EVENTS[name] for name in "txyp")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.h5"


def read(path, **options):
    return evsr.read(path, **options).to_array()


def build(path, datasets, attributes=None, **storage):
    with h5py.File(path, "w") as file:
        for name, values in datasets.items():
            file.create_dataset(name, data=values, **(storage if np.ndim(values) else {}))
        file.attrs.update(attributes or {})


def columns(group, events=EVENTS):
    return {f"{group}/{name}": events[name] for name in "txyp"}


def flip(path, at, bit=0):
    with open(path, "r+b") as file:
        file.seek(at)
        value = file.read(1)[0]
        file.seek(at)
        file.write(bytes([value ^ 1 << bit]))


def chunk_position(path, name, index):
    with h5py.File(path) as file:
        chunk = file[name].id.get_chunk_info(index)
        return chunk.byte_offset + chunk.size // 2


MVSEC = np.stack([X, Y, T / 1e6, P * 2.0 - 1], axis=1)
DSEC = columns("events") | {"events/t": (T - EPOCH_US).astype("u4"), "t_offset": EPOCH_US, "ms_to_idx": [0]}
MONASH = {"events/ts": T / 1e6, "events/xs": X.astype("i2"), "events/ys": Y.astype("i2"), "events/ps": P > 0}
COMPOUND = EVENTS[["x", "y", "p", "t"]].astype(
    np.dtype([("x", "u2"), ("y", "u2"), ("p", "i2"), ("t", "i8")], align=True)
)
LAYOUTS = {
    # Datasets, attributes, storage, and whether the size is stored.
    "DSEC": (DSEC, {}, dict(hdf5plugin.Blosc("zstd", 1)), False),
    "Monash": (MONASH, {"sensor_resolution": [37, 61]}, {}, True),
    "MVSEC": (
        {
            "davis/left/events": MVSEC,
            "davis/left/image_raw": np.zeros((2, 37, 61), "u1"),
            "davis/left/imu": np.zeros((9, 6)),
            "davis/left/pose": np.zeros((9, 4)),
        },
        {},
        {"chunks": True},
        True,
    ),
    "v2e": ({"events": np.stack([T, X, Y, P], axis=1)}, {}, {"compression": "gzip"}, False),
    "M3ED": (
        columns("prophesee/left")
        | {"prophesee/left/calib/resolution": SIZE, "prophesee/left/calib/T": np.eye(4)},
        {},
        {"compression": "lzf"},
        True,
    ),
    "Prophesee": ({"CD/events": COMPOUND}, {"geometry": "61x37"}, {}, True),
    "MATLAB": ({name: values[None] * 1.0 for name, values in columns("td").items()}, {}, {}, False),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_published_layout_is_read(layout, path, caplog):
    datasets, attributes, storage, has_size = LAYOUTS[layout]
    build(path, datasets, attributes, **storage)
    stream = evsr.read(path)
    assert np.array_equal(stream.to_array(), EVENTS)
    assert (stream.width, stream.height) == SIZE
    assert ("no sensor size" not in caplog.text) == has_size


def test_blosc_is_loaded_when_a_file_needs_it(path):
    build(path, DSEC, **hdf5plugin.Blosc("zstd", 1))
    script = "import evsr, sys; print(evsr.read(sys.argv[1]).to_array()['x'].sum())"
    assert int(subprocess.check_output([sys.executable, "-c", script, path], timeout=60)) == X.sum()


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("fletcher32", [False, True])
def test_chunks_that_the_library_wrote_are_decoded_without_it(shuffle, fletcher32, path):
    with h5py.File(path, "w") as file:
        for name, length, dtype in zip(
            "txyp", (5000, 70_000, 4097, 9001), (">i8", "f4", "u2", "?"), strict=True
        ):
            storage = {"compression": 1, "shuffle": shuffle, "fletcher32": fletcher32}
            file.create_dataset(name, data=MANY[name].astype(dtype), chunks=(length,), **storage)
    assert np.array_equal(read(path, sensor=SIZE), MANY)


@pytest.mark.parametrize(
    "data", [b"\0\0", b"\xff\xff", b"\1", b"\xff" * 5001, np.random.default_rng(0).bytes(300_001)], ids=len
)
def test_the_checksum_is_the_librarys(data, path):
    with h5py.File(path, "w") as file:
        dataset = file.create_dataset("a", data=np.frombuffer(data, "u1"), chunks=len(data), fletcher32=True)
        assert dataset.id.read_direct_chunk((0,))[1] == data + codec._fletcher32(data)


def test_epoch_nanoseconds_under_dsecs_names_are_not_taken_for_microseconds(path):
    build(path, columns("events") | {"events/t": T * 1000})
    assert np.array_equal(read(path), EVENTS)


def test_two_cameras_need_a_choice(path):
    build(path, {"davis/left/events": MVSEC[:1000], "davis/right/events": MVSEC[1000:]})
    with pytest.raises(DataError, match="/davis/left/events, /davis/right/events; choose one with --stream"):
        read(path)
    for name in ("right", "davis/right", "/davis/right/events"):
        assert np.array_equal(read(path, stream=name), EVENTS[1000:])
    with pytest.raises(DataError, match=r"no events at 'middle' among davis/left/events \(1000x4\)"):
        read(path, stream="middle")


def test_any_tree_is_read_by_path_and_columns(path):
    build(path, {"a/when": T, "a/across": X, "b/down": Y, "b/up": P})
    with pytest.raises(NotARecordingError, match=r"a/across \(3000\).*--stream.*--columns"):
        read(path)
    assert np.array_equal(read(path, columns="t=/a/when,x=a/across,y=b/down,p=b/up"), EVENTS)
    build(path, {f"run{n}/data": np.stack([P, Y, X, T], axis=1)[n:] for n in range(2)})
    assert np.array_equal(read(path, stream="run1/data", columns="p,y,x,t"), EVENTS[1:])


def test_a_large_group_is_counted_but_can_be_entered(path):
    build(path, {f"samples/{n}": EVENTS[n : n + 2] for n in range(300)})
    with pytest.raises(DataError, match=r"300 items in /samples.*--stream"):
        read(path)
    assert np.array_equal(read(path, stream="samples/7"), EVENTS[7:9])


def test_frames_are_reported_as_left_out(path, tmp_path, caplog):
    build(path, MONASH | {f"images/image{n:09}": np.zeros((37, 61)) for n in range(3)})
    evsr.write(evsr.read(path), tmp_path / "b.npy")
    assert "left out 3 frames" in caplog.text


@pytest.mark.parametrize("damage", ["heap entry of no size", "length of 4 GB", "type of no kind"])
def test_a_corrupt_text_attribute_neither_hangs_nor_crashes(damage, path):
    build(path, {"CD/events": COMPOUND}, {"geometry": "61x37"})
    data = bytearray(path.read_bytes())
    if damage == "heap entry of no size":
        at = data.index(b"61x37") + 8
        data[at : at + 16] = bytes(16)
    elif damage == "length of 4 GB":
        data[data.index(b"\x05\0\0\0" + data.index(b"GCOL").to_bytes(8, "little")) + 3] = 0xFF
    else:
        data[data.index(b"\x19\x01", data.index(b"geometry")) + 1] = 0x0F
    path.write_bytes(data)
    script = "import evsr, sys\ntry: evsr.read(sys.argv[1])\nexcept evsr.DataError as error: print(error)"
    said = subprocess.check_output([sys.executable, "-c", script, path], stderr=subprocess.STDOUT, timeout=30)
    assert b"is corrupt" in said or b"no sensor size" in said
    assert np.array_equal(read(path, sensor=SIZE), EVENTS)


@pytest.mark.parametrize(("old", "new"), [(b"\x07\0blosc", b"\0\0blosc"), (b"\x01}\x08\0", b"\x04}\x08\0")])
def test_blosc_without_its_settings_or_with_another_code_is_refused(path, old, new):
    build(path, columns("events"), **hdf5plugin.Blosc())
    path.write_bytes(path.read_bytes().replace(old, new))
    script = "import evsr, sys\ntry: evsr.read(sys.argv[1])\nexcept evsr.DataError as error: print(error)"
    assert b"are corrupt" in subprocess.check_output([sys.executable, "-c", script, path], timeout=30)


def test_text_beside_the_events_is_not_read(path):
    labelled = np.empty(len(EVENTS), [*EVENTS.dtype.descr, ("label", h5py.string_dtype())])
    labelled[list("txyp")], labelled["label"] = EVENTS, "car"
    build(path, {"events": labelled})
    assert np.array_equal(read(path), EVENTS)


def test_a_missing_filter_is_named(path):
    with h5py.File(path, "w") as file:
        options = {"chunks": (10,), "compression": 36560, "allow_unknown_filter": True}
        file.create_dataset("CD/events", (10,), COMPOUND.dtype, **options).id.write_direct_chunk((0,), b"x")
    with pytest.raises(DataError, match=r"/CD/events needs HDF5 filter 36560.*HDF5_PLUGIN_PATH"):
        read(path)


@pytest.mark.parametrize("gap_us", [0, 3_600_000_000])
def test_plain_h5py_reads_dsec_as_its_loader_does(gap_us, path):
    events = MANY.copy()
    events["t"][100_000:] += gap_us
    evsr.write(stream_of(events, SIZE), path)
    with h5py.File(path) as file:
        t = file["events/t"][:]
        assert (t.dtype, t[0], file["t_offset"][()]) == (np.int64, 0, events["t"][0])
        assert np.array_equal(t + file["t_offset"][()], events["t"])
        assert all(np.array_equal(file["events"][name], events[name]) for name in "xyp")
        assert np.array_equal(file["ms_to_idx"], np.searchsorted(t, 1000 * np.arange(t[-1] // 1000 + 2)))
        assert [file.attrs[name] for name in ("width", "height", "evsr_format")] == [*SIZE, 1]


def test_a_huge_jump_ends_the_index_and_keeps_the_events(path, caplog):
    events = array_of([0, 2500, 10**17], [1, 2, 3], [4, 5, 6], [1, 0, 1])
    evsr.write(stream_of(events, SIZE), path)
    assert np.array_equal(read(path), events)
    with h5py.File(path) as file:
        assert file["ms_to_idx"][:].tolist() == [0, 1, 1, 2]
    assert "ms_to_idx stops" in caplog.text


def test_plain_h5py_reads_monash_as_its_loader_does(path):
    evsr.write(stream_of(EVENTS, SIZE), path, format="monash")
    with h5py.File(path) as file:
        assert all(np.array_equal(file[name], values) for name, values in MONASH.items())
        assert file.attrs["sensor_resolution"].tolist() == [37, 61]
        assert (file.attrs["num_events"], file.attrs["num_imgs"], list(file["images"])) == (3000, 0, [])
        assert (file.attrs["num_pos"], file.attrs["tk"]) == (P.sum(), T[-1] / 1e6)


def test_monash_refuses_a_time_that_a_float_would_change(path):
    with pytest.raises(DataError, match="--to dsec"):
        evsr.write(stream_of(array_of([2**53 + 1], [0], [0], [0]), SIZE), path, format="monash")
    assert not list(path.parent.iterdir())


def test_start_seeks_past_what_comes_before(path):
    evsr.write(stream_of(MANY, SIZE), path)
    flip(path, chunk_position(path, "events/x", 1))
    recording = hdf5.read(Source(str(path)), ReadOptions("dsec"))
    found = Events.join(recording.chunks(int(MANY["t"][220_000]))).to_array()
    assert np.array_equal(found, MANY[3 << 16 :])


def test_start_keeps_events_that_precede_a_late_one(path):
    events = MANY.copy()
    events["t"][3 << 16] -= 1_900_000
    build(path, columns("events", events) | {"ms_to_idx": [0]})
    start_us = int(MANY["t"][3 << 16]) - 1_000_000
    ordered = events[np.argsort(events["t"], kind="stable")]
    assert np.array_equal(read(path, start_us=start_us), ordered[ordered["t"] >= MANY["t"][0] + start_us])


def test_no_flipped_bit_changes_what_is_read(path, capfd):
    evsr.write(stream_of(EVENTS[:200], SIZE), path)
    data = path.read_bytes()
    notes = [data.index(text) for text in (T[:1].tobytes(), b"width", b"evsr_provenance")]
    places = [*range(0, len(data), len(data) // 300), *(at + step for at in notes for step in range(40))]
    refused = 0
    for at in places:
        flip(path, at, at % 8)
        try:
            stream = evsr.read(path)
            assert (stream.width, stream.height) == SIZE
            assert np.array_equal(stream.to_array(), EVENTS[:200])
        except DataError:
            refused += 1
        flip(path, at, at % 8)
    assert refused > len(places) / 2
    assert "HDF5-DIAG" not in capfd.readouterr().err


@pytest.mark.parametrize("index", [0, 2])
def test_salvage_drops_only_the_unreadable_chunk(index, path, caplog):
    evsr.write(stream_of(MANY, SIZE), path)
    flip(path, chunk_position(path, "events/y", index))
    with pytest.raises(DataError, match=r"checksum does not match.*--salvage"):
        read(path)
    assert np.array_equal(read(path, salvage=True), np.delete(MANY, np.s_[index << 16 : index + 1 << 16]))
    assert "dropped 65,536 rows in unreadable chunks" in caplog.text


def test_salvage_of_small_chunks_loses_just_one(path):
    build(path, columns("events"), chunks=(500,), compression="gzip")
    flip(path, chunk_position(path, "events/t", 2))
    assert np.array_equal(read(path, salvage=True), np.delete(EVENTS, np.s_[1000:1500]))


@pytest.mark.parametrize(("format", "times"), [("dsec", "events/t"), ("monash", "events/ts")])
def test_salvage_keeps_the_start_of_a_file_cut_short(format, times, path):
    evsr.write(stream_of(MANY, SIZE), path, format=format)
    path.write_bytes(path.read_bytes()[: chunk_position(path, times, 3)])
    with pytest.raises(DataError, match=r"shorter than.*--salvage"):
        read(path)
    assert np.array_equal(read(path, salvage=True), MANY[: 3 << 16])


def test_rows_that_were_never_written_are_not_events(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("events", (10**15,), EVENTS.dtype, chunks=(1000,))[:3000] = EVENTS
    with pytest.raises(DataError, match="holds only 3,000"):
        read(path)
    assert np.array_equal(read(path, salvage=True), EVENTS)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")
@pytest.mark.parametrize("limit", [10, 3000, 200_000])
def test_a_full_disk_is_one_error(limit, path, tmp_path):
    np.save(tmp_path / "in.npy", MANY)
    script = (
        "import resource, sys, evsr, evsr.formats.codecs.hdf5\n"
        "stream = evsr.read(sys.argv[1], sensor=(61, 37))\n"
        f"resource.setrlimit(resource.RLIMIT_FSIZE, ({limit}, {limit}))\n"
        "try: evsr.write(stream, sys.argv[2])\n"
        "except evsr.DataError as error: sys.exit(str(error))"
    )
    command = [sys.executable, "-B", "-c", script, tmp_path / "in.npy", path]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert done.returncode == 1
    assert done.stderr.startswith(f"{path}: cannot be written") and done.stderr.count("\n") == 1
    assert [entry.name for entry in tmp_path.iterdir()] == ["in.npy"]
