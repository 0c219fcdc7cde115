"""Writing the DSEC and Monash layouts, with a checksum on every chunk and on all metadata."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

import h5py
import numpy as np

from evsr.errors import notice
from evsr.events import Events, Stream
from evsr.formats.base import Target, WriteOptions, provenance
from evsr.formats.codecs.hdf5 import frames
from evsr.formats.codecs.hdf5.codec import FILTERS, encode
from evsr.formats.codecs.hdf5.output import created
from evsr.formats.shared.arrays import PROVENANCE
from evsr.formats.shared.loaders import aligned_frames, seconds
from evsr.runtime.threads import ordered_map
from evsr.sides.items import Frame
from evsr.sides.streams import SideStream
from evsr.windows import batches

FORMAT_VERSION = 1

_CHUNK = 1 << 16
# DSEC's loader reads the whole index, which at this many milliseconds (37 hours) takes 1 GB.
_MAX_INDEX_MS = 1 << 27

_DSEC = {"events/t": "<i8", "events/x": "<u2", "events/y": "<u2", "events/p": "u1"}
_MONASH = {"events/ts": "<f8", "events/xs": "<i2", "events/ys": "<i2", "events/ps": "?"}


@dataclass
class _Series:
    """A dataset that grows by one encoded chunk at a time."""

    dataset: h5py.h5d.DatasetID
    length: int = 0

    def append(self, chunk: bytes, count: int) -> None:
        self.dataset.set_extent((self.length + count,))
        self.dataset.write_direct_chunk((self.length,), chunk)
        self.length += count


def write(stream: Stream, target: Target, options: WriteOptions) -> list[SideStream[Frame]]:
    """The events follow their metadata and precede any frames, so that a copy cut short can be salvaged."""
    if target.path is None:
        raise target.error("HDF5 cannot be written to a pipe; name a file")
    with created(target.path) as run:
        size = {"width": stream.width, "height": stream.height}
        # Fixed-length text lies in the checksummed header; a Python string would not.
        run(_annotate, {**size, "evsr_format": FORMAT_VERSION, PROVENANCE: np.bytes_(provenance(stream))})
        if stream.sides.camera:
            run(_annotate, {frames.CAMERA: np.bytes_(stream.sides.camera.encode())})
        if options.layout.format == "monash":
            return _write_monash(stream, target, run)
        _write_dsec(stream, target, run)
        return []


def _write_dsec(stream: Stream, target: Target, run: Callable[..., Any]) -> None:
    columns, index = run(_create, _DSEC), _Index(*run(_create, {"ms_to_idx": "<u8"}))
    source = batches(stream, _CHUNK)
    first = next(source, None)
    offset_us, end_us = _indexed_us(stream, first)
    run(_store_offset, offset_us)

    def encoded(batch: Events) -> tuple[np.ndarray, list[bytes]]:
        t = batch.t - offset_us
        return t, [encode(column, _CHUNK) for column in (t, batch.x, batch.y, batch.p)]

    for t, chunks in ordered_map(encoded, chain([] if first is None else [first], source)):
        run(_append, columns, chunks, len(t))
        for chunk in index.add(t):
            run(_append, [index.series], [chunk], _CHUNK)
    for chunk, count in index.finish(-((offset_us - end_us) // 1000)):
        run(_append, [index.series], [chunk], count)
    if index.stopped:
        notice(f"{target.name}: /ms_to_idx stops at {index.next_ms:,} ms, as the events span over 37 hours")


def _indexed_us(stream: Stream, first: Events | None) -> tuple[int, int]:
    """The offset, and how far the index must reach. Loaders ask for the windows that the input had."""
    kept = stream.indexed_us()
    start_us = (kept or (0, 0))[0] if first is None else int(first.t[0])
    if kept is None or start_us - kept[0] >= _MAX_INDEX_MS * 1000:
        return start_us, start_us
    return min(start_us, kept[0]), kept[1]


class _Index:
    """`ms_to_idx`: for each millisecond, the first event at or after it. Memory stays at one chunk."""

    def __init__(self, series: _Series) -> None:
        self.series = series
        self.next_ms = self.events = 0
        self.stopped = False
        self._held = np.empty(_CHUNK, "<u8")

    def add(self, t: np.ndarray) -> Iterator[bytes]:
        """Take the next times, and yield the chunks that they complete."""
        if not self.stopped:
            within = t[: np.searchsorted(t, _MAX_INDEX_MS * 1000)]
            if len(within):
                yield from self._extend(within, int(within[-1]) // 1000 + 1)
            self.events += len(within)
            self.stopped = len(within) < len(t)

    def finish(self, last_ms: int) -> Iterator[tuple[bytes, int]]:
        """The entries after the last event, at least one and through `last_ms`, and the last chunk."""
        stop_ms = max(self.next_ms, 0 if self.stopped else min(last_ms, _MAX_INDEX_MS)) + 1
        yield from ((chunk, _CHUNK) for chunk in self._extend(np.empty(0, np.int64), stop_ms))
        if rest := self.next_ms % _CHUNK:
            yield encode(self._held[:rest], _CHUNK), rest

    def _extend(self, t: np.ndarray, stop_ms: int) -> Iterator[bytes]:
        silence = -1, b""
        while self.next_ms < stop_ms:
            at = self.next_ms % _CHUNK
            count = min(_CHUNK - at, stop_ms - self.next_ms)
            first_ms, self.next_ms = self.next_ms, self.next_ms + count
            if count == _CHUNK and np.searchsorted(t, (self.next_ms - 1) * 1000) == silence[0]:
                yield silence[1]
                continue
            found = np.searchsorted(t, np.arange(first_ms, self.next_ms) * 1000)
            self._held[at : at + count] = found + self.events
            if at + count == _CHUNK:
                chunk = encode(self._held, _CHUNK)
                if count == _CHUNK and found[0] == found[-1]:
                    silence = found[0], chunk
                yield chunk


def _write_monash(stream: Stream, target: Target, run: Callable[..., Any]) -> list[SideStream[Frame]]:
    columns, size = run(_create, _MONASH), (stream.width, stream.height)
    count = on = first_us = frame_count = 0
    last_us: list[int] = []
    run(lambda file: file.create_group(frames.GROUP))
    run(_annotate, {"sensor_resolution": [stream.height, stream.width], **_totals(0, 0, 0, 0.0, 0.0)})
    for batch, chunks in ordered_map(partial(_in_seconds, target), batches(stream, _CHUNK)):
        run(_append, columns, chunks, len(batch))
        first_us = first_us if count else int(batch.t[0])
        last_us.append(int(batch.t[-1]))
        count, on = count + len(batch), on + int(np.count_nonzero(batch.p))
    kept = aligned_frames(stream)
    for side in kept:
        frame_count = frames.write_frames(run, _held_frames(target, side), size, last_us, _CHUNK)
    run(_annotate, _totals(count, on, frame_count, first_us / 1e6, last_us[-1] / 1e6 if count else 0.0))
    return kept


def _totals(count: int, on: int, frame_count: int, first_s: float, last_s: float) -> dict[str, float]:
    counts = {
        "num_events": count,
        "num_pos": on,
        "num_neg": count - on,
        "num_imgs": frame_count,
        "num_flow": 0,
    }
    return {**counts, "t0": first_s, "tk": last_s, "duration": last_s - first_s}


def _in_seconds(target: Target, batch: Events) -> tuple[Events, list[bytes]]:
    return batch, [encode(column, _CHUNK) for column in (seconds(batch.t, target), batch.x, batch.y, batch.p)]


def _held_frames(target: Target, side: SideStream[Frame]) -> Iterator[Frame]:
    for frame in side:
        seconds(np.array([frame.t_us]), target)
        yield frame


def _create(file: h5py.File, dtypes: dict[str, str]) -> list[_Series]:
    growing = {"shape": (0,), "maxshape": (None,), "chunks": (_CHUNK,), "track_times": False}
    return [
        _Series(file.create_dataset(path, dtype=dtype, **growing, **FILTERS).id)
        for path, dtype in dtypes.items()
    ]


def _append(_: h5py.File, columns: list[_Series], chunks: list[bytes], count: int) -> None:
    for column, chunk in zip(columns, chunks, strict=True):
        column.append(chunk, count)


def _store_offset(file: h5py.File, offset_us: int) -> None:
    """A scalar can have no filter, but stored compactly it lies in its checksummed header."""
    properties = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    properties.set_layout(h5py.h5d.COMPACT)
    properties.set_obj_track_times(False)
    scalar = h5py.h5s.create(h5py.h5s.SCALAR)
    dataset = h5py.h5d.create(file.id, b"t_offset", h5py.h5t.STD_I64LE, scalar, properties)
    dataset.write(h5py.h5s.ALL, h5py.h5s.ALL, np.array(offset_us, np.int64))


def _annotate(file: h5py.File, attributes: dict[str, Any]) -> None:
    for name, value in attributes.items():
        file.attrs.modify(name, value)
    file.flush()  # Many attributes get their place in the file only now.
