"""A short run of the fuzzer, and proof that it notices faults."""

import re
import subprocess
import sys

import pytest

from evsr.formats.table import FORMATS, named
from tests.fuzz.seeds import PARSERS
from tests.shell import ROOT

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the fuzzer forks")

PLANT = """
import os, runpy, evsr.formats.codecs.nmnist as module
read = module.read
def faulty(source, options):
    if source.size is not None and source.size < 60:
        {}
    return read(source, options)
module.read = faulty
runpy.run_module("tests.fuzz", run_name="__main__")
"""


def fuzz(*words):
    return subprocess.run([sys.executable, *map(str, words)], cwd=ROOT, capture_output=True, text=True)


def test_every_reader_has_seeds():
    assert {named(name).module for name in PARSERS} == {row.module for row in FORMATS}


def test_damaged_files_give_events_or_one_line(tmp_path):
    result = fuzz("-m", "tests.fuzz", "--inputs", 500, "--findings", tmp_path)
    assert result.returncode == 0, result.stderr
    accepted = [int(count) for count in re.findall(r"500 inputs, (\d+) read", result.stdout)]
    assert len(accepted) == len(PARSERS) and all(0 < count < 500 for count in accepted)


@pytest.mark.parametrize(
    ("fault", "finding"),
    [("[][0]", "IndexError"), ("os.kill(os.getpid(), 9)", "SIGKILL"), ("os.write(2, b'!')", "stderr")],
)
def test_a_planted_fault_is_found(fault, finding, tmp_path):
    result = fuzz("-c", PLANT.format(fault), "nmnist", "--inputs", 200, "--findings", tmp_path)
    assert result.returncode == 1 and f"nmnist-{finding}" in result.stderr
    assert "200 inputs" in result.stdout
