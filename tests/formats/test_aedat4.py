"""AEDAT 4, judged by the vendor's library, by aedat and by faery."""

import struct

import faery
import numpy as np
import pytest

import evsr
from evsr.events import Events, Stream
from evsr.formats.codecs.aedat4 import packets
from tests.streams import array_of, random_events, stream_of

aedat = pytest.importorskip("aedat")
dv = pytest.importorskip("dv_processing")

SIZE = (61, 37)
EPOCH_US = 1_700_000_000_000_000
COMPRESSIONS = ["lz4", "zstd", "none"]


def from_columns(array):
    return array_of(*(array[name] for name in array.dtype.names))


def store_of(array):
    store = dv.EventStore()
    for t, x, y, p in array.tolist():
        store.push_back(t, x, y, bool(p))
    return store


def vendor_file(path, array, *, poses=False, compression="LZ4"):
    """Ten packets of events, each followed by a frame, ten IMU samples and a trigger."""
    config = dv.io.MonoCameraWriter.DAVISConfig("DAVIS_1", SIZE, getattr(dv.CompressionType, compression))
    if poses:
        config.addPoseStream()
    writer = dv.io.MonoCameraWriter(str(path), config)
    for number, part in enumerate(np.split(array, 10)):
        now = EPOCH_US + 10_000 * number
        writer.writeEvents(store_of(part))
        writer.writeFrame(dv.Frame(now, np.full(SIZE[::-1], number, np.uint8)))
        for k in range(10):
            writer.writeImu(dv.IMU(now + 1000 * k, 20, number, k, 0, 0, 0, 0, 0, 0, 0))
        writer.writeTrigger(dv.Trigger(now, dv.TriggerType.EXTERNAL_SIGNAL_PULSE))
        if poses:
            writer.writePose(dv.Pose(now, (0, 0, 0), (1, 0, 0, 0), "world", "camera"))
    del writer
    return path


def without_table(data):
    """As DV leaves a file when it is killed between two packets."""
    root = 18 + struct.unpack_from("<I", data, 18)[0]
    vtable = root - struct.unpack_from("<i", data, root)[0]
    field = root + struct.unpack_from("<H", data, vtable + 6)[0]
    return data[:field] + struct.pack("<q", -1) + data[field + 8 : struct.unpack_from("<q", data, field)[0]]


@pytest.fixture
def array():
    events = random_events(5000, start_us=EPOCH_US)
    events["t"][0] = EPOCH_US
    return events


@pytest.mark.parametrize("compression", COMPRESSIONS)
def test_three_other_readers_see_what_we_write(compression, tmp_path):
    array, path = random_events(150_000, start_us=EPOCH_US), tmp_path / "a.aedat4"
    evsr.write(stream_of(array, SIZE), path, compression=compression)
    recording = dv.io.MonoCameraRecording(str(path))
    assert recording.getEventResolution() == SIZE
    assert recording.getTimeRange() == (array["t"][0], array["t"][-1])
    for start, stop in (EPOCH_US + np.array([[0, 100_000], [40_000, 50_000], [90_000, 90_010]])).tolist():
        wanted = array[(array["t"] >= start) & (array["t"] < stop)]
        assert np.array_equal(from_columns(recording.getEventsTimeRange(start, stop).numpy()), wanted)
    assert np.array_equal(from_columns(np.concatenate([p["events"] for p in aedat.Decoder(path)])), array)
    assert np.array_equal(from_columns(np.concatenate(list(faery.events_stream_from_file(path)))), array)


@pytest.mark.parametrize("compression", COMPRESSIONS)
def test_the_vendor_opens_a_recording_of_no_events(compression, tmp_path):
    evsr.write(stream_of(random_events(0), SIZE), tmp_path / "a.aedat4", compression=compression)
    assert dv.io.MonoCameraRecording(str(tmp_path / "a.aedat4")).getEventResolution() == SIZE
    assert len(evsr.read(tmp_path / "a.aedat4").to_array()) == 0


@pytest.mark.parametrize("compression", ["NONE", "LZ4", "LZ4_HIGH", "ZSTD", "ZSTD_HIGH"])
def test_the_vendors_files_are_read_with_and_without_a_table(compression, array, tmp_path):
    path = vendor_file(tmp_path / "a.aedat4", array, compression=compression)
    assert np.array_equal(evsr.read(path).to_array(), array)
    path.write_bytes(without_table(path.read_bytes()))
    assert np.array_equal(evsr.read(path).to_array(), array)


