"""Bags, against `rosbags`' own serialiser and the `mcap` library."""

import shutil
import sqlite3
import struct
import tracemalloc
from compression import zstd
from contextlib import closing

import mcap.reader
import mcap.writer
import numpy as np
import pytest
from mcap_ros2.decoder import DecoderFactory
from rosbags import rosbag1

import evsr
from evsr.errors import DamageError, DataError, NotARecordingError, collect_notices
from tests.formats import bags
from tests.streams import random_events, stream_of

SIZE = (61, 37)
EPOCH_US = 1_700_000_000_000_000
EVENTS = random_events(100, start_us=EPOCH_US)
ROWS = EVENTS.tolist()
KINDS = ("bag", "mcap", "db3")
PICTURE = np.arange(37 * 61 * 3, dtype=np.uint8).reshape(37, 61, 3)


def rows_of(path, **options):
    return evsr.read(path, **options).to_array().tolist()


def file_in(path):
    return path if path.is_file() else next(file for file in path.iterdir() if file.suffix != ".yaml")


def with_sides(path, kind):
    ros1, t = kind == "bag", EPOCH_US + 50_000
    sides = [bags.image("/dvs/image_raw", t, PICTURE, "rgb8", ros1), bags.imu(t + 1, ros1)]
    rendering = bags.image("/dvs/rendering", t, PICTURE[:9], "rgb8", ros1)
    return bags.write(path, kind, [*bags.arrays(ROWS, SIZE, ros1), *sides, rendering])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("package", bags.PACKAGES)
def test_event_arrays_are_read_at_every_alignment(kind, package, tmp_path):
    for letters in range(4):
        options = {"package": package, "frame_id": "c" * letters, "count": 1 + 3 * letters}
        path = bags.write(tmp_path / f"a{letters}", kind, bags.arrays(ROWS, SIZE, kind == "bag", **options))
        for origin in path, file_in(path):
            stream = evsr.read(origin, chunk_size=1 + letters)
            assert (stream.to_array().tolist(), (stream.width, stream.height)) == (ROWS, SIZE)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("encoding", bags.ENCODINGS)
def test_packets_are_read_in_every_encoding(kind, encoding, tmp_path):
    """The clock of libcaer wraps in the middle."""
    rows = random_events(100, start_us=5000 if encoding == "evt3" else 800_000 * 2**31 - 50_000).tolist()
    path = bags.write(tmp_path / "a", kind, bags.packets(encoding, rows, SIZE, kind == "bag"))
    assert rows_of(path) == rows_of(path, chunk_size=1) == rows


def test_the_state_of_evt3_runs_across_packets(tmp_path):
    parts = [0x8001, 0x6002, 5, 0x3803], [0x5005], [0x2007]
    messages = [
        bags.packet("evt3", 9 + i, 0, np.array(w, "<u2").tobytes(), SIZE, True) for i, w in enumerate(parts)
    ]
    assert rows_of(bags.write(tmp_path / "a", "bag", messages)) == [
        (4098, 3, 5, 1),
        (4098, 5, 5, 1),
        (4098, 7, 5, 0),
    ]


@pytest.mark.parametrize(
    ("kind", "compression"),
    [
        ("bag", "bz2"),
        ("bag", "lz4"),
        ("mcap", "storage"),
        ("mcap", "file"),
        ("db3", "file"),
        ("db3", "message"),
    ],
)
def test_compressed_bags_are_read(kind, compression, tmp_path):
    assert (
        rows_of(bags.write(tmp_path / "a", kind, bags.arrays(ROWS, SIZE, kind == "bag"), compression)) == ROWS
    )


