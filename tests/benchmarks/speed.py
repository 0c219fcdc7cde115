"""Time whole processes, beside faery, and print Markdown tables: `make bench ARGS="commands formats"`."""

import argparse
import logging
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from functools import partial
from pathlib import Path

import numpy as np

import evsr
from evsr.choices import TESTS
from evsr.formats.table import FORMATS
from evsr.transforms import UpsampleTemporal, UpscaleSpatial
from tests.benchmarks.speed_inputs import real, retimed, tiled
from tests.shell import ENVIRONMENT

MILLION = 10**6
FAERY_COPY = "faery input file big.aedat4 output file out.aedat4 --no-progress"
FAERY_OPTIONS = {"aedat4": "", "csv": "", "dat": "", "es": "", "evt3": "", "evt2": "--version evt2"}
METHODS = [
    "upscale-spatial",
    "upscale-spatial --method nearest",
    "upscale-spatial --method bicubic",
    "upscale-spatial --method ssr",
    "upsample-temporal --rate 4",
    "upsample-temporal --rate 4 --motion global --process hawkes",
]

# A child's peak memory starts at its parent's, so a bare interpreter stands between this one and the job.
LAUNCHER = """
import os, sys, time
began = time.perf_counter()
_, status, usage = os.wait4(os.spawnvp(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)
print(time.perf_counter() - began, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6)
sys.exit(os.waitstatus_to_exitcode(status))
"""


def once(command, **environment):
    """Wall seconds and peak megabytes of one process. Outputs are named `out…` and removed beforehand."""
    for old in Path().glob("out*"):
        shutil.rmtree(old) if old.is_dir() else old.unlink()
    words = [sys.executable, "-S", "-c", LAUNCHER, *command.split()]
    result = subprocess.run(words, env=ENVIRONMENT | environment, capture_output=True, text=True)
    if result.returncode:
        sys.exit(f"{command}: {result.stderr}")
    return tuple(map(float, result.stdout.split()[-2:]))


def header(title, *columns):
    print(f"\n## {title}\n\n| {' | '.join(columns)} |\n|{'---|' * len(columns)}", flush=True)


def row(*cells):
    print(f"| {' | '.join(f'{c:.2f}' if isinstance(c, float) else str(c) for c in cells)} |", flush=True)


