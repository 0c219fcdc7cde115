"""Bags as ROS records them, made and read by `rosbags`' own serialiser, one object for each event."""

import struct
from functools import cache

import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

PACKET = "event_camera_msgs/msg/EventPacket"
ENCODINGS = ("evt3", "mono", "libcaer", "libcaer_cmp")
PACKAGES = ("dvs_msgs", "prophesee_event_msgs", "dv_ros_msgs")

_SIZED = "std_msgs/Header header\nuint32 height\nuint32 width\n"


@cache
def store(ros1):
    types = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_HUMBLE)
    for package in PACKAGES:
        event = "uint16 x\nuint16 y\nbuiltin_interfaces/Time ts\nbool polarity"
        types.register(get_types_from_msg(event, f"{package}/msg/Event"))
        types.register(get_types_from_msg(f"{_SIZED}Event[] events", f"{package}/msg/EventArray"))
    rest = "uint64 seq\nuint64 time_base\nstring encoding\nbool is_bigendian\nuint8[] events"
    types.register(get_types_from_msg(_SIZED + rest, PACKET))
    return types


def _time(t_us, ros1):
    return store(ros1).types["builtin_interfaces/msg/Time"](t_us // 10**6, t_us % 10**6 * 1000)


def message(topic, kind, t_us, ros1, *fields, frame_id="cam"):
    types = store(ros1).types
    header = types["std_msgs/msg/Header"](*[0] * ros1, _time(t_us, ros1), frame_id)
    return topic, t_us, types[kind](header, *fields)


def _parts(rows, count):
    return [rows[at : at + count] for at in range(0, len(rows), count)]


def arrays(rows, size, ros1, topic="/dvs/events", package="dvs_msgs", count=7, frame_id="cam"):
    event, kind = store(ros1).types[f"{package}/msg/Event"], f"{package}/msg/EventArray"
    lists = ([event(x, y, _time(t, ros1), bool(p)) for t, x, y, p in part] for part in _parts(rows, count))
    times = (part[-1][0] for part in _parts(rows, count))
    return [
        message(topic, kind, t, ros1, *size[::-1], events, frame_id=frame_id)
        for t, events in zip(times, lists, strict=True)
    ]


def _payload(encoding, rows):
    """The base in nanoseconds, and the bytes."""
    base = rows[0][0]
    if encoding == "mono":
        return 1000 * base, b"".join(
            struct.pack("<IHH", 1000 * (t - base), x, p << 15 | y) for t, x, y, p in rows
        )
    if encoding == "libcaer":
        records = (struct.pack("<II", x << 17 | y << 2 | p << 1 | 1, t % 2**31) for t, x, y, p in rows)
        return 1000 * (base - base % 2**31), b"".join(records)
    if encoding == "evt3":
        words = [(0x8000 | t >> 12, 0x6000 | t & 0xFFF, y, 0x2000 | p << 11 | x) for t, x, y, p in rows]
        return 0, np.array(words, "<u2").tobytes()
    words = [
        (t - base >> 12, 0x1000 | t - base & 0xFFF, 0x2000 | x, 0x3000 | p << 11 | y) for t, x, y, p in rows
    ]
    return 1000 * base, np.array(words, "<u2").tobytes()


def packet(encoding, t_us, base_ns, data, size, ros1):
    fields = *size[::-1], 0, base_ns, encoding, False, np.frombuffer(data, np.uint8)
    return message("/event_camera/events", PACKET, t_us, ros1, *fields)


def packets(encoding, rows, size, ros1):
    return [packet(encoding, part[-1][0], *_payload(encoding, part), size, ros1) for part in _parts(rows, 7)]


def image(topic, t_us, pixels, encoding, ros1):
    fields = *pixels.shape[:2], encoding, 0, pixels[0].nbytes, pixels.reshape(-1).view(np.uint8)
    return message(topic, "sensor_msgs/msg/Image", t_us, ros1, *fields)


def imu(t_us, ros1, topic="/dvs/imu"):
    """Turning at (1, 2, 3) rad/s, and accelerating at (4, 5, 6) m/s²."""
    types, unknown = store(ros1).types, np.zeros(9)
    vector, still = types["geometry_msgs/msg/Vector3"], types["geometry_msgs/msg/Quaternion"](0, 0, 0, 1)
    fields = still, unknown, vector(1, 2, 3), unknown, vector(4, 5, 6), unknown
    return message(topic, "sensor_msgs/msg/Imu", t_us, ros1, *fields)


def write(path, kind, messages, compression=None):
    """A .bag, or else a folder. `compression` is a ROS 2 mode, and in ROS 1 means bzip2 unless it is lz4."""
    ros1 = kind == "bag"
    if ros1:
        writer = rosbag1.Writer(path)
        if compression:
            writer.set_compression(writer.CompressionFormat["LZ4" if compression == "lz4" else "BZ2"])
    else:
        plugin = rosbag2.StoragePlugin.MCAP if kind == "mcap" else rosbag2.StoragePlugin.SQLITE3
        writer = rosbag2.Writer(path, version=9, storage_plugin=plugin)
        if compression and (kind, compression) != ("db3", "storage"):
            writer.set_compression(
                rosbag2.CompressionMode[compression.upper()], rosbag2.CompressionFormat.ZSTD
            )
    types, connections = store(ros1), {}
    with writer:
        for topic, t_us, item in messages:
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, item.__msgtype__, typestore=types)
            serialise = types.serialize_ros1 if ros1 else types.serialize_cdr
            writer.write(connections[topic], 1000 * t_us, serialise(item, item.__msgtype__))
    return path


def deserialised(path):
    """Topics and messages, by the definitions that the bag itself holds."""
    with AnyReader([path]) as reader:
        for connection, _, data in reader.messages():
            yield connection.topic, reader.deserialize(data, connection.msgtype)
