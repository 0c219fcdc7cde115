"""Writing MVSEC's layout: /davis/left/events as N×4 float64 rows of x, y, seconds and ±1, and grey frames."""

from collections.abc import Callable
from typing import Any

import h5py
import numpy as np

from evsr.events import Events, Stream
from evsr.formats.base import Target, WriteOptions, provenance
from evsr.formats.codecs.hdf5.codec import FILTERS, encode
from evsr.formats.codecs.hdf5.output import created
from evsr.formats.codecs.hdf5.reader import read
from evsr.formats.shared.arrays import PROVENANCE
from evsr.formats.shared.loaders import EventCounter, aligned_frames, grey, seconds
from evsr.runtime.threads import ordered_map
from evsr.sides.streams import AnySideStream
from evsr.windows import batches

__all__ = ["read", "write"]

_GROUP = "davis/left"
_CHUNK_ROWS = 1 << 14


def write(stream: Stream, target: Target, options: WriteOptions) -> list[AnySideStream]:
    assert target.path is not None
    size, sides = (stream.width, stream.height), aligned_frames(stream)
    with created(target.path) as run:
        notes = {"width": stream.width, "height": stream.height, PROVENANCE: np.bytes_(provenance(stream))}
        run(lambda file: file.attrs.update({**notes, "time_unit": np.bytes_("s")}))
        add_events = _growing(run, "events", (_CHUNK_ROWS, 4), "<f8")
        add_frame = _growing(run, "image_raw", (1, *size[::-1]), "u1")
        times_us = []
        for frame in (frame for side in sides for frame in side):
            add_frame(encode(grey(frame, size, target).reshape(-1), size[0] * size[1]), 1)
            times_us.append(frame.t_us)
        counter = EventCounter(times_us)

        def encoded(events: Events) -> tuple[bytes, int]:
            rows = np.empty((len(events), 4))
            for at, column in enumerate((events.x, events.y, seconds(events.t, target), events.p * 2.0 - 1)):
                rows[:, at] = column
            return encode(rows.reshape(-1), 4 * _CHUNK_ROWS), len(events)

        for chunk, count in ordered_map(encoded, batches(counter.watch(stream), _CHUNK_ROWS)):
            add_events(chunk, count)
        lists = {"image_raw_ts": seconds(counter.times_us, target), "image_raw_event_inds": counter.nearest()}
        for name, values in lists.items():
            add = _growing(run, name, (_CHUNK_ROWS,), values.dtype.str)
            for part in (values[at : at + _CHUNK_ROWS] for at in range(0, len(values), _CHUNK_ROWS)):
                add(encode(part, _CHUNK_ROWS), len(part))
    return [*sides]


def _growing(
    run: Callable[..., Any], name: str, chunk: tuple[int, ...], dtype: str
) -> Callable[[bytes, int], None]:
    """Create a dataset, and return what adds an encoded chunk of so many rows to it."""

    def create(file: h5py.File) -> Any:
        shape = {"shape": (0, *chunk[1:]), "maxshape": (None, *chunk[1:]), "chunks": chunk}
        dataset = file.create_dataset(f"{_GROUP}/{name}", dtype=dtype, track_times=False, **shape, **FILTERS)
        file.flush()
        return dataset.id

    def add(_: h5py.File, data: bytes, count: int) -> None:
        length = dataset.shape[0]
        dataset.set_extent((length + count, *chunk[1:]))
        dataset.write_direct_chunk((length, *[0] * len(chunk[1:])), data)

    dataset = run(create)
    return lambda data, count: run(add, data, count)
