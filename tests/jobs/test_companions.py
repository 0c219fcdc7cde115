"""Annotations still describe the events after every step."""

import numpy as np
import pytest

import evsr as api
from tests.jobs.folders import JOURNAL, make_recordings
from tests.shell import evsr, names
from tests.streams import array_of, stream_of

BOX = np.dtype({"names": ["t", *"xywh", "class_id"], "formats": ["<u8", *["<f4"] * 4, "u1"], "itemsize": 32})
CALIBRATION = [200.0, 190.0, 31.5, 17.25, -0.3, 0.1, 0.02, -0.01, 0.05]
TURNS = [
    {},
    {"flip_x": True},
    {"flip_y": True, "transpose": True},
    {"transpose": True, "crop": (3, 5, 30, 40)},
]


def save_boxes(path, rows):
    np.save(path, np.array(rows, BOX))


def project(calibration, x, y):
    """OpenCV's camera model."""
    fx, fy, cx, cy, k1, k2, p1, p2, k3 = calibration
    r2 = x * x + y * y
    radial = 1 + k1 * r2 + k2 * r2**2 + k3 * r2**3
    u = x * radial + 2 * p1 * x * y + p2 * (r2 + 2 * x * x)
    v = y * radial + p1 * (r2 + 2 * y * y) + 2 * p2 * x * y
    return fx * u + cx, fy * v + cy


@pytest.mark.parametrize("turn", TURNS)
def test_a_box_stays_round_its_events_and_a_ray_on_its_pixel(tmp_path, turn):
    y, x = np.mgrid[1:13, 10:30].reshape(2, -1)
    source = api.read(array_of(np.arange(len(x)), x, y, 1), sensor=(61, 37), **turn)
    stream = api.upscale_spatial(source, 3, method="nearest")
    save_boxes(tmp_path / "a_bbox.npy", [(5, 10, 1, 20, 12, 7)])
    (tmp_path / "calib.txt").write_text("# fx fy\n" + " ".join(map(str, CALIBRATION)) + "\n")
    for name in ("a_bbox.npy", "calib.txt"):
        api.write_companion(stream, tmp_path / name, tmp_path / "out" / name)
    events, boxes = stream.to_array(), np.load(tmp_path / "out/a_bbox.npy")
    corner, extent = [events[axis].min() for axis in "xy"], [np.ptp(events[axis]) + 1 for axis in "xy"]
    assert boxes.dtype == BOX and boxes.tolist() == [(5, *corner, *extent, 7)]
    ray = [0.3 * (-1 if turn.get("flip_x") else 1), 0.2 * (-1 if turn.get("flip_y") else 1)]
    seen = project(np.loadtxt(tmp_path / "out/calib.txt"), *(ray[::-1] if "transpose" in turn else ray))
    assert seen == pytest.approx((stream.pixel_matrix @ [*project(CALIBRATION, 0.3, 0.2), 1])[:2])


def data_set(folder):
    for name in ("a_td.dat", "b.h5"):
        api.write(stream_of(array_of([1000, 5000, 9000], 20, 20, 1), (61, 37)), folder / name)
    save_boxes(
        folder / "a_bbox.npy", [(500, 12, 12, 2, 2, 0), (4000, 5, 12, 10, 4, 1), (6000, 0, 0, 3, 3, 2)]
    )
    (folder / "b_labels.csv").write_text("class,start_us,end_us\n1,0,1500\n2,1500,7000\n")
    (folder / "calib.txt").write_text("100 100 30 18 0 0 0 0 0\n")
    (folder / "imu.txt").write_text("0.1 0.5 0.2 9.8 0.1 0.2 0.3\n0.2 0.4 0.2 9.8 0.1 0.2 0.3\n")
    (folder / "images").mkdir()
    (folder / "images/0.png").write_bytes(b"\x89PNG\r\n\x1a\n")


@pytest.mark.parametrize("resumed", [False, True])
def test_a_folder_run_completes_the_data_set(tmp_path, resumed):
    raw, out = tmp_path / "raw", tmp_path / "out"
    data_set(raw)
    words = ["downscale", raw, "-o", out, "--start", "1ms", "--zero-time", "--crop", "40x20+10+10", "-j", 1]
    if resumed:
        evsr(*words)
    result = evsr(*words, "--companions")
    assert names(out) == [JOURNAL, *names(raw)]
    assert np.load(out / "a_bbox.npy").tolist() == [(2000, 0, 1, 2.5, 2, 1)]
    assert (out / "b_labels.csv").read_text() == "class,start_us,end_us\n2,0,5000\n"
    assert (out / "calib.txt").read_text() == "50 50 9.75 3.75 0 0 0 0 0\n"
    assert (out / "imu.txt").read_bytes() == (raw / "imu.txt").read_bytes()
    assert result.lines[-1].endswith("copied unchanged 1 .png, 1 .txt")


def test_boxes_outside_the_picture_or_before_time_zero_are_kept_without_a_crop_or_range(tmp_path):
    save_boxes(tmp_path / "a_bbox.npy", [(20, 2, 2, 2, 2, 0)] * 70_000 + [(0, -4, 30, 10, 10, 1)])
    stream = api.downscale(api.read(array_of([9], 0, 0, 0), sensor=(60, 36), zero_time=True))
    api.write_companion(stream, tmp_path / "a_bbox.npy", tmp_path / "b.npy")
    assert np.load(tmp_path / "b.npy").tolist() == [(11, 1, 1, 1, 1, 0)] * 70_000 + [(-9, -2, 15, 5, 5, 1)]


def test_each_clip_gets_its_own_boxes(tmp_path):
    raw, out = tmp_path / "raw", tmp_path / "out"
    data_set(raw)
    for every in ("2ms", "5ms"):
        evsr(
            "split",
            raw,
            "-o",
            out,
            "--every",
            every,
            "--absolute-time",
            "--zero-time",
            "--companions",
            "-j",
            1,
        )
    own = [name for name in names(out) if name.startswith("a_")]
    assert own == ["a_000000_bbox.npy", "a_000000_td.dat", "a_000001_bbox.npy", "a_000001_td.dat"]
    assert np.load(out / "a_000001_bbox.npy").tolist() == [(1000, 0, 0, 3, 3, 2)]
    assert (out / "b_000001_labels.csv").read_text() == "class,start_us,end_us\n2,0,2000\n"


def test_a_calibration_with_two_readings_is_an_error_and_the_inputs_are_spared(tmp_path):
    raw = tmp_path / "raw"
    make_recordings(raw, ["a.h5"])
    api.write(stream_of(array_of([1], 0, 0, 0), (99, 37)), raw / "b.h5")
    (raw / "calib.txt").write_text("100 100 30 18\n")
    result = evsr("convert", raw, "-o", tmp_path / "out", "--flip-x", "--companions", "-j", 1, status=1)
    assert "changed differently" in result.stderr and not (tmp_path / "out/calib.txt").exists()
    evsr("downscale", raw, "-o", raw, "--to", "npz", "--companions", status=2)
    assert names(raw) == ["a.h5", "b.h5", "calib.txt"]
