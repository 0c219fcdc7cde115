"""What scripts rely on: exit statuses, one-line errors, whole outputs, and pipes."""

import json
import os
import pty
import resource
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest

import evsr as api
from tests.shell import EVSR, ROOT, SAMPLES, bash, evsr, names, wait_until
from tests.streams import random_events, stream_of

SAMPLE = SAMPLES / "shapes.aedat"
OLD = b"the old target"


@pytest.fixture(scope="module")
def piped():
    """Three packets in the pipe format."""
    program = "import evsr, tests.streams as s; evsr.write(s.random_events(180_000), '-')"
    return subprocess.run([sys.executable, "-c", program], cwd=ROOT, capture_output=True, check=True).stdout


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("convert IN -o a.h5 --start 3", "unit"),
        ("convert IN -o a.h5 --start 2s --stop 1s", "--stop"),
        ("convert IN -o a.unknown", "--to"),
        ("convert IN -o a.h5 --compression zstd", "compression"),
        ("convert IN -o a.h5 --sensor 40000x2", "32,767"),
        ("convert IN -o a.h5 --sensor 20000x20000", "134,217,728"),
        ("convert IN -o - --to h5", "pipe"),
        ("convert IN -o - --metrics -", "two outputs"),
        ("convert IN -o a.h5 --metrics a.h5", "two outputs"),
        ("convert IN -o IN", "also an input"),
        ("convert IN -o a.h5 --metrics IN", "also an input"),
        ("convert IN", "--output"),
        ("convert . -o a.h5", "go to a folder"),
        ("upscale-spatial IN -o a.h5 --scale 9", "scale"),
        ("upscale-spatial IN -o a.h5 --gain nan", "gain"),
        ("upscale-spatial IN -o a.h5 --sensor 8000x8000", "limits"),
        ("upsample-temporal IN -o a.h5 --rate 0.5", "rate"),
        ("upsample-temporal IN -o a.h5 --window 1ms --window-events 9", "window"),
        ("count-map IN -o a.csv", ".npy"),
        ("dfrf - -", "only one"),
        ("nonsense", "No such command"),
    ],
)
def test_bad_usage_is_one_line_and_status_2(words, cause, tmp_path):
    shutil.copy(SAMPLE, tmp_path / "in.aedat")
    result = evsr(*words.replace("IN", "in.aedat").split(), status=2, cwd=tmp_path)
    assert len(result.lines) == 1 and cause in result.lines[0]
    assert names(tmp_path) == ["in.aedat"]
    assert (tmp_path / "in.aedat").read_bytes() == SAMPLE.read_bytes()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "no such file"),
        (b"", "empty"),
        ((SAMPLES / "shapes.aedat4").read_bytes()[:50_000], "cut short"),
        (b"#!AER-DAT4.0\r\n\xff\xff\xff\x7f", "16 MiB"),
        (bytes(range(256)), "AEDAT 4.0"),
    ],
    ids=["missing", "empty", "truncated", "huge header", "foreign"],
)
def test_bad_input_is_one_line_and_spares_the_old_target(content, cause, tmp_path):
    if content is not None:
        (tmp_path / "in.aedat4").write_bytes(content)
    (tmp_path / "out.h5").write_bytes(OLD)
    result = evsr("convert", "in.aedat4", "-o", "out.h5", "--metrics", "m.json", status=1, cwd=tmp_path)
    assert len(result.lines) == 1 and "in.aedat4" in result.lines[0] and cause in result.lines[0]
    assert (tmp_path / "out.h5").read_bytes() == OLD
    assert set(names(tmp_path)) <= {"in.aedat4", "out.h5"}


