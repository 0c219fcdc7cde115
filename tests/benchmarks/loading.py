"""Time `to_columns()` beside the fastest readers for Python, on files that evsr wrote."""

import argparse
import logging
import tempfile
import time
from pathlib import Path

import eventcv
import expelliarmus
from evutils.io import EventReader

import evsr
from evsr.runtime.threads import cores
from tests.benchmarks.speed import MILLION, header, row
from tests.benchmarks.speed_inputs import real, tiled

FILES = {"evt3": "a.raw", "evt2": "a.raw", "dat": "a.dat", "aedat4": "a.aedat4"}
COUNT, TARGET = 20 * MILLION, 0.8


def with_evutils(path, _):
    with EventReader(path) as reader:
        return reader.read_all()


LOADERS = {
    "evsr": lambda path, _: evsr.read(path).to_columns()["t"],
    "evutils": with_evutils,
    "eventcv": lambda path, _: eventcv.load(path),
    "expelliarmus": lambda path, format: expelliarmus.Wizard(format).read(path),
}


def milliseconds(name, path, format, clock):
    began = clock()
    events = LOADERS[name](path, format)
    spent = clock() - began
    assert len(events) == COUNT, f"{name} read {len(events):,} events of {format}"
    return 1000 * spent


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--recording", type=Path, default=real("davis346_newtons_cradle.aedat4"))
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--cpu-time", action="store_true", help="for a machine that is busy with other work")
    arguments = parser.parse_args()
    logging.getLogger("evsr").setLevel(logging.ERROR)
    clock = time.process_time if arguments.cpu_time else time.perf_counter
    title = f"Loading {COUNT:,} events of {arguments.recording.name} on {cores()} cores"
    header(f"{title}: milliseconds, best of {arguments.runs}", "Format", *LOADERS, "Over the fastest")
    with tempfile.TemporaryDirectory() as folder:
        for format, file in FILES.items():
            path = str(Path(folder, file))
            evsr.write(tiled(arguments.recording, COUNT), path, format=format)
            names = [name for name in LOADERS if (name, format) != ("expelliarmus", "aedat4")]
            rounds = [{n: milliseconds(n, path, format, clock) for n in names} for _ in range(arguments.runs)]
            best = {name: min(times[name] for times in rounds) for name in names}
            ratio = best["evsr"] / min(best[name] for name in names[1:])
            cells = [round(best[name]) if name in best else "" for name in LOADERS]
            row(format, *cells, ratio)
            Path(path).unlink()


if __name__ == "__main__":
    main()
