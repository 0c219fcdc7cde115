"""A folder run loses no file, and keeps no stale one."""

import os
import signal
import subprocess
import sys

import pytest

import evsr as api
from tests.jobs.folders import JOURNAL, make_recordings, partials
from tests.shell import EVSR, evsr, names, wait_until

LABELS = "class,startTime_usec,endTime_usec\n1,80046394,85090827\n"


def contents(folder):
    return {name: (folder / name).read_bytes() for name in names(folder)}


@pytest.mark.parametrize(
    ("words", "victim"),
    [
        ("downscale in -o in/test", "in/test/a.aedat"),
        ("downscale in -o link", "link/a.aedat"),
        ("downscale in -o in/test --no-resume", "in/test/a.aedat"),
        ("convert in -o in --to csv", "in/a.csv"),
        ("convert in/a.aedat -o in/ --to csv", "in/a.csv"),
        ("count-map in -o in/test --to png", "in/test/a.png"),
    ],
)
def test_a_file_among_the_inputs_is_never_replaced(words, victim, tmp_path):
    make_recordings(tmp_path / "in", ["a.aedat", "test/a.aedat"])
    (tmp_path / "in/a.csv").write_text(LABELS)
    (tmp_path / "in/test/a.png").write_text("a photograph")
    (tmp_path / "link").symlink_to("in/test")
    before = contents(tmp_path / "in")
    (line,) = evsr(*words.split(), status=2, cwd=tmp_path).lines
    assert f"{victim}: lies among the inputs" in line and contents(tmp_path / "in") == before


def test_outputs_beside_their_inputs_resume_and_are_redone_until_someone_edits_them(tmp_path):
    def last_line(*extra, status=0):
        return evsr(
            "downscale", "d", "-o", "d", "--to", "csv", "-j1", *extra, status=status, cwd=tmp_path
        ).lines[-1]

    make_recordings(tmp_path / "d", ["a.aedat", "cats/b.h5"])
    (tmp_path / "d/labels.csv").write_text(LABELS)
    assert "2 written, 0 already done, 0 failed, 1 skipped" in last_line()
    assert "0 written, 2 already done, 0 failed, 1 skipped" in last_line()
    assert "2 written" in last_line("--scale", 3)
    assert api.read(tmp_path / "d/a.csv").width == 21
    (tmp_path / "d/a.csv").write_text(LABELS)
    assert "would replace it" in last_line(status=2)
    assert (tmp_path / "d/a.csv").read_text() == (tmp_path / "d/labels.csv").read_text() == LABELS


def test_an_output_is_known_as_ours_if_the_run_dies_as_it_appears(tmp_path):
    make_recordings(tmp_path, ["a.aedat"])
    program = "import os, evsr.cli, evsr.jobs.journal as j; j.Journal.record = lambda *_: os._exit(9)"
    program += "; evsr.cli.main()"
    words = "convert", ".", "-o", ".", "--to", "npy"
    assert subprocess.run([sys.executable, "-c", program, *words], cwd=tmp_path).returncode == 9
    assert names(tmp_path) == [JOURNAL, "a.aedat", "a.npy"]
    assert "1 written" in evsr(*words, cwd=tmp_path).lines[-1]


def test_recordings_in_an_output_folder_are_not_passed_over_in_silence(tmp_path):
    make_recordings(tmp_path, ["a.aedat", "test/b.aedat"])
    for _ in range(2):
        assert (
            "1 files already in it are not read" in evsr("downscale", ".", "-o", "test", cwd=tmp_path).stderr
        )


def test_an_input_that_changes_but_keeps_its_size_and_time_is_redone(tmp_path):
    make_recordings(tmp_path, ["in/a.npy", "other.npy"])
    source, words = tmp_path / "in/a.npy", ("convert", "in", "-o", "out", "--to", "csv")
    evsr(*words, cwd=tmp_path)
    old = source.stat()
    assert source.write_bytes((tmp_path / "other.npy").read_bytes()) == old.st_size
    os.utime(source, ns=(old.st_atime_ns, old.st_mtime_ns))
    evsr(*words, cwd=tmp_path)
    assert api.read(tmp_path / "out/a.csv").to_array().tolist() == api.read(source).to_array().tolist()


@pytest.mark.parametrize("alive", [True, False])
def test_another_runs_unfinished_file_is_removed_only_once_that_run_is_dead(alive, tmp_path):
    make_recordings(tmp_path / "in", ["a.aedat4"])
    words = [EVSR, "convert", "-", "--from", "csv", "--sensor", "9x9", "-o", tmp_path / "out/a.aedat4"]
    with subprocess.Popen(words, stdin=subprocess.PIPE) as other:
        other.stdin.write(b"t,x,y,p\n" + b"5,1,2,1\n" * 600_000)
        other.stdin.flush()
        wait_until(lambda: partials(tmp_path))
        if not alive:
            other.kill()
            other.wait()
        evsr("convert", "in", "-o", "out", cwd=tmp_path)
        assert len(partials(tmp_path)) == alive
    assert other.returncode == (0 if alive else -signal.SIGKILL)
    assert api.info(tmp_path / "out/a.aedat4")["events"] == (600_000 if alive else 300)
