"""Recordings as a camera's program would send them, piece by piece, and what a consumer makes of them."""

import io
import struct
import subprocess
from threading import Thread

import numpy as np

from evsr.events import Events
from evsr.formats.codecs.aedat4 import packets
from evsr.formats.codecs.aedat4.header import MAGIC, NO_TABLE, Channel, Header, header_bytes
from tests import shell


def header_of(format, size):
    if format == "csv":
        return "t,x@{},y@{},on\n".format(*size).encode()
    info = {"sizeX": ("int", str(size[0])), "sizeY": ("int", str(size[1])), "source": ("string", "camera")}
    return header_bytes(Header("none", NO_TABLE, (Channel(0, "EVTS", "events", info),)))


def piece_of(format, array):
    if format == "csv":
        return "".join(map("%d,%d,%d,%d\n".__mod__, array.tolist())).encode()
    records = packets.records_of(Events(*(array[name] for name in "txyp")))
    buffer = packets.event_buffer(records, sealed=False, last=False)
    return packets.HEAD.pack(0, len(buffer)) + buffer


def times_in(format, data):
    """The timestamps in the whole lines or packets of `data`, and for each the byte that completes it."""
    if format == "csv":
        ends = 1 + np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n"))
        if len(ends) < 2:
            return ends[:0], ends[:0]
        return np.loadtxt(io.BytesIO(data[ends[0] : ends[-1]]), np.int64, "#", ",", usecols=0, ndmin=1), ends[
            1:
        ]
    times, ends = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
    at = len(MAGIC) + 4 + int.from_bytes(data[len(MAGIC) :][:4], "little")
    while at + 8 <= len(data) and (end := at + 8 + struct.unpack_from("<i", data, at + 4)[0]) <= len(data):
        times.append(packets.event_records(data[at + 8 : end], sealed=True)["t"])
        ends.append(np.full(len(times[-1]), at := end))
    return np.concatenate(times), np.concatenate(ends)


class Running:
    """A command between two pipes, whose input stays open until the block ends."""

    def __init__(self, format, *words):
        command = [shell.EVSR, *words, "-", "-o", "-", "--to", format, "--lag", "50ms"]
        self._child, self._format = subprocess.Popen(command, stdin=-1, stdout=-1, stderr=-1), format
        self.output = b""
        self._listener = Thread(target=self._listen)
        self._listener.start()

    def _listen(self):
        while block := self._child.stdout.read1():
            self.output += block

    def send(self, data):
        self._child.stdin.write(data)
        self._child.stdin.flush()

    def wait_for(self, count):
        shell.wait_until(lambda: len(times_in(self._format, self.output)[0]) >= count or self._child.poll())

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        with self._child:
            self._child.stdin.close()
            self._listener.join()
            self.errors = self._child.stderr.read().decode()
        assert self._child.returncode == 0, self.errors
