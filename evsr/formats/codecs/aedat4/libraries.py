"""Decoding with `aedat` and `dv-processing`, in a child process: on bad data they panic, spin or crash.

They serve the files that DV's own layout does not cover: `aedat` those left without a table, and
`dv-processing` those that list a stream type beyond events, frames, IMU samples and triggers.
"""

import os
import sys
from collections.abc import Iterator
from importlib.util import find_spec
from typing import Any

import numpy as np

from evsr.errors import DamageError
from evsr.events import CHUNK_EVENTS, Events
from evsr.formats.base import Source
from evsr.formats.codecs.aedat4 import packets
from evsr.formats.codecs.aedat4.header import NO_TABLE, Channel, Header
from evsr.formats.codecs.aedat4.items import NOUNS

_STALL_S = 10


def choose(source: Source, header: Header, channel: Channel) -> str | None:
    """The library for this file, or None for our own packet code."""
    if source.path is None or channel.sealed:
        return None
    # Some platforms have no wheel of one library or the other.
    if all(other.kind == "EVTS" or other.kind in NOUNS for other in header.channels):
        return "aedat" if header.table_position == NO_TABLE and find_spec("aedat") else None
    # dv-processing goes by the file's ending.
    return "dv_processing" if source.path.suffix == ".aedat4" and find_spec("dv_processing") else None


def decode(library: str, source: Source, channel: Channel, expected: int | None) -> Iterator[Events]:
    return packets.unpack(_records(library, source, channel, expected), CHUNK_EVENTS)


def _records(
    library: str, source: Source, channel: Channel, expected: int | None
) -> Iterator[list[np.ndarray]]:
    import subprocess

    program = f"from {__name__} import serve; serve()"
    command = [
        sys.executable,
        "-P",
        "-c",
        program,
        library,
        str(source.path),
        str(channel.number),
        channel.camera,
        channel.name,
    ]
    count = 0
    with subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as child:
        assert child.stdout is not None
        try:
            while block := child.stdout.read(CHUNK_EVENTS * packets.RECORD.itemsize):
                records = np.frombuffer(block, packets.RECORD, len(block) // packets.RECORD.itemsize)
                count += len(records)
                yield [records]
            failed = child.wait()
        finally:
            child.kill()
    if failed or expected not in (None, count):
        raise source.error(f"is corrupt: {library} could not decode it past event {count:,}", DamageError)


def serve() -> None:
    """The child: write a stream's events to stdout as `packets.RECORD`, or die trying."""
    import faulthandler

    library, path, number, camera, name = sys.argv[1:]
    arrays = _aedat(path, int(number)) if library == "aedat" else _dv(path, camera, name)
    while True:
        # This watchdog is a thread in C, so it fires even while a library holds the GIL.
        faulthandler.dump_traceback_later(_STALL_S, exit=True)
        array = next(arrays, None)
        faulthandler.cancel_dump_traceback_later()
        if array is None:
            break
        events = Events(*(array[column] for column in array.dtype.names))
        sys.stdout.buffer.write(events.to_array(packets.RECORD).view(np.uint8).data)
    sys.stdout.flush()
    os._exit(0)


def _aedat(path: str, number: int) -> Iterator[Any]:
    import aedat

    for packet in aedat.Decoder(path):
        if packet["stream_id"] == number:
            yield packet["events"]


def _dv(path: str, camera: str, name: str) -> Iterator[Any]:
    import dv_processing

    recording = dv_processing.io.MonoCameraRecording(path, camera)
    while (batch := recording.getNextEventBatch(name)) is not None:
        if not batch.isEmpty():
            yield batch.numpy()
