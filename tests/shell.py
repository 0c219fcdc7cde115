"""Running the installed command as a user does."""

import os
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).parents[1]
SAMPLES = ROOT / "sample_data"
BIN = Path(sys.executable).parent
EVSR = str(BIN / "evsr")
ENVIRONMENT = {**os.environ, "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}


def evsr(*words, status=0, **keywords):
    """Run to the end and check the exit status. stdout stays bytes; stderr becomes a list of lines."""
    result = subprocess.run([EVSR, *map(str, words)], capture_output=True, timeout=300, **keywords)
    result.stderr = result.stderr.decode()
    assert result.returncode == status, result.stderr
    result.lines = [line for line in result.stderr.splitlines() if "compiling kernels" not in line]
    return result


def bash(script, folder):
    command = ["bash", "-euo", "pipefail", "-c", script]
    return subprocess.run(command, cwd=folder, env=ENVIRONMENT, capture_output=True, text=True, timeout=600)


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.005)


def names(folder):
    return sorted(str(path.relative_to(folder)) for path in Path(folder).rglob("*") if path.is_file())
