"""Boxes, calibrations and label times, moved as their recording's events were."""

import filecmp
import os
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.lib import format as npy_format

from evsr.choices import TimeUnit
from evsr.datasets import labels
from evsr.errors import DataError
from evsr.events import Stream
from evsr.runtime.atomic import atomic
from evsr.sides.mapping import PixelMap, TimeMap

_BLOCK_BOXES = 1 << 16
_CALIBRATION_BYTES = 1 << 16


class Change(NamedTuple):
    """What happened to a recording. `cropped_to` is its final size, if any of the picture was cut off."""

    pixels: PixelMap = PixelMap()
    times: TimeMap | None = TimeMap()
    cropped_to: tuple[int, int] | None = None

    @classmethod
    def of(cls, stream: Stream) -> Change:
        times = stream.time_map() if stream.time_map else None
        return cls(stream.pixel_map, times, cropped_to(stream.steps, (stream.width, stream.height)))


def cropped_to(steps: Any, size: tuple[int, int]) -> tuple[int, int] | None:
    return size if any(step.get("step") == "crop" for step in steps) else None


class Kind(NamedTuple):
    """A kind of annotation, known by how its name ends."""

    ending: str
    concerning: Callable[[Change], Change]
    """Drops the part of a change that does not affect it."""
    write: Callable[[Path, Path, Change, TimeUnit | None], bool]
    """Returns False, with nothing written, if the content is of another kind after all."""


def kind_of(path: str | os.PathLike[str]) -> Kind | None:
    name = Path(path).name.lower()
    return next((kind for kind in (BOXES, LABELS, CALIBRATION) if name.endswith(kind.ending)), None)


def carry(source: Path, target: Path, change: Change, label_unit: TimeUnit | None = None) -> bool:
    """Write `source` to `target`, mapped if it is an annotation and otherwise as it is. Return which."""
    kind = kind_of(source)
    if kind and kind.concerning(change) != Change() and kind.write(source, target, change, label_unit):
        return True
    if not (target.is_file() and filecmp.cmp(source, target, shallow=False)):
        with source.open("rb") as original, atomic(target) as partial, partial.open("wb") as file:
            shutil.copyfileobj(original, file, 1 << 20)
    return False


def _times(source: Path, change: Change) -> TimeMap:
    if change.times is None:
        raise DataError(f"{source}: its times cannot follow, as each part of its recording moved separately")
    return change.times


def _write_labels(source: Path, target: Path, change: Change, unit: TimeUnit | None) -> bool:
    try:
        text = labels.read_labels(source, unit).retimed(_times(source, change))
    except labels.NotLabelsError:
        return False
    with atomic(target) as partial:
        partial.write_bytes(text.encode())
    return True


def _write_boxes(source: Path, target: Path, change: Change, _: TimeUnit | None) -> bool:
    """Prophesee's: `x`, `y`, `w` and `h` from the top left corner, at time `t` or `ts`, with other fields."""
    try:
        boxes = npy_format.open_memmap(source, "r")
    except ValueError as error:
        raise DataError(f"{source}: cannot be read as boxes ({error}); check that it is whole") from None
    names = boxes.dtype.names or ()
    time = next((name for name in ("t", "ts") if name in names), None)
    if time is None or boxes.ndim != 1 or not set("xywh") <= set(names):
        return False
    times = _times(source, change)

    def blocks() -> Iterator[tuple[np.ndarray, dict[str, np.ndarray]]]:
        for at in range(0, len(boxes), _BLOCK_BOXES):
            block = np.fromfile(
                source,
                boxes.dtype,
                min(_BLOCK_BOXES, len(boxes) - at),
                offset=boxes.offset + at * boxes.itemsize,
            )
            yield _moved(block, time, times, change)

    count, widened = 0, set[str]()
    for kept, new in blocks():
        count += len(kept)
        widened |= {name for name, values in new.items() if not _holds(boxes.dtype[name], values)}
    dtype = (
        np.dtype([(n, "<i8" if n in widened else boxes.dtype[n]) for n in names]) if widened else boxes.dtype
    )
    header = {"descr": npy_format.dtype_to_descr(dtype), "fortran_order": False, "shape": (count,)}
    with atomic(target) as partial, partial.open("wb") as file:
        npy_format.write_array_header_1_0(file, header)
        for kept, new in blocks():
            moved = np.zeros(len(kept), dtype)
            for name in names:
                moved[name] = new.get(name, kept[name])
            file.write(moved.view(np.uint8).data)
    return True


def _moved(
    boxes: np.ndarray, time: str, times: TimeMap, change: Change
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The boxes that are kept, and the new values of the fields that change."""
    boxes = boxes[(boxes[time] >= times.start_us) & (boxes[time] < times.stop_us)]
    corner, extent = (np.array([boxes[name] for name in pair], float) for pair in ("xy", "wh"))
    matrix = change.pixels.matrix(centres=False)
    low, high = np.sort([matrix[:2, :2] @ at + matrix[:2, 2:] for at in (corner, corner + extent)], axis=0)
    if change.cropped_to:
        low, high = np.clip([low, high], 0, np.reshape(change.cropped_to, (2, 1)))
        inside = (high > low).all(axis=0)
        boxes, low, high = boxes[inside], low[:, inside], high[:, inside]
    if boxes.dtype["x"].kind != "f":
        low, high = np.floor(low + 1e-9), np.ceil(high - 1e-9)
    new = dict(zip("xywh", (*low, *(high - low)), strict=True))
    new[time] = boxes[time].astype(float if boxes.dtype[time].kind == "f" else np.int64) + times.shift_us
    return boxes, new


def _holds(dtype: np.dtype, values: np.ndarray) -> bool:
    if dtype.kind == "f" or not len(values):
        return True
    return bool(np.iinfo(dtype).min <= values.min() and values.max() <= np.iinfo(dtype).max)


def _write_calibration(source: Path, target: Path, change: Change, _: TimeUnit | None) -> bool:
    """One line, `fx fy cx cy k1 k2 p1 p2 k3`, of which the distortion may be missing, and any comments."""
    if source.stat().st_size > _CALIBRATION_BYTES:
        return False
    lines = source.read_bytes().decode("utf-8-sig", "surrogateescape").splitlines(keepends=True)
    filled = [at for at, line in enumerate(lines) if line.strip()[:1] in (*"0123456789+.",)]
    line = lines[filled[0]] if len(filled) == 1 else ""
    try:
        values = np.array([float(word) for word in line.replace(",", " ").split()])
    except ValueError:
        return False
    if len(values) not in (4, 8, 9) or min(values[:2]) <= 0:
        return False
    matrix = change.pixels.matrix()
    values[:2] = np.abs(matrix[:2, :2]) @ values[:2]
    values[2:4] = matrix[:2] @ [*values[2:4], 1]
    if len(values) > 4:
        # The tangential distortion (p2, p1) is a vector in the image, so it turns as x and y do.
        values[[7, 6]] = np.sign(matrix[:2, :2]) @ values[[7, 6]]
    numbers = (", " if "," in line else " ").join(f"{value + 0:.15g}" for value in values)
    lines[filled[0]] = numbers + line[len(line.rstrip("\r\n")) :]
    with atomic(target) as partial:
        partial.write_bytes("".join(lines).encode("utf-8", "surrogateescape"))
    return True


BOXES = Kind("_bbox.npy", lambda change: change, _write_boxes)
LABELS = Kind(labels.ENDING, lambda change: Change(times=change.times), _write_labels)
CALIBRATION = Kind("calib.txt", lambda change: Change(change.pixels), _write_calibration)
