"""sensor_msgs/Image and sensor_msgs/Imu, to and from side streams, through `rosbags`' own serialiser."""

import re
from functools import cache
from typing import Any

import numpy as np

from evsr.formats.codecs.ros.wire import MessageError
from evsr.sides.items import Frame

IMAGE, IMU = "sensor_msgs/msg/Image", "sensor_msgs/msg/Imu"

_CHANNELS = {"mono": 1, "bgr": 3, "rgb": 3, "bgra": 4, "rgba": 4}
_KINDS = {"U": "u", "S": "i", "F": "f"}


@cache
def typestore(cdr: bool) -> Any:
    from rosbags.typesys import Stores, get_typestore

    return get_typestore(Stores.ROS2_HUMBLE if cdr else Stores.ROS1_NOETIC)


def _deserialised(data: bytes, kind: str, cdr: bool) -> tuple[Any, int]:
    """The message and its time in microseconds."""
    store = typestore(cdr)
    try:
        message = (store.deserialize_cdr if cdr else store.deserialize_ros1)(data, kind)
    except Exception as error:  # Generated code, which fails in many ways.
        raise MessageError("is corrupt") from error
    stamp = message.header.stamp
    return message, stamp.sec * 10**6 + round(stamp.nanosec / 1000)


def frame_of(data: bytes, cdr: bool) -> Frame:
    image, t_us = _deserialised(data, IMAGE, cdr)
    if named := re.fullmatch(r"(mono|bgra?|rgba?|bayer_[rgb]{4})(8|16)", image.encoding):
        kind, bits, channels = "u", int(named[2]), _CHANNELS.get(named[1], 1)
    elif typed := re.fullmatch(r"(8[US]|16[US]|32[SF]|64F)C([134])", image.encoding):
        kind, bits, channels = _KINDS[typed[1][-1]], int(typed[1][:-1]), int(typed[2])
    else:
        raise MessageError(f"has the unknown encoding {image.encoding[:40]!r}")
    dtype = np.dtype(f"{'>' if image.is_bigendian else '<'}{kind}{bits // 8}")
    row_bytes = image.width * channels * dtype.itemsize
    if not 0 < row_bytes <= image.step or not 0 < image.height * image.step == len(image.data):
        raise MessageError("does not hold the pixels that it declares")
    rows = image.data.reshape(image.height, -1)[:, :row_bytes].copy()
    pixels = rows.view(dtype).astype(dtype.newbyteorder("="), copy=False).reshape(image.height, -1, channels)
    if image.encoding.startswith("rgb"):
        pixels = np.ascontiguousarray(pixels[..., [2, 1, 0, 3][:channels]])
    return Frame(t_us, pixels[..., 0] if channels == 1 else pixels)


def sample_of(data: bytes, cdr: bool) -> tuple[Any, ...]:
    """One row of `IMU_DTYPE`."""
    imu, t_us = _deserialised(data, IMU, cdr)
    vectors = ((vector.x, vector.y, vector.z) for vector in (imu.linear_acceleration, imu.angular_velocity))
    return t_us, *vectors, (0, 0, 0), 0


def _serialised(kind: str, number: int, t_us: int, frame_id: str, cdr: bool, *fields: Any) -> bytes:
    store = typestore(cdr)
    stamp = store.types["builtin_interfaces/msg/Time"](t_us // 10**6, t_us % 10**6 * 1000)
    header = store.types["std_msgs/msg/Header"](*(() if cdr else (number,)), stamp, frame_id)
    return bytes(
        (store.serialize_cdr if cdr else store.serialize_ros1)(store.types[kind](header, *fields), kind)
    )


def image_message(number: int, t_us: int, pixels: np.ndarray, frame_id: str, cdr: bool) -> bytes:
    channels, bits = pixels.shape[2] if pixels.ndim == 3 else 1, 8 * pixels.itemsize
    colour = next((name for name, count in _CHANNELS.items() if count == channels), None)
    letter = next(letter for letter, kind in _KINDS.items() if kind == pixels.dtype.kind)
    encoding = f"{colour}{bits}" if colour and letter == "U" else f"{bits}{letter}C{channels}"
    data = np.ascontiguousarray(pixels, pixels.dtype.newbyteorder("<")).reshape(-1).view(np.uint8)
    fields = *pixels.shape[:2], encoding, 0, pixels[0].nbytes, data
    return _serialised(IMAGE, number, t_us, frame_id, cdr, *fields)


def imu_message(number: int, sample: np.void, frame_id: str, cdr: bool) -> bytes:
    """A covariance of zeros is unknown, and one that starts with -1 means that there is no estimate."""
    types, unknown = typestore(cdr).types, np.zeros(9)
    orientation = types["geometry_msgs/msg/Quaternion"](0.0, 0.0, 0.0, 1.0), np.array([-1.0, *unknown[1:]])
    turning, acceleration = (
        types["geometry_msgs/msg/Vector3"](*sample[name].tolist())
        for name in ("angular_velocity", "acceleration")
    )
    fields = *orientation, turning, unknown, acceleration, unknown
    return _serialised(IMU, number, int(sample["t"]), frame_id, cdr, *fields)
