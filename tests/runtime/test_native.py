"""Machine code that loads without numba. Each run is a process without bounds checks, as users have it."""

import os
import subprocess
import sys

import numpy as np
import pytest

import evsr
from tests.streams import random_events, stream_of

PROGRAM = """
import sys
import numpy as np
from constants import FACTOR
from evsr.runtime.native import native

@native(0)
def scaled_sum(values, start):
    for i in range(len(values)):
        start += FACTOR * values[i]
    return start

@native(0)
def allocates(values):
    return np.sort(values)[0]
"""
SUM = "scaled_sum(np.arange(100, dtype=np.uint16), -1 << 40) + (1 << 40), 'numba' in sys.modules"
LOAD = """
import sys, numpy, evsr
numpy.save("loaded.npy", [evsr.read(name).to_array() for name in ("evt2", "evt3", "dat")])
print("numba" in sys.modules)
"""


@pytest.fixture
def run(tmp_path):
    def run(program):
        (tmp_path / "program.py").write_text(program)
        environment = os.environ | {"NUMBA_BOUNDSCHECK": "0", "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        command = [sys.executable, "-B", "program.py"]
        result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        return (result.stdout or result.stderr).splitlines()[-1]

    (tmp_path / "constants.py").write_text("FACTOR = 2")
    return run


def test_code_is_compiled_again_only_if_it_is_damaged_or_a_constant_changes(tmp_path, run):
    program = f"{PROGRAM}\nprint({SUM})"
    assert [run(program), run(program)] == ["9900 True", "9900 False"]
    [stored] = (tmp_path / "cache").rglob("*.o")
    stored.write_bytes(stored.read_bytes()[:200])
    assert run(program) == "9900 True"
    (tmp_path / "constants.py").write_text("FACTOR = 3")
    assert run(program) == "14850 True"


@pytest.mark.parametrize(
    ("call", "said"),
    [
        ("allocates(np.arange(9))", "cannot run without numba"),
        ("scaled_sum(np.arange(9)[::2], 0)", "contiguous"),
    ],
)
def test_what_would_crash_is_refused(run, call, said):
    assert said in run(f"{PROGRAM}\n{call}")


def test_large_prophesee_files_are_read_without_numba(tmp_path, run):
    events = random_events(100_000, span_us=40_000_000)
    for format in "evt2", "evt3", "dat":
        evsr.write(stream_of(events, (61, 37)), tmp_path / format, format=format)
    assert [run(LOAD), run(LOAD)] == ["True", "False"]
    assert (np.load(tmp_path / "loaded.npy") == events).all()