@pytest.mark.parametrize("kind", ["mcap", "db3"])
def test_a_split_bag_is_one_recording_and_a_missing_part_is_noticed(kind, tmp_path):
    folder = bags.write(tmp_path / "a", kind, bags.arrays(ROWS[:49], SIZE, False)).rename(
        tmp_path / "a #1%41"
    )
    first = file_in(folder).name
    second = shutil.copy(
        file_in(bags.write(tmp_path / "b", kind, bags.arrays(ROWS[49:], SIZE, False))), folder
    )
    (folder / "metadata.yaml").write_text(
        f"rosbag2_bagfile_information:\n  storage_identifier: {kind.replace('db3', 'sqlite3')}\n"
        f"  relative_file_paths: ['old/{first}', b.{kind}]\n  topics_with_message_count:\n"
        "  - {message_count: 15, topic_metadata: {name: /dvs/events, type: dvs_msgs/msg/EventArray}}\n"
    )
    assert rows_of(folder) == ROWS
    shutil.move(second, tmp_path)
    with pytest.raises(DamageError, match=rf"lacks b\.{kind}.*--salvage"):
        rows_of(folder)
    assert rows_of(folder, salvage=True) == ROWS[:49]


@pytest.mark.parametrize(
    "indexes", [mcap.writer.IndexType.ALL, mcap.writer.IndexType.CHUNK, mcap.writer.IndexType.NONE]
)
def test_another_writers_mcap_is_read_whatever_its_indexes(indexes, tmp_path):
    with (tmp_path / "a.mcap").open("wb") as file:
        writer = mcap.writer.Writer(file, 300, mcap.writer.CompressionType.LZ4, indexes)
        writer.start("ros2")
        schema = writer.register_schema("dvs_msgs/msg/EventArray", "ros2msg", b"")
        channel = writer.register_channel("/events", "cdr", schema)
        for _, t, item in bags.arrays(ROWS, SIZE, False):
            data = bags.store(False).serialize_cdr(item, item.__msgtype__, little_endian=bool(t % 2))
            writer.add_message(channel, 1000 * t, bytes(data), 1000 * t)
        writer.finish()
    assert rows_of(tmp_path / "a.mcap") == ROWS


def test_two_cameras_need_a_choice_and_keep_their_own_imu(tmp_path):
    left, right = (
        bags.arrays(rows, SIZE, True, f"/davis/{side}/events")
        for side, rows in (("left", ROWS[:9]), ("right", ROWS))
    )
    path = bags.write(tmp_path / "a", "bag", [*left, *right, bags.imu(EPOCH_US, True, "/davis/right/imu")])
    with pytest.raises(DataError, match="--stream: /davis/left/events, /davis/right/events"):
        evsr.read(path)
    assert rows_of(path, stream="left") == ROWS[:9] and rows_of(path, stream="/davis/right/events") == ROWS
    assert [len(evsr.read(path, stream=side).sides.imu) for side in ("left", "right")] == [0, 1]


def test_a_bag_without_events_lists_its_topics(tmp_path):
    with pytest.raises(NotARecordingError, match=r"/dvs/imu \(sensor_msgs/msg/Imu\)"):
        evsr.read(bags.write(tmp_path / "a", "bag", [bags.imu(5, True)]))


@pytest.mark.parametrize("kind", KINDS)
def test_images_and_imu_samples_are_side_streams(kind, tmp_path):
    stream = evsr.read(with_sides(tmp_path / "a", kind))
    ((frame,),), ((samples,),) = stream.sides.frames, stream.sides.imu
    assert frame.t_us == EPOCH_US + 50_000 and np.array_equal(frame.pixels, PICTURE[..., ::-1])
    assert samples["angular_velocity"].tolist() == [[1, 2, 3]] and samples["acceleration"].tolist() == [
        [4, 5, 6]
    ]
    assert "1 messages on /dvs/rendering" in stream.report["other_streams"]


def by_mcap(path):
    with path.open("rb") as file:
        reader = mcap.reader.make_reader(file, validate_crcs=True, decoder_factories=[DecoderFactory()])
        yield from ((channel.topic, item) for _, channel, _, item in reader.iter_decoded_messages())