class Bench:
    """Each public method prints one table."""

    def __init__(self, recording, runs):
        self._recording, self._runs = recording, runs

    def _input(self, name, count, format=None):
        if not os.path.exists(name):
            evsr.write(tiled(self._recording, count), name, format=format)
            os.sync()
        return name

    def _timed(self, *commands):
        """Median seconds and highest megabytes of each, from alternating runs after one to warm up."""
        once(commands[0])
        rounds = [[once(command) for command in commands] for _ in range(self._runs)]
        return [
            (statistics.median(s for s, _ in runs), round(max(mb for _, mb in runs)))
            for runs in zip(*rounds, strict=True)
        ]

    def commands(self):
        for ending in ("aedat4", "aedat", "h5"):
            self._input(f"big.{ending}", 20 * MILLION)
        self._input("5m.aedat4", 5 * MILLION)
        jobs = [
            "convert big.aedat4 -o out.h5",
            "convert big.aedat -o out.h5",
            "convert big.h5 -o out.aedat4",
            "convert big.h5 -o out.aedat",
            "convert big.aedat4 -o out.aedat4 --threads 1",
            "info big.aedat4",
            "count-map big.aedat4 -o out.npy",
            "dfrf big.aedat4 big.aedat4",
            *(f"{words} 5m.aedat4 -o out.aedat4" for words in METHODS),
        ]
        header("Against F", "Job", "Seconds", "F, seconds", "In F", "MB")
        for job in jobs:
            (ours, memory), (unit, _) = self._timed(f"evsr {job}", FAERY_COPY)
            row(f"`{job}`", ours, unit, ours / unit, memory)

    def formats(self):
        self._input("big.aedat4", 20 * MILLION)
        header("Formats", "Job", "evsr, s", "faery, s", "Ratio", "Size over faery's", "MB")
        for format in (format for format in FORMATS if format.writes and format.extensions):
            ending, peer = format.extensions[0], FAERY_OPTIONS.get(format.name)
            source = "big.aedat4"
            if format.name == "nmnist":  # It holds 240 rows and 8 s at most.
                source = "small.aedat4"
                brief = retimed(tiled(self._recording, 20 * MILLION), lambda i, _: i // 4)
                evsr.write(evsr.downscale(brief, 8), source)
            ours = f"evsr convert {source} -o out{ending} --to {format.name}"
            theirs = f"faery input file {source} output file out{ending} {peer} --no-progress"
            self._conversion(f"aedat4 → {format.name}", ours, theirs if peer is not None else None)
            if format.name != "aedat4":
                kept = next(Path().glob("out*")).rename(f"kept{ending}")
                theirs = f"faery input file {kept} output file out.aedat4 --no-progress"
                ours = f"evsr convert {kept} -o out.aedat4"
                self._conversion(f"{format.name} → aedat4", ours, theirs if peer is not None else None)
                kept.unlink()

    def _conversion(self, label, ours, theirs):
        """Leaves faery's output where there is one, so that the way back reads a file we did not write."""
        once(ours)
        size = next(Path().glob("out*")).stat().st_size
        (seconds, memory), *peer = self._timed(*filter(None, (ours, theirs)))
        ratio = size / next(Path().glob("out*")).stat().st_size
        row(label, seconds, *((peer[0][0], seconds / peer[0][0], ratio) if peer else ("",) * 3), memory)

    def start(self):
        tiny = real("nmnist_digit.bin")
        evsr.write(tiled(tiny, 5000), "tiny.aedat4")
        os.mkdir("digits")
        for number in range(1000):
            shutil.copy(tiny, f"digits/{number}{tiny.suffix}")
        header("Start-up", "Job", "Seconds")
        jobs = [
            "--help",
            "convert tiny.aedat4 -o out.h5",
            "convert tiny.aedat4 -o out.csv",
            "upscale-spatial tiny.aedat4 -o out.h5",
            "upscale-spatial digits -o out --to h5",
        ]
        for job in jobs:
            row(f"`{job}`", self._timed(f"evsr {job}")[0][0])
        for words in METHODS:
            with tempfile.TemporaryDirectory() as cold:
                row(
                    f"`{words}`, cold",
                    once(f"evsr {words} tiny.aedat4 -o out.h5", NUMBA_CACHE_DIR=cold)[0],
                )

    def scenes(self):
        """Two million events of each kind."""
        names = {"sparse 128×128": "dvs128_pendulum.aedat", "640×480": "evt2_sparks.raw"}
        names |= {"dense 1280×720": "driving_structured.npy", "sparse 1280×720": "evt3_bright_light.raw"}
        streams = {label: tiled(real(name), 2 * MILLION) for label, name in names.items()}
        plain = tiled(self._recording, 2 * MILLION)
        streams["with silent hours"] = retimed(plain, lambda i, t: t + i // 500_000 * 3600 * MILLION)
        for number, stream in enumerate(streams.values()):
            evsr.write(stream, f"scene{number}.aedat4")
        header("Scenes: seconds (MB)", "Job", *streams)
        jobs = [
            "convert {} -o out.h5",
            "info {}",
            "count-map {} -o out.npy",
            "dfrf {0} {0}",
            "compare {0} {0}",
        ]
        jobs += ["downscale {} -o out.aedat4", "convert {} --drop-hot-pixels --denoise 2ms -o out.aedat4"]
        jobs += ["render {} -o out.png", *(f"{words} {{}} -o out.aedat4" for words in METHODS)]
        jobs += [f"upscale-spatial {{}} {words} --scale 4 -o out.aedat4" for words in ("", "--method ssr")]
        for job in jobs:
            commands = [f"evsr {job.format(f'scene{number}.aedat4')}" for number in range(len(streams))]
            once(commands[0])
            cells = ["{:.2f} ({:.0f})".format(*once(command)) for command in commands]
            row(f"`{' '.join(job.format('').split(' -o ')[0].split())}`", *cells)

    def growth(self):
        sources = [self._input(name, n * MILLION) for name, n in (("big.aedat4", 20), ("huge.aedat4", 50))]
        evsr.write(retimed(tiled(self._recording, 10 * MILLION), lambda i, _: i // 10_000), "burst.aedat4")
        header("Growth: seconds (MB)", "Job", "20 M events", "50 M", "10 M in 1 ms")
        sink = f"-o {os.devnull} --to aedat4"
        jobs = ["convert {} -o out.h5", "info {}", "count-map {} -o out.npy", "dfrf {0} {0}"]
        for job in [*jobs, *(f"{words} {{}} {sink}" for words in METHODS if "nearest" not in words)]:
            once(f"evsr {job.format('big.aedat4')} --stop 1s")
            cells = [once(f"evsr {job.format(name)}") for name in (*sources, "burst.aedat4")]
            row(f"`{job.split(' {')[0]}`", *("{:.2f} ({:.0f})".format(*cell) for cell in cells))

    def datasets(self):
        big, small = self._input("big.aedat4", 20 * MILLION), self._input("2m.aedat4", 2 * MILLION)
        step_us = evsr.info(big)["duration_us"] // 100 + 1
        spans = [f"{n % 10},{n * step_us},{(n + 2) * step_us}" for n in range(100)]
        Path("labels.csv").write_text("\n".join(["class,start_us,end_us", *spans]))
        once(f"evsr split {big} --every {step_us}us -o slices")
        os.mkdir("boxed")
        os.link(big, "boxed/a_td.aedat4")
        np.save("boxed/a_bbox.npy", np.ones(MILLION, [("t", "u8"), *((name, "f4") for name in "xywh")]))
        jobs = [
            f"split {big} --every {step_us}us -o out",
            f"split {big} --labels labels.csv -o out",
            "concat slices -o out.aedat4",
            "concat slices --end-to-end -o out.aedat4",
            f"concat {big} {big} -o out.aedat4",
            "downscale boxed -o out --companions",
            "dfrf slices slices",
            "compare slices slices",
            *(f"evaluate {small} --test {test}" for test in TESTS),
            *(f"render {small} --zoom 64x64+0+0 -o out{ending}" for ending in (".pdf", ".svg", "/%03d.png")),
        ]
        header("Data sets", "Job", "Seconds", "F, seconds", "In F", "MB")
        for job in jobs:
            (ours, memory), (unit, _) = self._timed(f"evsr {job}", FAERY_COPY)
            row(f"`{job.replace(f'{step_us}us', 'D')}`", ours, unit, ours / unit, memory)

    def transforms(self):
        digit = evsr.read(real("nmnist_digit.bin"))
        sample = digit.to_array()[:5000].astype([(name, int) for name in "txyp"])
        header(f"Transforms, on {len(sample):,} events", "Transform", "Milliseconds")
        for kind in UpscaleSpatial, UpsampleTemporal:
            call = partial(kind((digit.width, digit.height, 2)), sample)
            ms = 1000 * statistics.median(timeit.repeat(call, number=1, repeat=200))
            row(f"`{kind.__name__}`", ms)

    def api(self):
        self._input("big.aedat4", 20 * MILLION)
        header("Python API, on arrays: milliseconds", "Call", "5,000 events", "5 M events")
        stream = tiled(self._recording, 5 * MILLION)
        array, size = stream.to_array(), (stream.width, stream.height)
        calls = {
            "info": evsr.info,
            "write": lambda events: evsr.write(events, "out.aedat4"),
            "count_map": lambda events: evsr.count_map(events).to_array(),
            "dfrf": lambda events: evsr.dfrf(events, events),
            "compare": lambda events: evsr.compare(events, events),
            "downscale": lambda events: evsr.downscale(events).to_array(),
            "upscale_spatial": lambda events: evsr.upscale_spatial(events).to_array(),
            "upsample_temporal": lambda events: evsr.upsample_temporal(events, 4).to_array(),
        }

        def milliseconds(call, count):
            began = time.perf_counter()
            call(evsr.read(array[:count], sensor=size))
            return 1000 * (time.perf_counter() - began)

        for name, call in calls.items():
            medians = (
                statistics.median(milliseconds(call, n) for _ in range(3)) for n in (5000, 5 * MILLION)
            )
            row(f"`{name}`", *map(round, medians))


def main():
    tables = [name for name in vars(Bench) if not name.startswith("_")]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", help=f"of {', '.join(tables)}; default: all but growth")
    parser.add_argument("--recording", type=Path, default=real("davis346_newtons_cradle.aedat4"))
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    logging.getLogger("evsr").setLevel(logging.ERROR)
    print(f"Tiling {arguments.recording.name}, on {os.cpu_count()} cores.")
    bench = Bench(arguments.recording.resolve(), arguments.runs)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name in arguments.tables or [name for name in tables if name != "growth"]:
            getattr(bench, name)()


if __name__ == "__main__":
    main()