@pytest.mark.parametrize("ending", ["aedat4", "aedat", "h5", "npy", "npz", "csv", "raw", "dat", "es"])
def test_a_disk_that_fills_spares_the_old_target(ending, tmp_path):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    target = tmp_path / f"out.{ending}"
    evsr("convert", SAMPLE, "--zero-time", "-o", target)  # Caches any kernels while there is room.
    target.write_bytes(OLD)
    result = evsr("convert", SAMPLE, "--zero-time", "-o", target, status=1, preexec_fn=limit_file_size)
    assert len(result.lines) == 1 and target.name in result.lines[0] and "too large" in result.lines[0]
    assert target.read_bytes() == OLD and names(tmp_path) == [target.name]


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_stdout_is_an_error(tmp_path):
    for command in (f"convert {SAMPLE} -o -", f"info {SAMPLE}"):
        result = bash(f"evsr {command} > /dev/full", tmp_path)
        assert result.returncode == 1 and result.stderr.count("\n") == 1 and "no space" in result.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
@pytest.mark.parametrize("ending", ["h5", "aedat4"])
def test_a_signal_never_leaves_a_partial_target(number, ending, piped, tmp_path):
    target = tmp_path / f"out.{ending}"
    target.write_bytes(OLD)
    with subprocess.Popen(
        [EVSR, "convert", "-", "-o", target],
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        process.stdin.write(piped[:-100])
        process.stdin.flush()
        wait_until(lambda: len(names(tmp_path)) == 2)
        process.send_signal(number)
        assert process.wait(60) == -number
        stderr = process.stderr.read().decode()
    assert target.read_bytes() == OLD
    if number != signal.SIGKILL:
        assert names(tmp_path) == [target.name]
        assert stderr.count("\n") == 1 and "interrupted" in stderr


def test_pipes_give_the_same_events_as_files(tmp_path):
    result = bash(
        f"""evsr upscale-spatial {SAMPLE} --stop 200ms -o - | evsr upsample-temporal - -o piped.h5
        evsr upscale-spatial {SAMPLE} --stop 200ms -o up.h5
        evsr upsample-temporal up.h5 -o filed.h5
        evsr convert filed.h5 --to csv -o - | evsr convert - -o text.npy""",
        tmp_path,
    )
    assert result.returncode == 0, result.stderr
    assert (tmp_path / "piped.h5").read_bytes() == (tmp_path / "filed.h5").read_bytes()
    assert np.array_equal(np.load(tmp_path / "text.npy"), api.read(tmp_path / "filed.h5").to_array())


@pytest.mark.parametrize("packets", [0, 1, 2, 2.5])
def test_a_pipe_cut_even_between_packets_fails_downstream(packets, piped, tmp_path):
    header = 18 + int.from_bytes(piped[14:18], "little")
    packet = 8 + int.from_bytes(piped[header + 4 : header + 8], "little")
    evsr("convert", "-", "-o", tmp_path / "whole.npy", input=piped)
    cut = piped[: header + int(packets * packet)]
    result = evsr("convert", "-", "-o", tmp_path / "cut.npy", input=cut, status=1)
    assert len(result.lines) == 1 and names(tmp_path) == ["whole.npy"]


def test_a_failure_upstream_fails_downstream(tmp_path):
    result = bash("set +o pipefail; evsr convert missing.h5 -o - | evsr convert - -o out.h5", tmp_path)
    assert result.returncode == 1 and names(tmp_path) == []


def test_a_closed_pipe_ends_quietly(tmp_path):
    result = bash(f"set +o pipefail; evsr convert {SAMPLE} --to csv -o - | head -n 2", tmp_path)
    assert (result.returncode, result.stdout.count("\n"), result.stderr) == (0, 2, "")


def test_a_terminal_gets_progress_but_no_binary(tmp_path):
    ours, theirs = pty.openpty()
    refused = subprocess.run([EVSR, "convert", SAMPLE, "-o", "-"], stdout=theirs, stderr=subprocess.PIPE)
    assert refused.returncode == 2 and b"terminal" in refused.stderr
    environment = {**os.environ, "TQDM_NCOLS": "200", "TQDM_NROWS": "20"}
    subprocess.run(
        [EVSR, "convert", SAMPLE, "-o", tmp_path / "a.npy"], stderr=theirs, env=environment, check=True
    )
    os.close(theirs)
    assert b"%|" in os.read(ours, 1 << 16)
    os.close(ours)
    assert evsr("convert", SAMPLE, "-o", tmp_path / "a.npy").stderr == ""


def test_spaces_accents_and_missing_folders_are_fine(tmp_path):
    source, target = tmp_path / "café crème.aedat", tmp_path / "où ça" / "né e" / "ré sumé.aedat4"
    shutil.copy(SAMPLE, source)
    evsr("convert", source, "-o", target)
    assert np.array_equal(api.read(target).to_array(), api.read(SAMPLE).to_array())


def test_a_read_only_install_without_a_home_still_runs(tmp_path):
    """A file where each cache folder would go stops root as well as anyone."""
    shutil.copytree(ROOT / "evsr", tmp_path / "evsr", ignore=shutil.ignore_patterns("__pycache__"))
    for package in (tmp_path / "evsr").rglob("__init__.py"):
        (package.parent / "__pycache__").touch()
    environment = {"PATH": os.environ["PATH"], "HOME": os.devnull}
    words = [sys.executable, "-m", "evsr", "convert", SAMPLE, "--denoise", "5ms", "-o", "out.npy"]
    result = subprocess.run(words, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert result.returncode == 0 and "compiling kernels" in result.stderr
    assert np.array_equal(np.load(tmp_path / "out.npy"), api.read(SAMPLE, denoise_us=5000).to_array())


@pytest.mark.parametrize(
    "words",
    [
        "upscale-spatial",
        "upscale-spatial --method ssr --scale 3",
        "upsample-temporal",
        "upsample-temporal --motion global --process hawkes",
    ],
)
def test_chunks_and_threads_never_change_a_byte(words, tmp_path):
    for name, extra in ("a.h5", "--threads 1 --chunk-size 777"), ("b.h5", "--threads 3"):
        evsr(*words.split(), SAMPLE, "-o", tmp_path / name, *extra.split())
    assert (tmp_path / "a.h5").read_bytes() == (tmp_path / "b.h5").read_bytes()


def test_metrics_agree_with_the_files(tmp_path):
    words = (
        "upsample-temporal",
        SAMPLE,
        "-o",
        "a.h5",
        "--rate",
        3,
        "--motion-csv",
        "v.csv",
        "--metrics",
        "m.json",
    )
    evsr(*words, cwd=tmp_path)
    metrics = json.loads((tmp_path / "m.json").read_text())
    counts = [len(api.read(path).to_array()) for path in (SAMPLE, tmp_path / "a.h5")]
    assert [metrics["events_in"], metrics["events_out"]] == counts
    assert metrics["parameters"]["rate"] == 3 and metrics["version"] == api.__version__
    printed = evsr("dfrf", SAMPLE, tmp_path / "a.h5").stdout
    assert metrics["dfrf_percent"] == pytest.approx(float(printed), abs=1e-4)
    evsr("dfrf", SAMPLE, tmp_path / "a.h5", "--max", float(printed) / 2, status=1)
    assert (tmp_path / "v.csv").read_text().startswith("t_start_us,t_stop_us,x,y,width,height,events,vx,vy\n")


@pytest.mark.parametrize("command", ["convert", "downscale", "upscale-spatial", "upsample-temporal"])
def test_no_events_give_a_valid_empty_output(command, tmp_path):
    api.write(stream_of(random_events(0), (8, 6)), tmp_path / "in.h5")
    evsr(command, "in.h5", "-o", "out.aedat4", "--metrics", "m.json", cwd=tmp_path)
    facts = json.loads(evsr("info", "out.aedat4", "--json", cwd=tmp_path).stdout)
    assert (facts["events"], facts["t_first_us"]) == (0, None)


def test_info_goes_on_after_a_bad_file():
    result = evsr("info", "missing.h5", SAMPLE, "--json", status=1)
    assert json.loads(result.stdout)["width"] == 128 and len(result.lines) == 1


@pytest.mark.parametrize(
    ("words", "absent"),
    [("--help", "numpy"), (f"convert {SAMPLE} -o a.aedat4", "numba"), (f"info {SAMPLE}", "h5py")],
)
def test_light_jobs_load_no_heavy_library(words, absent, tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "evsr", *words.split()]
    loaded = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stderr.split()
    assert "click" in loaded and absent not in loaded and "matplotlib" not in loaded


def test_control_characters_in_names_stay_text(tmp_path):
    name = "two\nlines\x1b[2J.aedat"
    assert "two\\nlines\\x1b[2J" in evsr("info", name, status=1, cwd=tmp_path).stderr
    shutil.copy(SAMPLE, tmp_path / name)
    assert evsr("info", name, cwd=tmp_path).stdout.startswith(b"two\\nlines\\x1b[2J.aedat\n")


def test_an_option_that_does_not_apply_is_named(tmp_path):
    words = "upscale-spatial", SAMPLE, "--stop", "1ms", "--time-unit", "ms", "--bin", "1ms", "-o", "a.npy"
    first, second = evsr(*words, cwd=tmp_path).lines
    assert "ignored --time-unit" in first and "ignored --bin" in second


def test_metrics_count_the_input_before_cleaning(tmp_path):
    words = "count-map", SAMPLE, "--polarity", "on", "--scale", 2, "-o", "a.npy", "--metrics", "-"
    metrics = json.loads(evsr(*words, cwd=tmp_path).stdout)
    assert metrics["events_in"] == len(api.read(SAMPLE).to_array())
    assert metrics["events_out"] == np.load(tmp_path / "a.npy").sum()


@pytest.mark.parametrize("words", ["a.aedat -o - >> a.aedat", "- -o a.aedat < a.aedat"])
def test_an_input_is_not_overwritten_through_a_redirection(words, tmp_path):
    shutil.copy(SAMPLES / "shapes.aedat", tmp_path / "a.aedat")
    assert bash(f"evsr downscale {words}", tmp_path).returncode == 2
    assert (tmp_path / "a.aedat").read_bytes() == (SAMPLES / "shapes.aedat").read_bytes()


def test_a_start_after_the_end_is_pointed_out(tmp_path):
    result = evsr("convert", SAMPLES / "shapes.aedat4", "--start", "1h", "-o", tmp_path / "a.npy")
    assert "no events in that range" in result.stderr


def test_a_model_is_not_saved_under_the_name_of_stdout(tmp_path):
    evsr("train", SAMPLES / "shapes.aedat4", "-o", "-", status=2, cwd=tmp_path)
    assert not names(tmp_path)


def test_a_signal_in_the_middle_of_an_import_is_still_one_line(tmp_path):
    (tmp_path / "pickle.py").write_text("import signal\nsignal.raise_signal(signal.SIGTERM)\n")
    environment = {**os.environ, "PYTHONPATH": str(tmp_path)}
    result = evsr("info", SAMPLES / "shapes.h5", status=-signal.SIGTERM, env=environment)
    assert len(result.lines) == 1 and "interrupted" in result.stderr


def test_a_closed_pipe_is_not_blamed_on_the_metrics_file(tmp_path):
    result = bash(f"evsr convert '{SAMPLES}/shapes.h5' --to csv -o - --metrics m.json | head -1", tmp_path)
    assert (result.returncode, result.stderr, names(tmp_path)) == (141, "", [])


def test_stdout_and_stderr_may_be_closed(tmp_path):
    assert bash(f"evsr convert '{SAMPLES}/shapes.h5' -o a.npy >&- 2>&-", tmp_path).returncode == 0
    assert np.array_equal(np.load(tmp_path / "a.npy"), api.read(SAMPLES / "shapes.h5").to_array())
