"""Feed damaged files to `evsr.read`: `python -m tests.fuzz [--inputs N] [--seed N] [PARSER ...]`.

A finding is anything but valid events or a one-line EvsrError: another exception, a warning, printed
noise, a crash, or too much time or memory. The first input for each kind is kept, and the exit status is 1.
"""

import argparse
import collections
import logging
import multiprocessing
import os
import resource
import shutil
import signal
import sys
import tempfile
import time
import traceback
import warnings
from pathlib import Path

import hypothesis
import numpy as np
from hypothesis import strategies

import evsr
from evsr.errors import EvsrError
from evsr.formats import table
from tests.fuzz.mutations import mutated
from tests.fuzz.seeds import PARSERS, SIZE

CPU_SECONDS, WALL_SECONDS = 10, 300
RESIDENT_BYTES, ADDRESS_BYTES = 400 << 20, 3 << 30
INPUTS_PER_EXAMPLE = 100
PIPE_BYTES = 16 << 10
FORK = multiprocessing.get_context("fork")


class Campaign:
    """One parser's run. A child process reads the inputs, and another takes over if it dies."""

    def __init__(self, parser, inputs, scratch, findings):
        self.parser, self.inputs, self.findings = parser, inputs, findings
        self.row = table.named(parser)
        self.path = scratch / f"input{table.ending_for(parser) or '-' + parser}"
        self.noise = scratch / "stderr"
        self.done, self.accepted = FORK.RawValue("q"), FORK.RawValue("q")
        self.options = FORK.RawArray("c", 200)

    def run(self, seed):
        self.seeds = list(PARSERS[self.parser](self.path.parent))
        for data in self.seeds:
            self.store(data)
            assert count_valid_events(self.path, {}), f"a seed for {self.parser} holds no events"
        while self.done.value < self.inputs:
            before = self.done.value
            child = FORK.Process(target=self.work, args=[f"{seed} {before}"])
            child.start()
            child.join()
            if child.exitcode:
                kind = signal.Signals(-child.exitcode).name if child.exitcode < 0 else "exit"
                self.keep(kind, self.noise.read_text(errors="replace"))
            assert self.done.value > before, self.noise.read_text()

    def store(self, data):
        """A file's bytes, or a folder's by name."""
        if not self.row.members:
            self.path.write_bytes(data)
            return
        shutil.rmtree(self.path, ignore_errors=True)
        self.path.mkdir()
        for name, contents in data.items():
            (self.path / name).write_bytes(contents)

    def work(self, seed):
        os.dup2(os.open(self.noise, os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_APPEND), 2)
        os.dup2(2, 1)
        if sys.platform == "linux":
            resource.setrlimit(resource.RLIMIT_AS, (ADDRESS_BYTES, ADDRESS_BYTES))

        @hypothesis.seed(seed)
        @hypothesis.settings(
            max_examples=-((self.done.value - self.inputs) // INPUTS_PER_EXAMPLE),
            phases=[hypothesis.Phase.generate],
            deadline=None,
            database=None,
            suppress_health_check=list(hypothesis.HealthCheck),
        )
        @hypothesis.given(strategies.randoms(use_true_random=True))
        def examples(random):
            random.seed(f"{random.random()} {self.done.value}")  # Hypothesis favours small seeds.
            for _ in range(min(INPUTS_PER_EXAMPLE, self.inputs - self.done.value)):
                self.attempt(random)

        examples()

    def attempt(self, random):
        data = random.choice(self.seeds)
        if self.row.members:
            member = random.choice(sorted(data))
            data = {**data, member: mutated(data[member], random)}
        else:
            data = mutated(data, random)
        self.store(data)
        options = random_options(self.parser, random)
        piped = self.row.pipes and len(data) <= PIPE_BYTES and random.random() < 0.1
        self.options.value = f"{options}{' from a pipe' * piped}".encode()
        self.done.value += 1
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)  # Unhandled, both signals end the process.
        signal.alarm(WALL_SECONDS)
        try:
            with warnings.catch_warnings(action="error", category=RuntimeWarning):
                count_piped_events(data, options) if piped else count_valid_events(self.path, options)
            self.accepted.value += 1
        except EvsrError as error:
            if len(str(error).splitlines()) != 1 or len(str(error)) > 1000:
                self.keep(f"message-{place_of(error)}", str(error))
        except BaseException as error:
            self.keep(f"{type(error).__name__}-{place_of(error)}", traceback.format_exc())
        if os.fstat(2).st_size:
            self.keep("stderr", self.noise.read_text(errors="replace"))
            os.ftruncate(2, 0)
        if peak_bytes() > RESIDENT_BYTES:
            self.keep("memory", f"{peak_bytes() >> 20} MB resident")
            os._exit(0)

    def keep(self, kind, details):
        kept = self.findings / f"{self.parser}-{kind}{self.path.suffix}"
        if not kept.exists():
            (shutil.copytree if self.row.members else shutil.copy)(self.path, kept)
            report = f"{kept} with {self.options.value.decode()}\n{details[-3000:]}\n"
            kept.with_name(f"{kept.name}.log").write_text(report, errors="replace")


