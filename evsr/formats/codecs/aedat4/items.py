"""The FlatBuffers of frames, IMU samples and triggers. Decoding raises one of `flat.CORRUPT` for bad ones."""

from collections.abc import Sequence

import flatbuffers
import numpy as np

from evsr.formats.codecs.aedat4 import flat
from evsr.sides.items import FRAME_TIMES, IMU_DTYPE, TRIGGER_DTYPE, Frame
from evsr.sides.mapping import MAX_TIME_US

NOUNS = {"FRME": "frames", "IMUS": "IMU samples", "TRIG": "triggers"}

PIXEL_TYPES = tuple(map(np.dtype, ("u1", "i1", "<u2", "<i2", "<i4", "<f4", "<f8", "<f2")))
"""A frame's format is OpenCV's: an index into these, plus 8 for each channel after the first."""

_FORMAT, _WIDTH, _HEIGHT, _X, _Y, _PIXELS, _EXPOSURE, _SOURCE = range(5, 13)  # After `FRAME_TIMES`.
_NUMBERS = {**{name: number for number, name in enumerate(FRAME_TIMES)}, "exposure_us": _EXPOSURE}

_FIELDS = {"IMUS": ("<i8", *["<f4"] * 10), "TRIG": ("<i8", "u1")}
_TO_SI = {"acceleration": 9.81007, "angular_velocity": np.pi / 180, "magnetic_field": 1e-6}
"""From g, °/s and µT, in the order stored. The value of g is the one that `dv-processing` uses."""


def decode_frame(buffer: flat.Buffer) -> Frame:
    root = flat.root(buffer, "FRME")
    extra_channels, depth = divmod(flat.scalar(root, _FORMAT, "B"), len(PIXEL_TYPES))
    shape = [flat.scalar(root, number, "<H") for number in (_HEIGHT, _WIDTH)]
    position, size = flat.vector(root, _PIXELS, 1)
    pixels = np.frombuffer(buffer, np.uint8, size, position).view(PIXEL_TYPES[depth])
    times = {name: flat.scalar(root, n, "<q") for name, n in _NUMBERS.items() if flat.field(root, n)}
    if any(abs(time) >= MAX_TIME_US for time in times.values()):
        raise ValueError("a time is outside any clock")
    return Frame(
        pixels=pixels.reshape([*shape, 1 + extra_channels] if extra_channels else shape),
        x=flat.scalar(root, _X, "<h"),
        y=flat.scalar(root, _Y, "<h"),
        source=flat.scalar(root, _SOURCE, "B"),
        **{"t_us": 0, **times},
    )


def encode_frame(frame: Frame) -> flat.Buffer:
    height, width, channels = np.atleast_3d(frame.pixels).shape
    builder = flatbuffers.Builder(frame.pixels.nbytes + 256)
    builder.ForceDefaults(True)
    pixels = builder.CreateByteVector(frame.pixels.tobytes())
    builder.StartObject(_SOURCE + 1)
    for name, number in _NUMBERS.items():
        if (time := getattr(frame, name)) is not None:
            builder.PrependInt64Slot(number, time, 0)
    builder.PrependUOffsetTRelativeSlot(_PIXELS, pixels, 0)
    for number, value in ((_WIDTH, width), (_HEIGHT, height), (_X, frame.x), (_Y, frame.y)):
        builder.PrependUint16Slot(number, value & 0xFFFF, 0)
    builder.PrependUint8Slot(_FORMAT, PIXEL_TYPES.index(frame.pixels.dtype) + 8 * (channels - 1), 0)
    builder.PrependUint8Slot(_SOURCE, frame.source, 0)
    builder.FinishSizePrefixed(builder.EndObject(), b"FRME")
    return bytes(builder.Output())


def decode_samples(kind: str, buffers: Sequence[flat.Buffer]) -> np.ndarray:
    """The IMU samples or triggers of many packets, which are small."""
    t, *values = flat.columns(buffers, kind, _FIELDS[kind])
    samples = np.zeros(len(t), IMU_DTYPE if kind == "IMUS" else TRIGGER_DTYPE)
    samples["t"] = t
    if kind == "TRIG":
        samples["kind"] = values[0]
        return samples
    with np.errstate(invalid="ignore"):
        samples["temperature"] = values[0]
        for at, (name, factor) in enumerate(_TO_SI.items()):
            samples[name] = np.column_stack(values[1 + 3 * at : 4 + 3 * at]).astype(np.float64) * factor
    return samples


def sample_rows(kind: str, samples: np.ndarray) -> np.ndarray:
    """Rows for `flat.vector_of_tables`. Values that `decode_samples` gave come back to the bit."""
    if kind == "TRIG":
        columns = [samples["kind"]]
    else:
        columns = [samples["temperature"], *(c for name, k in _TO_SI.items() for c in samples[name].T / k)]
    rows = np.zeros(len(samples), np.dtype(",".join(_FIELDS[kind]), align=True))
    for name, column in zip(rows.dtype.names or (), [samples["t"], *columns], strict=True):
        rows[name] = column
    return rows