def test_a_pose_stream_does_not_hide_the_events(array, tmp_path, caplog):
    path = vendor_file(tmp_path / "a.aedat4", array, poses=True)
    evsr.write(evsr.read(path), tmp_path / "b.aedat4")
    assert np.array_equal(evsr.read(tmp_path / "b.aedat4").to_array(), array)
    assert "left out 10 POSE items" in caplog.text


def test_a_library_that_fails_gives_one_error(array, tmp_path, capfd):
    path = vendor_file(tmp_path / "a.aedat4", array, compression="NONE")
    data = without_table(path.read_bytes())
    at = data.index(b"EVTS", data.index(b"</dv>"))
    path.write_bytes(data[: at - 4] + b"\xff\xff\xff\x7f" + data[at:])
    with pytest.raises(evsr.DataError, match=r"corrupt.*--salvage"):
        evsr.read(path).to_array()
    assert capfd.readouterr().err == ""
    assert np.array_equal(evsr.read(path, salvage=True).to_array(), array[500:])


def test_two_cameras_need_a_choice(array, tmp_path):
    configs = [dv.io.MonoCameraWriter.EventOnlyConfig(name, SIZE) for name in ("left", "right")]
    writer = dv.io.StereoCameraWriter(str(tmp_path / "a.aedat4"), *configs)
    writer.left.writeEvents(store_of(array[::2]))
    writer.right.writeEvents(store_of(array[1::2]))
    del writer
    with pytest.raises(evsr.DataError, match=r"--stream.*left.*right"):
        evsr.read(tmp_path / "a.aedat4")
    assert np.array_equal(evsr.read(tmp_path / "a.aedat4", stream="right").to_array(), array[1::2])


def test_jaer_counts_y_from_the_bottom(array, tmp_path):
    path = tmp_path / "a.aedat4"
    evsr.write(stream_of(array, SIZE), path)
    path.write_bytes(
        path.read_bytes().replace(b'ModuleName" type="string">evsr', b'ModuleName" type="string">jAER')
    )
    assert np.array_equal(evsr.read(path).to_array()["y"], 36 - array["y"])


def test_frames_imu_and_triggers_are_kept_trimmed_and_shifted(array, tmp_path, caplog):
    path = vendor_file(tmp_path / "a.aedat4", array)
    options = {"start_us": 25_000, "stop_us": 62_000, "zero_time": True}
    evsr.write(evsr.read(path, **options), tmp_path / "b.aedat4", compression="zstd")
    assert caplog.text == ""
    copy = dv.io.MonoCameraRecording(str(tmp_path / "b.aedat4"))
    frames = copy.getFramesTimeRange(0, 10**6)
    assert [(f.timestamp, f.image[0, 0]) for f in frames] == [(5000 + 10_000 * k, 3 + k) for k in range(4)]
    samples = copy.getImuTimeRange(0, 10**6)
    assert [(s.timestamp, s.accelerometerY) for s in samples] == [(1000 * k, (k + 5) % 10) for k in range(37)]
    assert len(copy.getTriggersTimeRange(0, 10**6)) == 4


def test_start_seeks_past_packets_instead_of_decoding_them(tmp_path, monkeypatch):
    array = random_events(10 << 16, span_us=100_000_000)
    evsr.write(stream_of(array, SIZE), tmp_path / "a.aedat4")
    decoded, real = [], packets.event_records
    monkeypatch.setattr(packets, "event_records", lambda *a, **k: decoded.append(1) or real(*a, **k))
    monkeypatch.setattr("evsr.runtime.threads._chosen", 1)
    found = evsr.read(tmp_path / "a.aedat4", start_us=95_000_000, chunk_size=1000).to_array()
    assert np.array_equal(found, array[array["t"] >= array["t"][0] + 95_000_000])
    assert len(decoded) < 200  # Of 2,000.


@pytest.mark.parametrize("compression", COMPRESSIONS)
def test_packets_span_under_50_ms_and_silence_has_none(compression, tmp_path):
    array = random_events(100_000, span_us=2_000_000)
    array["t"][70_000:] += 10**12
    evsr.write(stream_of(array, SIZE), tmp_path / "a.aedat4", compression=compression)
    found = [packet["events"] for packet in aedat.Decoder(tmp_path / "a.aedat4")]
    assert np.array_equal(from_columns(np.concatenate(found)), array)
    assert max(np.ptp(part["t"]) for part in found) < 50_000 and len(found) <= 43
    assert np.array_equal(evsr.read(tmp_path / "a.aedat4").to_array(), array)


def test_frames_lie_among_the_events_of_their_time(array, tmp_path):
    evsr.write(vendor_file(tmp_path / "a.aedat4", array), tmp_path / "b.aedat4")
    kinds = [kind for p in aedat.Decoder(tmp_path / "b.aedat4") for kind in ("events", "frame") if kind in p]
    assert kinds.count("events") == 2 and 4 <= kinds[::-1].index("events") <= 5


