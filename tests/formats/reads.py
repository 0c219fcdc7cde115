"""Reading bytes with evsr in every way that must agree, and with faery."""

import os
import threading

import faery

import evsr
from tests.streams import array_of


def read_in_any_chunks(path, data, **options):
    """Rows of (t, x, y, p) and the size, wherever the chunks are cut."""
    path.write_bytes(data)
    stream = evsr.read(path, **options)
    rows, size = stream.to_array().tolist(), (stream.width, stream.height)
    for chunk_size in 1, 2, 3:
        assert evsr.read(path, chunk_size=chunk_size, **options).to_array().tolist() == rows
    return rows, size


def read_piped(data, **options):
    reader, writer = os.pipe()

    def feed():
        with open(writer, "wb", buffering=0) as file:
            for at in range(0, len(data), 999):
                file.write(data[at : at + 999])

    threading.Thread(target=feed, daemon=True).start()
    with open(reader, "rb"):
        return evsr.read(f"/dev/fd/{reader}", **options).to_array()


def read_with_faery(path):
    stream = faery.events_stream_from_file(path)
    found = stream.to_array()
    return array_of(*(found[name] for name in ("t", "x", "y", "on"))), stream.dimensions()


def write_with_faery(array, size, path, **options):
    events = array.view(faery.EVENTS_DTYPE)
    faery.events_stream_from_array(events, size).to_file(path, **options)