def random_options(parser, random):
    odds = {
        "format": (0.95, parser),
        "salvage": (0.3, True),
        "sensor": (0.2, SIZE),
        "start_us": (0.1, 15_000),
        "chunk_size": (0.05, 7),
    }
    return {name: value for name, (chance, value) in odds.items() if random.random() < chance}


def count_valid_events(path, options):
    stream = evsr.read(path, **options)
    count, newest = 0, np.iinfo(np.int64).min
    for chunk in stream:
        assert chunk.x.max() < stream.width and chunk.y.max() < stream.height and chunk.p.max() <= 1
        assert chunk.t[0] >= newest and (chunk.t[1:] >= chunk.t[:-1]).all()
        count, newest = count + len(chunk), chunk.t[-1]
    for side in stream.sides:
        collections.deque(side, 0)
    return count


def count_piped_events(data, options):
    reader, writer = os.pipe()
    with open(reader, "rb"):
        with open(writer, "wb") as file:
            file.write(data)
        return count_valid_events(f"/dev/fd/{reader}", options)


def place_of(error):
    frames = traceback.extract_tb(error.__traceback__)
    package = os.path.dirname(evsr.__file__)
    frame = next((frame for frame in reversed(frames) if frame.filename.startswith(package)), frames[-1])
    return f"{Path(frame.filename).stem}-{frame.name.strip('<>')}"


def peak_bytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parsers", nargs="*", default=list(PARSERS), help=", ".join(PARSERS))
    parser.add_argument("--inputs", type=int, default=110_000, help="for each parser")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--findings", type=Path, help="an empty folder for them; by default a temporary one")
    arguments = parser.parse_args()
    findings = arguments.findings or Path(tempfile.mkdtemp(prefix="evsr-findings-"))
    findings.mkdir(parents=True, exist_ok=True)
    logging.getLogger("evsr").setLevel(logging.ERROR)
    evsr.set_threads(1)
    with tempfile.TemporaryDirectory() as scratch:
        # numba's cache does not record whether bounds were checked, so this run has its own.
        os.environ.update(NUMBA_BOUNDSCHECK="1", NUMBA_CACHE_DIR=scratch)
        for name in arguments.parsers:
            campaign, start = Campaign(name, arguments.inputs, Path(scratch), findings), time.monotonic()
            campaign.run(arguments.seed)
            kinds = len(list(findings.glob(f"{name}-*.log")))
            counts = f"{campaign.done.value:,} inputs, {campaign.accepted.value:,} read, {kinds} findings"
            print(f"{name}: {counts}, {time.monotonic() - start:.0f} s", flush=True)
    reports = [log.read_text() for log in sorted(findings.glob("*.log"))]
    sys.exit("\n".join(reports) or None)


if __name__ == "__main__":
    main()
