"""Frames, IMU samples and triggers through each step and back into AEDAT 4, as the vendor reads them."""

from dataclasses import replace

import numpy as np
import pytest

import evsr
from evsr.formats.codecs.aedat4 import sides as codec
from evsr.sides.items import IMU_DTYPE, TRIGGER_DTYPE, TRIGGER_KINDS, Frame
from evsr.sides.streams import Sides, SideStream
from tests.sides.vendor import as_vendor_reads, dv
from tests.streams import array_of, stream_of

SIZE = (60, 36)
EPOCH_US = 1_700_000_000_000_000


@pytest.fixture
def real(shared):
    return shared / "more_recordings" / "davis346_frames_imu.aedat4"


@pytest.fixture
def made(tmp_path):
    """From the vendor's writer. Each of 20 seconds has a colour frame with a square, whose pixels fire."""
    path, rng = tmp_path / "made.aedat4", np.random.default_rng(0)
    config = dv.io.MonoCameraWriter.DAVISConfig("DAVIS <1> é", SIZE, dv.CompressionType.NONE)
    writer = dv.io.MonoCameraWriter(str(path), config)
    for second in range(20):
        now, store, image = EPOCH_US + second * 10**6, dv.EventStore(), np.zeros((36, 60, 3), np.uint8)
        image[12:18, 12 + second : 18 + second] = 200, 100, 50
        for y, x in np.argwhere(image[..., 0]).tolist():
            store.push_back(now, x, y, True)
        writer.writeEvents(store)
        writer.writeFrame(dv.Frame(now, 700, 0, 0, image, dv.FrameSource.SENSOR))
        samples = dv.IMUPacket()
        for k in range(100):
            samples.elements.append(dv.IMU(now + 1000 * k, *rng.normal(0, 50, 10)))
        writer.writeImuPacket(samples)
        writer.writeTrigger(dv.Trigger(now + 5, dv.TriggerType(1 + second % 9)))
    del writer
    return path


def written(stream, tmp_path):
    evsr.write(stream, tmp_path / "out.aedat4")
    return as_vendor_reads(tmp_path / "out.aedat4")


def but_pixels(found):
    return found.camera, found.frames, found.imu, found.triggers


STEPS = {
    "copy": (lambda s: s, lambda image: image),
    "flip": (lambda s: evsr.orient(s, flip_x=True), np.fliplr),
    "turn": (lambda s: evsr.orient(s, flip_y=True, transpose=True), lambda i: i[::-1].swapaxes(0, 1)),
    "crop": (lambda s: evsr.crop(s, 7, 3, 41, 30), lambda image: image[3:33, 7:48]),
    "downscale": (evsr.downscale, lambda i: np.rint(sum(i[y::2, x::2] / 4 for x in (0, 1) for y in (0, 1)))),
    "denser": (lambda s: evsr.upsample_temporal(s, 1), lambda image: image),
}


@pytest.mark.parametrize("recording", ["real", "made"])
@pytest.mark.parametrize("name", STEPS)
def test_everything_survives_a_step(recording, name, request, tmp_path, caplog):
    path, (step, on_image) = request.getfixturevalue(recording), STEPS[name]
    stream = step(evsr.read(path))
    before, after = as_vendor_reads(path), written(stream, tmp_path)
    assert before.frames and before.imu and before.triggers and but_pixels(after) == but_pixels(before)
    assert np.array_equal(after.images, [on_image(image) for image in before.images])
    assert after.size == (stream.width, stream.height) and "left out" not in caplog.text
    assert caplog.text.count("IMU samples keep") == (name in ("flip", "turn"))


@pytest.mark.parametrize("scale", [2, 3])
def test_an_enlarged_square_is_centred_on_its_events(scale, made, tmp_path):
    found = written(evsr.upscale_spatial(made, scale, method="nearest"), tmp_path)
    events = evsr.read(tmp_path / "out.aedat4").to_array()
    assert len(found.images) == 20 and found.size == (60 * scale, 36 * scale)
    for image, (time_us, *_) in zip(found.images, found.frames, strict=True):
        own = events[abs(events["t"] - time_us) < 500_000]
        centre = np.average(np.indices(image.shape[:2]).reshape(2, -1), 1, image[..., 0].ravel())
        assert centre == pytest.approx([own["y"].mean(), own["x"].mean()], abs=0.01)


