"""Writing .bag and .mcap as the DAVIS driver records them: EventArray, Image and Imu messages by time."""

import heapq
import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from evsr.errors import notice
from evsr.events import Events, Stream
from evsr.formats.base import Target, WriteOptions
from evsr.formats.codecs.ros import event_array, sensors, wire
from evsr.formats.codecs.ros.reader import TOPIC, TYPE
from evsr.formats.shared.binary.limits import USE_ANOTHER
from evsr.sides.items import Frame
from evsr.sides.streams import AnySideStream, SideStream
from evsr.windows import windows

_USUAL_TYPE = "dvs_msgs/msg/EventArray"
_MESSAGE_US = 33_333  # The driver's 30 Hz.
_MESSAGE_EVENTS = 1 << 16
_TIMES_US = range((1 << 31) * 10**6)

_Timed = tuple[int, bytes]


class _Handle:
    """Stands in for the path that `rosbags`' writers insist on creating."""

    name = ""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file

    def __truediv__(self, _: str) -> _Handle:
        return self

    def open(self, _: str) -> BinaryIO:
        return self._file


def write(stream: Stream, target: Target, options: WriteOptions) -> list[AnySideStream]:
    cdr, sides = options.layout.format == "mcap", stream.sides
    frame_id, kind = sides.camera or "", sides.notes.get(TYPE, "")
    kind = kind if re.fullmatch(r"[a-z][a-z0-9_]*/msg/EventArray", kind) else _USUAL_TYPE
    topics = [(sides.notes.get(TOPIC, "/dvs/events"), kind, _events(stream, target, frame_id, cdr))]
    for name, side in _named(sides.frames, "image_raw"):
        topics.append((name, sensors.IMAGE, _in_range(target, name, _frames(side, frame_id, cdr))))
    for name, samples in _named(sides.imu, "imu"):
        topics.append((name, sensors.IMU, _in_range(target, name, _samples(samples, frame_id, cdr))))
    writer, connect, close = (_mcap if cdr else _bag)(_Handle(target.file), options.compression or "none")
    runs = [
        _tagged(connect(name, kind, *_definition(kind, cdr)), messages) for name, kind, messages in topics
    ]
    for t_us, connection, data in heapq.merge(*runs, key=lambda message: message[0]):
        writer.write(connection, max(1, 1000 * t_us), data)  # ROS 1 plays nothing that is logged at time 0.
    close()
    return [*sides.frames, *sides.imu]


def _named(sides: tuple[SideStream[Any], ...], usual: str) -> Iterator[tuple[str, SideStream[Any]]]:
    for number, side in enumerate(side for side in sides if side.described):
        yield side.notes.get(TOPIC, f"/dvs/{usual}{number or ''}"), side


def _tagged(connection: Any, messages: Iterator[_Timed]) -> Iterator[tuple[int, Any, bytes]]:
    return ((t_us, connection, data) for t_us, data in messages)


def _definition(kind: str, cdr: bool) -> tuple[str, str]:
    """The text that describes a type, and its MD5 sum, by which ROS 1 matches subscribers."""
    from rosbags.typesys import get_types_from_msg

    store = sensors.typestore(cdr)
    if kind not in store.types:
        event = get_types_from_msg(event_array.EVENT, kind.removesuffix("Array"))
        store.register(event | get_types_from_msg(event_array.ARRAY, kind))
    text, digest = store.generate_msgdef(kind, ros_version=2 if cdr else 1)
    return text, digest


def _bag(handle: Any, compression: str) -> tuple[Any, Callable[..., Any], Callable[[], None]]:
    from rosbags.rosbag1 import Writer

    writer = Writer(Path("\0"))  # No such file can exist.
    writer.path = handle
    if compression == "lz4":
        writer.set_compression(Writer.CompressionFormat.LZ4)
        writer.compressor = _ros_lz4
    writer.open()

    def connect(topic: str, kind: str, text: str, digest: str) -> Any:
        return writer.add_connection(topic, kind, msgdef=text, md5sum=digest)

    return writer, connect, writer.close


def _ros_lz4(chunk: bytes) -> bytes:
    """ROS has its own LZ4 reader, which takes only independent blocks, a checksum and no stored size."""
    import lz4.frame

    return bytes(lz4.frame.compress(chunk, block_linked=False, content_checksum=True, store_size=False))


def _mcap(handle: Any, compression: str) -> tuple[Any, Callable[..., Any], Callable[[], None]]:
    from rosbags.interfaces import (
        Connection,
        ConnectionExtRosbag2,
        MessageDefinition,
        MessageDefinitionFormat,
    )
    from rosbags.rosbag2.enums import CompressionMode
    from rosbags.rosbag2.storage_mcap import McapWriter

    writer = McapWriter(handle, CompressionMode.STORAGE if compression == "zstd" else CompressionMode.NONE)
    numbers = count(1)

    def connect(topic: str, kind: str, text: str, _: str) -> Any:
        definition = MessageDefinition(MessageDefinitionFormat.MSG, text)
        connection = Connection(
            next(numbers), topic, kind, definition, "", 0, ConnectionExtRosbag2("cdr", []), None
        )
        if all(schema.name != kind for schema in writer.schemas):
            writer.add_msgtype(connection)
        writer.add_connection(connection, "")
        return connection

    return writer, connect, partial(writer.close, 0, "")


def _events(stream: Stream, target: Target, frame_id: str, cdr: bool) -> Iterator[_Timed]:
    """Each message is stamped with its last event. With no events there is one, to hold the size."""
    size, window = (stream.width, stream.height), None
    for window in windows(stream, _MESSAGE_US, _MESSAGE_EVENTS):
        first_us, last_us = int(window.events.t[0]), int(window.events.t[-1])
        if first_us not in _TIMES_US or last_us not in _TIMES_US:
            raise target.error(
                f"ROS holds times from 0 to the year 2038, not {first_us if first_us < 0 else last_us} us; "
                f"use --zero-time, or {USE_ANOTHER}"
            )
        yield (
            last_us,
            wire.header(window.index, last_us, frame_id, cdr) + event_array.body(window.events, size, cdr),
        )
    if window is None:
        yield 0, wire.header(0, 0, frame_id, cdr) + event_array.body(Events.empty(), size, cdr)


def _frames(side: SideStream[Frame], frame_id: str, cdr: bool) -> Iterator[tuple[int, Callable[[], bytes]]]:
    for number, frame in enumerate(side):
        pixels = frame.whole(side.size) if side.size else frame.pixels
        yield frame.t_us, partial(sensors.image_message, number, frame.t_us, pixels, frame_id, cdr)


def _samples(
    side: SideStream[np.ndarray], frame_id: str, cdr: bool
) -> Iterator[tuple[int, Callable[[], bytes]]]:
    for number, sample in enumerate(sample for samples in side for sample in samples):
        yield int(sample["t"]), partial(sensors.imu_message, number, sample, frame_id, cdr)


def _in_range(
    target: Target, topic: str, messages: Iterator[tuple[int, Callable[[], bytes]]]
) -> Iterator[_Timed]:
    """After `--zero-time`, what came before the first event has a time that ROS cannot hold."""
    dropped = 0
    for t_us, serialise in messages:
        if t_us in _TIMES_US:
            yield t_us, serialise()
        else:
            dropped += 1
    if dropped:
        notice(f"{target.name}: left out {dropped:,} messages on {topic}, from before time 0 or after 2038")
