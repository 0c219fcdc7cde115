"""Choosing a bag's topic of events, and the images and IMU samples that go with it."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from posixpath import basename, dirname
from types import ModuleType

import numpy as np

from evsr.errors import DamageError, DataError, NotARecordingError
from evsr.events import Events
from evsr.formats.base import ReadOptions, Recording, Source
from evsr.formats.codecs.ros import event_array, event_packet, sensors
from evsr.formats.codecs.ros.storage import Bag, Topic
from evsr.formats.codecs.ros.wire import MessageError
from evsr.formats.shared.arrays.notes import few, stored_size
from evsr.layouts import FileLayout
from evsr.sides.items import IMU_DTYPE, Frame
from evsr.sides.streams import Sides, SideStream

TOPIC, TYPE = "ros.topic", "ros.type"
"""The notes by which a bag that is written from a bag keeps its names."""

_TITLES = {"bag": "ROS 1 bag", "mcap": "ROS 2 bag, MCAP", "db3": "ROS 2 bag, SQLite"}
_PACKETS = ("event_camera_msgs/msg/EventPacket", "event_array_msgs/msg/EventArray")  # Its earlier name.
_USUAL_NAMES = ("image_raw", "image", "imu")
_SAMPLES_AT_ONCE = 1024


def read(source: Source, options: ReadOptions) -> Recording:
    with Bag(source, str(options.format), options.salvage) as bag:
        topic = _choose(bag, options.stream)
        payload = _payload(topic)
        assert payload is not None
        first = _first(bag, topic, payload.parse)
        size = first and stored_size(source, options, *first.size)
        camera = first.frame_id if first and first.frame_id.isprintable() else None
        with_sides = first is not None and first.shares_clock
        frames = _frames(bag, topic, options.sensor or size) if with_sides else ()
        imu = _imu(bag, topic) if with_sides else ()
    notes = {TOPIC: topic.name, **({TYPE: topic.type} if payload is event_array else {})}
    sides = Sides(camera or None, frames, imu, notes=notes)
    taken = {topic.name, *(side.name for side in sides)}
    others = [
        f"{t.messages:,} messages on {t.name}" for t in bag.topics if t.messages and t.name not in taken
    ]

    def chunks(_: int | None) -> Iterator[Events]:
        source.left_out = Counter()
        yield from payload.decode(_parsed(bag, topic, payload.parse), options.chunk_size, source.left_out)

    is_like_ours = payload is event_array and options.format in ("bag", "mcap")
    return Recording(
        f"{_TITLES[bag.kind]} ({getattr(first, 'encoding', basename(topic.type))})",
        chunks,
        size,
        others=(few(others, 6),) if others else (),
        sides=sides,
        layout=FileLayout(bag.kind) if is_like_ours else None,
    )


def _payload(topic: Topic) -> ModuleType | None:
    if topic.type in _PACKETS:
        return event_packet
    package, name = topic.type.partition("/")[0], basename(topic.type)
    is_a_cameras = any(word in package for word in ("dv", "event", "prophesee", "celex"))
    return event_array if name == "EventArray" and is_a_cameras else None


def _choose(bag: Bag, wanted: str | None) -> Topic:
    topics = [topic for topic in bag.topics if _payload(topic)]
    if not topics:
        listed = few(f"{topic.name} ({topic.type})" for topic in bag.topics)[:700] or "its 0 topics"
        is_unknown = any(
            "event" in basename(t.type).lower() and t.name.endswith("/events") for t in bag.topics
        )
        raise bag.source.error(
            f"has no topic of type EventArray or EventPacket among {listed}",
            DataError if is_unknown else NotARecordingError,
        )
    if wanted is None:
        chosen = [topic for topic in topics if topic.messages] or topics[:1]
    else:
        part = f"/{wanted.strip('/')}/"
        chosen = [topic for topic in topics if f"/{topic.name.strip('/')}/" == part]
        chosen = chosen or [topic for topic in topics if part in f"/{topic.name}/"]
    if len(chosen) != 1:
        problem = (
            "has several topics of events" if wanted is None else f"has no one topic of events {wanted!r}"
        )
        raise bag.source.error(f"{problem}; choose with --stream: {few((t.name for t in topics), 8)}")
    return chosen[0]


def _parsed[Parsed](bag: Bag, topic: Topic, parse: Callable[[bytes, bool], Parsed]) -> Iterator[Parsed]:
    dropped = 0
    for number, (data, definition) in enumerate(bag.messages(topic)):
        if not number and parse is event_array.parse and not event_array.is_standard(definition):
            raise bag.source.error(f"{topic.type[:100]} does not have the fields of dvs_msgs/EventArray")
        try:
            yield parse(data, bag.cdr)
        except MessageError as error:
            if not bag.salvage:
                raise bag.source.error(
                    f"message {number:,} on {topic.name[:100]} {error}", DamageError
                ) from None
            dropped += 1
    if dropped:
        bag.source.salvaged(f"dropped {dropped:,} corrupt messages on {topic.name[:100]}")


def _first[Parsed](bag: Bag, topic: Topic, parse: Callable[[bytes, bool], Parsed]) -> Parsed | None:
    return next(_parsed(bag, topic, parse), None)


def _beside(bag: Bag, events: Topic, kind: str) -> list[Topic]:
    """The camera's topics of this type: those in its namespace or, in a bag of one camera, the only one."""
    topics = [topic for topic in bag.topics if topic.type == kind and topic.messages]
    cameras = [dirname(topic.name).rstrip("/") + "/" for topic in bag.topics if _payload(topic)]
    own = dirname(events.name).rstrip("/") + "/"
    near = [t for t in topics if max(filter(t.name.startswith, cameras), key=len, default=None) == own]
    near.sort(key=lambda topic: (basename(topic.name) not in _USUAL_NAMES, len(topic.name), topic.name))
    return near or (topics if len(topics) == len(cameras) == 1 else [])


