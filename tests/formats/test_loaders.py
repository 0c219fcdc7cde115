"""Layouts for other programs' loaders, read here as those loaders read them."""

import json
from dataclasses import replace

import h5py
import numpy as np
import pytest
import scipy.io

import evsr
from evsr.errors import DamageError, DataError, NotARecordingError, UsageError, collect_notices
from evsr.sides.items import Frame
from evsr.sides.streams import Sides, SideStream
from tests.shell import names
from tests.streams import random_events, stream_of

SIZE = (61, 37)
EPOCH_US = 1_500_000_000_000_000
EVENTS = random_events(150_000, span_us=3_000_000, start_us=EPOCH_US)
TIMES_US = np.array([EPOCH_US - 9, *EVENTS["t"][[65_535, 65_536]], *(EPOCH_US + 271_828 * np.arange(5, 13))])
PICTURES = np.random.default_rng(1).integers(0, 256, (len(TIMES_US), 37, 61), np.uint8)


def filmed(pictures=PICTURES):
    frames = list(map(Frame, TIMES_US.tolist(), pictures, strict=False))
    side = SideStream("frames", lambda *_: frames, f"{len(frames)} frames", SIZE)
    return replace(stream_of(EVENTS, SIZE, 9999), sides=Sides(frames=(side,)))


def test_evreals_loader_finds_events_frames_and_indices(tmp_path):
    evsr.write(filmed(), tmp_path / "a", format="evreal")
    found = {path.stem: np.load(path, mmap_mode="r") for path in (tmp_path / "a").glob("*.npy")}
    assert json.loads((tmp_path / "a/metadata.json").read_text())["sensor_resolution"] == [37, 61]
    assert np.array_equal(found["events_ts"], EVENTS["t"] / 1e6) and np.array_equal(
        found["events_p"], EVENTS["p"]
    )
    assert np.array_equal(found["events_xy"].T, [EVENTS["x"], EVENTS["y"]])
    assert np.array_equal(found["images"][:, :, :, 0], PICTURES)
    assert [stamp.item() for stamp in found["images_ts"]] == (TIMES_US / 1e6).tolist()
    last = [max(0, np.count_nonzero(EVENTS["t"] <= t) - 1) for t in TIMES_US]
    assert [index[0] for index in found["image_event_indices"]] == last


@pytest.mark.parametrize("format", ["evreal", "mvsec", "monash"])
def test_frames_come_back_and_follow_a_range_into_the_same_layout(format, tmp_path):
    evsr.write(filmed(), tmp_path / "a", format=format)
    stream = evsr.read(tmp_path / "a", start_us=1_000_000, stop_us=2_000_000)
    with collect_notices() as lines:
        evsr.write(stream, tmp_path / "b", format=stream.layout)
    assert stream.layout.format == format and not lines
    (frames,) = evsr.read(tmp_path / "b").sides.frames
    assert [frame.t_us for frame in frames] == TIMES_US[1:6].tolist()
    assert np.array_equal([frame.pixels for frame in frames], PICTURES[1:6])


def test_frames_that_are_cut_off_are_an_error_that_salvage_passes(tmp_path):
    evsr.write(filmed(), path := tmp_path / "a", format="evreal")
    (path / "images.npy").write_bytes((path / "images.npy").read_bytes()[:-1])
    with pytest.raises(DamageError, match=r"1 frames of images\.npy are cut off"):
        list(*evsr.read(path).sides.frames)
    assert len(list(*evsr.read(path, salvage=True).sides.frames)) == len(PICTURES) - 1


def test_mvsecs_loaders_find_events_frames_and_the_nearest_event(tmp_path):
    evsr.write(filmed(), tmp_path / "a.hdf5", format="mvsec")
    with h5py.File(tmp_path / "a.hdf5") as file:
        left = file["davis"]["left"]
        assert np.array_equal(
            left["events"][:].T, [EVENTS["x"], EVENTS["y"], EVENTS["t"] / 1e6, 2.0 * EVENTS["p"] - 1]
        )
        assert np.array_equal(left["image_raw"], PICTURES) and np.array_equal(
            left["image_raw_ts"], TIMES_US / 1e6
        )
        distances = abs(EVENTS["t"][left["image_raw_event_inds"][:]] - TIMES_US)
        assert distances.tolist() == [abs(EVENTS["t"] - t).min() for t in TIMES_US]


