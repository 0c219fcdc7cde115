"""Time bags, ECF, MATLAB and compressed files against F, faery's time to copy the same events as AEDAT 4."""

import argparse
import logging
import os
import statistics
import sys
import tempfile
from pathlib import Path

import h5py
import numpy as np

import evsr
from evsr.events import Stream
from evsr.formats.codecs.prophesee import evt3
from evsr.formats.table import ending_for
from evsr.windows import batches
from tests.benchmarks.speed import FAERY_COPY, MILLION, header, once, row
from tests.benchmarks.speed_inputs import real, tiled
from tests.formats import bags, metavision

# One object for each event is too slow for them all, so its time past start-up is scaled from this many.
OBVIOUS_EVENTS = MILLION
OBVIOUS = """
import sys, pathlib, numpy, evsr
from rosbags.highlevel import AnyReader

def chunks():
    for connection, _, data in bag.messages():
        events = bag.deserialize(data, connection.msgtype).events
        yield numpy.array([(e.ts.sec * 10**6 + e.ts.nanosec // 1000, e.x, e.y, e.polarity) for e in events])

with AnyReader([pathlib.Path(sys.argv[1])]) as bag:
    evsr.write(evsr.read(chunks(), sensor=(2048, 2048), columns="txyp", time_unit="us"), "out.aedat4")
"""


def packet_bag(stream: Stream, name: str) -> None:
    """EVT 3 in packets of 700 events, as small as those of the real bags."""

    def messages():
        previous_us, size = None, (stream.width, stream.height)
        for batch in batches(stream, 700):
            words, previous_us = evt3.encode(batch, previous_us, stream.width), int(batch.t[-1])
            yield bags.packet("evt3", previous_us + 1, 0, words.tobytes(), size, ros1=True)

    bags.write(Path(name), "bag", messages())


def ecf_file(stream: Stream, name: str, mode: int, count: int) -> None:
    """Packing in Python is slow, so 64 chunks are packed, and repeated at later times."""
    length = metavision.CHUNK_EVENTS
    tile = np.concatenate([b.to_array() for _, b in zip(range(64), batches(stream, length), strict=False)])
    chunks = [metavision.chunk(tile[at : at + length], mode) for at in range(0, len(tile), length)]
    metavision.write(name, tile[:0], (stream.width, stream.height), mode)
    with h5py.File(name, "r+") as file:
        dataset = file["CD/events"].id
        dataset.set_extent((count,))
        for number, at in enumerate(range(0, count, length)):
            repeat, place = divmod(number, len(chunks))
            start_us = tile["t"][place * length] + repeat * (tile["t"][-1] + 1)
            dataset.write_direct_chunk((at,), chunks[place][:4] + start_us.tobytes() + chunks[place][12:])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--recording", type=Path, default=real("davis346_newtons_cradle.aedat4"))
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    logging.getLogger("evsr").setLevel(logging.ERROR)
    recording, count = arguments.recording.resolve(), 20 * MILLION
    stream = tiled(recording, count)

    def timed(label, command, scale=1, start_s=0.0):
        once(command)
        runs = [(*once(command), once(FAERY_COPY)[0]) for _ in range(arguments.runs)]
        seconds, memory, unit = map(statistics.median, zip(*runs, strict=True))
        seconds = start_s + scale * (seconds - start_s)
        row(label, seconds, unit, seconds / unit, round(memory))

    def read(name, label):
        timed(f"{label} → aedat4", f"evsr convert {name} -o out.aedat4")

    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        evsr.write(stream, "big.aedat4")
        header("Containers, 20 M events", "Job", "Seconds", "F, seconds", "In F", "MB")
        Path("obvious.py").write_text(OBVIOUS)
        for kind in "bag", "mcap":
            evsr.write(stream, f"big.{kind}")
            read(f"big.{kind}", f"`EventArray` in .{kind}")
            obvious = f"{sys.executable} obvious.py big.{kind}"
            evsr.write(tiled(recording, 1), f"big.{kind}")
            start_s = once(obvious)[0]
            evsr.write(tiled(recording, OBVIOUS_EVENTS), f"big.{kind}")
            label = "the same by `rosbags`' deserialiser, scaled from 1 M"
            timed(label, obvious, scale=count // OBVIOUS_EVENTS, start_s=start_s)
        packet_bag(stream, "packets.bag")
        read("packets.bag", "`EventPacket` (EVT 3) in .bag")
        for mode in range(3):
            ecf_file(stream, "big.hdf5", mode, count)
            read("big.hdf5", f"ECF, mode {mode}")
        for format in "mat", "txt.gz", "zip", "evreal":
            timed(f"aedat4 → {format}", f"evsr convert big.aedat4 -o out --to {format}")
            evsr.write(stream, name := f"kept{ending_for(format)}", format=format)
            read(f"{name} --sensor {stream.width}x{stream.height}", format)


if __name__ == "__main__":
    main()
