"""Serve a .npy file with dv-processing until stdin closes.

Its writer hangs when it is deleted, so it gets a process of its own.
"""

import os
import socket
import sys

import dv_processing as dv
import numpy as np

from tests.shell import wait_until

if __name__ == "__main__":
    path, compression = sys.argv[1:]
    with socket.create_server(("127.0.0.1", 0)) as probe:
        host, port = probe.getsockname()
    stream = dv.io.Stream.EventStream(0, "events", "DVS_1", (61, 37))
    stream.setCompression(getattr(dv.CompressionType, compression))
    writer = dv.io.NetworkWriter(host, port, stream)
    print(f"tcp://{host}:{port}", flush=True)
    wait_until(writer.getClientCount)
    for part in np.array_split(np.load(path), 30):
        store = dv.EventStore()
        for t, x, y, p in part.tolist():
            store.push_back(t, x, y, bool(p))
        writer.writeEvents(store)
    sys.stdin.read()
    os._exit(0)