def _side_items[Parsed](bag: Bag, topic: Topic, parse: Callable[[bytes, bool], Parsed]) -> Iterator[Parsed]:
    try:
        yield from _parsed(bag, topic, parse)
    except DamageError as error:
        if not bag.salvage:
            raise DamageError(f"{error}; --salvage keeps what is readable") from None
        bag.source.salvaged(f"dropped the messages on {topic.name[:100]} after the damage")


def _frames(bag: Bag, events: Topic, size: tuple[int, int] | None) -> tuple[SideStream[Frame], ...]:
    """The first topic whose pictures have the sensor's size. Others are renderings or another camera's."""

    def shape(topic: Topic) -> tuple[int, ...] | None:
        with suppress(MessageError, DamageError):
            return sensors.frame_of(next(bag.messages(topic)).data, bag.cdr).pixels.shape[1::-1]
        return None

    topic = next((t for t in _beside(bag, events, sensors.IMAGE) if size and shape(t) == size), None)
    if topic is None:
        return ()

    def read(*_: int) -> Iterator[Frame]:
        return _side_items(bag, topic, sensors.frame_of)

    return (SideStream(topic.name, read, f"{topic.messages:,} frames", size, {TOPIC: topic.name}),)


def _imu(bag: Bag, events: Topic) -> tuple[SideStream[np.ndarray], ...]:
    def side(topic: Topic) -> SideStream[np.ndarray]:
        def read(*_: int) -> Iterator[np.ndarray]:
            rows = _side_items(bag, topic, sensors.sample_of)
            while some := list(islice(rows, _SAMPLES_AT_ONCE)):
                yield np.array(some, IMU_DTYPE)

        return SideStream(topic.name, read, f"{topic.messages:,} IMU samples", notes={TOPIC: topic.name})

    return tuple(map(side, _beside(bag, events, sensors.IMU)[:1]))