@pytest.mark.parametrize("compression", COMPRESSIONS)
def test_a_flipped_bit_is_never_a_wrong_event(compression, tmp_path):
    array, path = random_events(300), tmp_path / "a.aedat4"
    evsr.write(stream_of(array, SIZE), path, compression=compression)
    data = path.read_bytes()
    rng, refused = np.random.default_rng(0), 0
    for at in rng.integers(data.index(b"</dv>") + 8, len(data), 300):
        path.write_bytes(data[:at] + bytes([data[at] ^ 1 << rng.integers(8)]) + data[at + 1 :])
        try:
            assert np.array_equal(evsr.read(path).to_array(), array)
        except evsr.DataError:
            refused += 1
    assert refused > 250


def test_a_cut_file_is_an_error_and_salvage_keeps_whole_packets(tmp_path, caplog):
    array, path = random_events(200_000), tmp_path / "a.aedat4"
    evsr.write(stream_of(array, SIZE), path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    with pytest.raises(evsr.DataError, match=r"cut short.*--salvage"):
        evsr.read(path)
    assert np.array_equal(evsr.read(path, salvage=True).to_array(), array[: 2 << 16])
    assert "salvaged the 131,072 events" in caplog.text


def test_salvage_goes_on_after_a_corrupt_packet(tmp_path, caplog):
    array, path = random_events(3 << 16), tmp_path / "a.aedat4"
    evsr.write(stream_of(array, SIZE), path)
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 0xFF
    path.write_bytes(data)
    wanted = np.concatenate([array[: 1 << 16], array[2 << 16 :]])
    assert np.array_equal(evsr.read(path, salvage=True).to_array(), wanted)
    assert "dropped 1 corrupt packets" in caplog.text


def test_markup_in_a_step_stays_text(tmp_path):
    step = {"step": '</attr><node name="1">&\x00é'}
    stream = stream_of(random_events(5), SIZE)
    evsr.write(stream.derive(stream.chunks, step), tmp_path / "a.aedat4")
    assert evsr.read(tmp_path / "a.aedat4").steps == (step,)
    assert len(aedat.Decoder(tmp_path / "a.aedat4").id_to_stream()) == 1


def unordered_file(path, t):
    events = Events(t, *np.zeros((3, len(t)), np.uint8))
    evsr.write(Stream(*SIZE, lambda: iter([events])), path)
    return path


def test_start_keeps_a_packet_that_ends_in_a_stray(tmp_path):
    t = np.arange(6 << 16) * 100
    t[(4 << 16) - 1] -= 1_000_000
    start_us = (4 << 16) * 100 - 500_000
    found = evsr.read(unordered_file(tmp_path / "a.aedat4", t), start_us=start_us, chunk_size=1000)
    assert np.array_equal(found.to_array()["t"], t[t >= start_us])


@pytest.mark.parametrize(("at", "late_us"), [(slice(3 << 16, None), 15_000_000), (350_000, 3_000_000)])
def test_disorder_has_the_same_index_under_start(at, late_us, tmp_path):
    t = np.arange(8 << 16) * 100
    t[at] -= late_us
    with pytest.raises(evsr.DataError, match=f"event {getattr(at, 'start', at)} "):
        evsr.read(unordered_file(tmp_path / "a.aedat4", t), start_us=30_000_000, chunk_size=1000).to_array()


def test_a_second_recording_in_the_file_is_not_lost_in_silence(array, tmp_path):
    path = vendor_file(tmp_path / "a.aedat4", array)
    path.write_bytes(2 * path.read_bytes())
    with pytest.raises(evsr.DataError, match="another recording"):
        evsr.read(path)
    assert np.array_equal(evsr.read(path, salvage=True).to_array(), array)


def test_one_huge_packet_is_read_and_checked(tmp_path, monkeypatch):
    monkeypatch.setattr("evsr.formats.codecs.aedat4.writer.PACKET_EVENTS", 10**6)
    array, path = random_events(10**6, size=(640, 480), span_us=10**9), tmp_path / "a.aedat4"
    evsr.write(stream_of(array, (640, 480)), path)
    assert np.array_equal(evsr.read(path).to_array(), array)
    data = bytearray(path.read_bytes())
    data[5_000_000:5_000_016] = bytes(byte ^ 1 for byte in data[5_000_000:5_000_016])
    path.write_bytes(data)
    with pytest.raises(evsr.DataError, match="corrupt"):
        evsr.read(path).to_array()