def test_a_real_frame_enlarged_and_shrunk_fits_best_where_it_was(recordings, tmp_path):
    real = recordings / "davis346_street_cars_short.aedat4"
    before, after = as_vendor_reads(real), written(evsr.upscale_spatial(real, 3, gain=0.1), tmp_path)
    assert but_pixels(after) == but_pixels(before) and after.size == (1038, 780)

    def error(shift):
        blocks = np.roll(after.images[0], shift, (0, 1)).reshape(260, 3, 346, 3)
        return np.abs(blocks.mean((1, 3)) - before.images[0]).mean()

    assert error((0, 0)) < 0.6 * min(map(error, [(0, 1), (0, -1), (1, 0), (-1, 0)]))


def test_units_and_kinds_are_the_vendors(made):
    recording, sides = dv.io.MonoCameraRecording(str(made)), evsr.read(made).sides
    theirs, ours = recording.getNextImuBatch()[0], next(iter(sides.imu[0]))[0]
    assert ours["acceleration"] == pytest.approx(theirs.getAccelerations(), rel=1e-6)
    assert ours["angular_velocity"] == pytest.approx(theirs.getAngularVelocities(), rel=1e-6)
    kinds = [TRIGGER_KINDS[kind] for kind in np.concatenate(list(sides.triggers[0]))["kind"]]
    assert kinds[dv.TriggerType.APS_EXPOSURE_START.value - 1] == "exposure start"


def test_a_cut_shifts_a_real_frames_every_time(real):
    [whole], stream = evsr.read(real).sides.frames[0], evsr.read(real, zero_time=True)
    [frame], first_us = stream.sides.frames[0], int(evsr.read(real).to_array()["t"][0])
    assert stream.time_map().shift_us == -first_us
    assert frame.exposure_start_us == whole.exposure_start_us - first_us
    assert frame.readout_stop_us == whole.readout_stop_us - first_us


def test_a_cut_decodes_only_the_packets_near_it(made, tmp_path, monkeypatch):
    decoded, real = [], codec.decompress
    monkeypatch.setattr(codec, "decompress", lambda *given: decoded.append(1) or real(*given))
    found = written(evsr.read(made, start_us=10_050_000, stop_us=11_000_001), tmp_path)
    whole = as_vendor_reads(made)
    assert (found.frames, found.imu, found.triggers) == (whole.frames[11:12], whole.imu[1050:1101], [])
    assert len(decoded) <= 18  # Of 60.


@pytest.mark.parametrize(
    ("kind", "lost"), [(b"FRME", (1, 0, 0)), (b"IMUS", (0, 100, 0)), (b"TRIG", (0, 0, 20))]
)
def test_a_corrupt_packet_is_an_error_and_salvage_drops_it_alone(kind, lost, made, tmp_path, caplog):
    data = made.read_bytes()
    at = data.index(kind, data.index(b"</dv>"))
    made.write_bytes(data[: at - 4] + b"\xff\xff\xff\x7f" + data[at:])
    with pytest.raises(evsr.DataError, match=r"corrupt.*--salvage"):
        written(evsr.read(made), tmp_path)
    found = written(evsr.read(made, salvage=True), tmp_path)
    assert (20 - len(found.frames), 2000 - len(found.imu), 20 - len(found.triggers)) == lost
    assert "dropped 1 corrupt packets" in caplog.text


def test_streams_from_no_file_are_written_for_the_vendor(tmp_path):
    pixels = np.arange(36 * 60, dtype=np.uint16).reshape(36, 60)
    imu, triggers = np.zeros(1, IMU_DTYPE), np.array([(7, 2)], TRIGGER_DTYPE)
    imu["t"], imu["acceleration"], imu["angular_velocity"] = 6, (0, 9.81007, 0), (0, 0, np.pi)
    sides = Sides(
        None,
        (SideStream("/cam/image_raw", lambda *_: [Frame(5, pixels)], size=SIZE),),
        (SideStream("/cam/imu", lambda *_: [imu]),),
        (SideStream("sync", lambda *_: [triggers]),),
    )
    found = written(replace(stream_of(array_of([1], 0, 0, 0), SIZE), sides=sides), tmp_path)
    assert np.array_equal(found.images, [pixels]) and found.imu == [(6, 0, 0, 1, 0, 0, 0, 180, 0, 0, 0)]
    assert found.triggers == [(7, dv.TriggerType.EXTERNAL_SIGNAL_FALLING_EDGE)]


@pytest.mark.parametrize(("name", "options"), [("out.npy", {}), ("out.aedat4", {"disorder": "join"})])
def test_what_cannot_follow_is_counted(name, options, made, tmp_path, caplog):
    evsr.write(evsr.read(made, **options), tmp_path / name)
    assert "left out 20 frames, 2,000 IMU samples, 20 triggers" in caplog.text