def test_colour_frames_become_grey_with_one_notice(tmp_path):
    red = np.zeros((len(TIMES_US), 37, 61, 3), np.uint16) + np.uint16([0, 0, 65535])
    with collect_notices() as lines:
        evsr.write(filmed(red), tmp_path / "a", format="evreal")
    assert (np.load(tmp_path / "a/images.npy") == 76).all() and len(lines) == 1


@pytest.fixture
def evimo(tmp_path):
    events = random_events(999, span_us=4_000_000)
    np.save(tmp_path / "dataset_events_t.npy", (events["t"][:, None] / 1e6).astype(np.float32))
    np.save(tmp_path / "dataset_events_xy.npy", np.array([events["x"], events["y"]]).T)
    np.save(tmp_path / "dataset_events_p.npy", events["p"][:, None])
    np.savez(tmp_path / "dataset_mask.npz", mask_0=np.zeros((48, 64)))
    return events


def test_an_evimo2_folder_is_one_recording(evimo, tmp_path):
    stream = evsr.read(tmp_path)
    assert np.array_equal(stream.to_array(), evimo) and (stream.width, stream.height) == (64, 48)
    with pytest.raises(NotARecordingError, match="name its folder"):
        evsr.read(tmp_path / "dataset_events_xy.npy")
    with pytest.raises(UsageError, match="also an input"):
        evsr.write(stream, tmp_path / "dataset_events_p.npy")


def test_a_member_that_is_short_or_changes_is_an_error(evimo, tmp_path):
    stream = evsr.read(tmp_path)
    np.save(tmp_path / "dataset_events_p.npy", evimo["p"][:900])
    with pytest.raises(DataError, match="was changed"):
        stream.to_array()
    with pytest.raises(DamageError, match="declares 999 events but holds only 900"):
        evsr.read(tmp_path).to_array()


def test_a_folder_is_replaced_whole_or_not_at_all(tmp_path):
    def failing():
        yield from stream_of(EVENTS[:99], SIZE)
        raise KeyboardInterrupt

    evsr.write(filmed(), path := tmp_path / "a", format="evreal")
    before = names(tmp_path)
    with pytest.raises(KeyboardInterrupt):
        evsr.write(replace(filmed(), chunks=failing), path, format="evreal")
    assert names(tmp_path) == before and len(evsr.read(path).to_array()) == len(EVENTS)
    with pytest.raises(UsageError, match="also an input"):
        evsr.write(path, path, format="evreal")
    evsr.write(stream_of(EVENTS[:9], SIZE), path, format="evreal")
    assert len(names(tmp_path)) == 4 and list(tmp_path.iterdir()) == [path]
    (tmp_path / "b").mkdir()
    (tmp_path / "b/images.npy").touch()
    with pytest.raises(DataError, match=r"holds images\.npy"):
        evsr.write(filmed(), tmp_path / "b", format="evreal")
    (path / "notes.txt").touch()
    with pytest.raises(DataError, match=r"holds notes\.txt"):
        evsr.write(filmed(), path, format="evreal")


@pytest.mark.parametrize(
    ("format", "load"),
    [
        ("npy", np.load),
        ("mat", lambda path: scipy.io.loadmat(path, appendmat=False)["events"]),
        ("csv", lambda path: np.loadtxt(path, delimiter=",", skiprows=1)),
        ("txt", np.loadtxt),
    ],
)
@pytest.mark.parametrize(("order", "per_unit"), [("x,y,t_us,p", 1), ("x,y,t_s,p", 1e6), ("x,y,t_ms,p", 1e3)])
def test_a_table_has_the_chosen_order_and_unit(format, load, order, per_unit, tmp_path):
    events, path = EVENTS[:500], tmp_path / f"a.{format}"
    evsr.write(stream_of(events, SIZE), path, format=f"{format}:{order}")
    assert np.array_equal(load(path).T, [events["x"], events["y"], events["t"] / per_unit, events["p"]])
    assert np.array_equal(evsr.read(path).to_array(), events)


@pytest.mark.parametrize("format", ["npy:x,y,t", "npy:", "npy:xytt", "aedat4:xytp"])
def test_a_wrong_order_is_refused(format, tmp_path):
    with pytest.raises(UsageError, match="--to"):
        evsr.write(stream_of(EVENTS, SIZE), tmp_path / "a", format=format)