@pytest.mark.parametrize(
    ("name", "compression", "judge"),
    [
        ("a.bag", None, bags.deserialised),
        ("a.bag", "lz4", bags.deserialised),
        ("a.mcap", None, bags.deserialised),
        ("a.mcap", None, by_mcap),
        ("a.mcap", "zstd", by_mcap),
    ],
)
def test_others_read_what_we_write(name, compression, judge, tmp_path):
    evsr.write(with_sides(tmp_path / "in", "db3"), tmp_path / name, compression=compression)
    found = {}
    for topic, item in judge(tmp_path / name):
        found.setdefault(topic, []).append(item)
    events = [event for item in found["/dvs/events"] for event in item.events]
    assert [(e.ts.sec * 10**6 + e.ts.nanosec // 1000, e.x, e.y, e.polarity) for e in events] == ROWS
    assert {(item.width, item.height, item.header.frame_id) for item in found["/dvs/events"]} == {
        (*SIZE, "cam")
    }
    (image,), (imu,) = found["/dvs/image_raw"], found["/dvs/imu"]
    assert (image.encoding, bytes(image.data)) == ("bgr8", PICTURE[..., ::-1].tobytes())
    assert (imu.angular_velocity.y, imu.linear_acceleration.z, imu.header.stamp.nanosec) == (2, 6, 50_001_000)


def test_a_bag_has_the_checksum_that_subscribers_to_dvs_msgs_expect(tmp_path):
    evsr.write(stream_of(EVENTS, SIZE), tmp_path / "a.bag")
    with rosbag1.Reader(tmp_path / "a.bag") as reader:
        assert [c.digest for c in reader.connections] == ["5e8beee5a6c107e504c2e78903c224b8"]


def test_a_time_before_zero_is_refused(tmp_path):
    with pytest.raises(DataError, match="--zero-time"):
        evsr.write(stream_of(random_events(9, start_us=-(10**6)), SIZE), tmp_path / "a.mcap")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["a.bag", "a.mcap"])
def test_a_bag_cut_short_is_an_error_and_salvage_keeps_its_start(name, tmp_path):
    events, path = random_events(400_000, span_us=10**6), tmp_path / name
    evsr.write(stream_of(events, SIZE), path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(DamageError, match=r"cut short.*--salvage"):
        rows_of(path)
    with collect_notices() as lines:
        kept = evsr.read(path, salvage=True).to_array()
    assert len(kept) > 150_000 and np.array_equal(kept, events[: len(kept)]) and len(lines) == 1


def test_an_unknown_encoding_is_named(tmp_path):
    with pytest.raises(DataError, match="encoded as 'evt4'"):
        evsr.read(bags.write(tmp_path / "a", "bag", [bags.packet("evt4", 1, 0, b"", SIZE, True)]))


def test_a_chunk_that_unpacks_without_end_is_refused_in_bounded_memory(tmp_path, monkeypatch):
    monkeypatch.setattr("evsr.formats.codecs.ros.unindexed.MAX_CHUNK_BYTES", 1 << 20)
    path, size = tmp_path / "a.mcap", 1 << 27
    packed = zstd.compress(bytes(size))
    record = struct.pack("<QQQII4sQ", 0, 0, size, 0, 4, b"zstd", len(packed)) + packed
    with path.open("wb") as file:
        writer = mcap.writer.Writer(file, use_statistics=False, use_chunking=False)
        writer.start("ros2")
        file.write(struct.pack("<BQ", 6, len(record)) + record)
        writer.finish()
    tracemalloc.start()
    with pytest.raises(DataError, match="unpacks to more than"):
        evsr.read(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < size // 4


def test_messages_left_in_sqlites_log_are_not_silently_lost(tmp_path):
    path = file_in(bags.write(tmp_path / "a", "db3", bags.arrays(ROWS, SIZE, False)))
    with closing(sqlite3.connect(path, isolation_level=None)) as recorder:
        recorder.execute("PRAGMA journal_mode = WAL")
        recorder.execute(
            "INSERT INTO messages SELECT 99, topic_id, timestamp + 1, data FROM messages WHERE id = 15"
        )
        with pytest.raises(DamageError, match=r"still in a\.db3-wal"):
            rows_of(path)
        assert rows_of(path, salvage=True) == ROWS
    assert len(rows_of(path)) == len(ROWS) + 2
