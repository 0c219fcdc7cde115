"""Folders of recordings, on this machine, under Make and on a Dask cluster."""

import json
import os
import signal
import subprocess
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest

import evsr as api
from tests.jobs.folders import JOURNAL, make_recordings, partials
from tests.shell import BIN, EVSR, ROOT, evsr, names, wait_until


def stamps(folder):
    return {name: (folder / name).stat().st_mtime_ns for name in names(folder) if name != JOURNAL}


@pytest.fixture
def raw(tmp_path):
    make_recordings(tmp_path / "raw", ["a.aedat", "cats/b.aedat4", "cats/c.1.csv", "dogs/big/b.h5"])
    (tmp_path / "raw/a.csv").write_text("class,startTime_usec,endTime_usec\n1,80046394,85090827\n")
    (tmp_path / "raw/README.txt").write_text("Recordings of cats and dogs.\nSee the paper.\n")
    (tmp_path / "raw/cats/notes.json").write_text("{}")
    fields = [(name, "u4") for name in ("t", "x", "y", "w", "h", "class_id")]
    np.save(tmp_path / "raw/cats/b_bbox.npy", np.array([(9, 5, 6, 20, 30, 1), (19, 7, 8, 20, 30, 0)], fields))
    return tmp_path / "raw"


@pytest.mark.parametrize("jobs", [1, 2])
def test_the_tree_is_mirrored_and_each_output_equals_a_single_run(jobs, raw, tmp_path):
    words = "upscale-spatial", "raw", "-o", "out", "--to", "h5", "--jobs", jobs, "--metrics", "m.jsonl"
    result = evsr(*words, cwd=tmp_path)
    assert names(tmp_path / "out") == [JOURNAL, "a.h5", "cats/b.h5", "cats/c.1.h5", "dogs/big/b.h5"]
    assert "4 written" in result.lines[-1] and "4 skipped" in result.lines[-1]
    rows = [json.loads(line) for line in (tmp_path / "m.jsonl").read_text().splitlines()]
    assert len(rows) == 4
    for row in rows:
        api.write(api.upscale_spatial(tmp_path / row["input"]), tmp_path / "single.h5")
        assert (tmp_path / row["output"]).read_bytes() == (tmp_path / "single.h5").read_bytes()


def test_several_folders_keep_their_names(raw, tmp_path):
    evsr("convert", "a.aedat", "cats", "dogs/", "-o", tmp_path / "out", "--to", "h5", "-j1", cwd=raw)
    assert list(stamps(tmp_path / "out")) == ["a.h5", "cats/b.h5", "cats/c.1.h5", "dogs/big/b.h5"]


def test_a_bad_file_is_named_and_stops_nothing(raw, tmp_path):
    (raw / "bad.aedat4").write_bytes((raw / "cats/b.aedat4").read_bytes()[:2000])
    result = evsr("convert", raw, "-o", tmp_path / "out", "--to", "npz", status=1)
    assert sum("bad.aedat4" in line for line in result.lines) == 1
    assert len(stamps(tmp_path / "out")) == 4


def test_two_inputs_for_one_output_are_refused_before_any_work(raw, tmp_path):
    make_recordings(raw, ["dogs/big/b.aedat4"])
    result = evsr("convert", raw, "-o", tmp_path / "out", "--to", "h5", status=2)
    assert "b.aedat4" in result.stderr and not (tmp_path / "out").exists()


def test_a_rerun_redoes_only_what_changed(raw, tmp_path):
    def redone(*extra):
        before = stamps(out)
        evsr("downscale", raw, "-o", out, "--to", "npy", "--jobs", 1, *extra)
        return sorted(name for name, stamp in stamps(out).items() if before.get(name) != stamp)

    out = tmp_path / "out"
    assert len(redone()) == 4
    assert redone("--chunk-size", 9) == []
    (out / "a.npy").write_bytes(b"spoilt")
    make_recordings(raw, ["cats/b.aedat4"], events=5)
    assert redone() == ["a.npy", "cats/b.npy"]
    assert len(redone("--scale", 3)) == len(redone()) == len(redone("--no-resume")) == 4


def test_a_named_pipe_is_refused_as_part_of_a_data_set(tmp_path):
    os.mkfifo(tmp_path / "a.csv")
    assert "pipe" in evsr("convert", "a.csv", "-o", "out/", status=2, cwd=tmp_path).stderr


def test_count_maps_go_to_folders_too(raw, tmp_path):
    evsr("count-map", raw / "cats", "-o", tmp_path / "out", "--to", "h5")
    assert list(stamps(tmp_path / "out")) == ["b.h5", "c.1.h5"]


@pytest.fixture
def many(tmp_path):
    """Enough work that a run is still going when a test interferes with it."""
    make_recordings(tmp_path / "many", ["0.aedat4"], events=1_000_000)
    for number in range(1, 40):
        os.link(tmp_path / "many/0.aedat4", tmp_path / f"many/{number}.aedat4")
    return [EVSR, "convert", tmp_path / "many", "-o", tmp_path / "out", "--to", "h5"]


def assert_all_converted(tmp_path):
    assert len(names(tmp_path / "out")) == 41
    api.write(tmp_path / "many/0.aedat4", tmp_path / "single.h5")
    for number in range(40):
        assert (tmp_path / f"out/{number}.h5").read_bytes() == (tmp_path / "single.h5").read_bytes()


def test_an_interrupted_run_resumes(many, tmp_path):
    out = tmp_path / "out"
    with subprocess.Popen([*many, "--jobs", "2"], stderr=subprocess.PIPE) as process:
        wait_until(lambda: (out / JOURNAL).exists() and (out / JOURNAL).read_text().count("\n") >= 2)
        process.terminate()
        assert process.wait(60) == -signal.SIGTERM
        assert process.stderr.read().count(b"\n") == 1
    assert not partials(out)
    done = {json.loads(line)["output"] for line in (out / JOURNAL).read_text().splitlines()}
    before = stamps(out)
    evsr(*many[1:])
    assert all(stamps(out)[name] == before[name] for name in done)
    assert_all_converted(tmp_path)


@pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="finds the workers through /proc")
def test_a_killed_worker_process_loses_nothing(many, tmp_path):
    with subprocess.Popen([*many, "--jobs", "2"]) as process:
        wait_until(lambda: partials(tmp_path / "out"))
        for status in Path("/proc").glob("[0-9]*/status"):
            try:
                ours = f"PPid:\t{process.pid}\n" in status.read_text()
            except OSError:
                continue
            if ours and b"spawn_main" in status.with_name("cmdline").read_bytes():
                os.kill(int(status.parent.name), signal.SIGKILL)
                break
        else:
            pytest.fail("no worker was running")
        assert process.wait(120) == 0
    assert_all_converted(tmp_path)


LOCAL = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@pytest.fixture
def start(tmp_path):
    with ExitStack() as stack:

        def started(*words, stderr=subprocess.DEVNULL):
            process = stack.enter_context(subprocess.Popen(words, cwd=tmp_path, stderr=stderr, text=True))
            stack.callback(process.kill)
            return process

        yield started


@pytest.fixture
def scheduler(start, tmp_path):
    pytest.importorskip("distributed")
    contact = tmp_path / "scheduler.json"
    process = start(BIN / "dask", "scheduler", *LOCAL, "--port", "0", "--scheduler-file", contact)
    wait_until(lambda: contact.exists() and contact.read_text().rstrip().endswith("}"))
    process.address = json.loads(contact.read_text())["address"]
    return process


def test_a_cluster_finishes_the_job_when_a_worker_is_killed(many, start, scheduler, tmp_path):
    from distributed import Client

    address = scheduler.address
    workers = [start(BIN / "dask", "worker", address, *LOCAL, "--nthreads", "1", "--no-nanny") for _ in "ab"]
    with Client(address) as client:
        client.wait_for_workers(2, timeout=120)
    run = start(*many, "--scheduler", address)
    wait_until(lambda: len(partials(tmp_path / "out")) == 2 or len(list(tmp_path.glob("out/*.h5"))) >= 5)
    assert run.poll() is None
    workers[0].kill()
    assert run.wait(180) == 0
    assert_all_converted(tmp_path)


def test_a_cluster_without_workers_is_announced_and_a_dead_scheduler_is_named(raw, start, scheduler):
    run = start(EVSR, "convert", raw, "-o", "out", "--scheduler", scheduler.address, stderr=subprocess.PIPE)
    assert "has no workers" in run.stderr.readline()
    scheduler.kill()
    assert run.wait(180) == 1
    (line,) = run.stderr.readlines()
    assert f"{scheduler.address}: lost the Dask scheduler" in line


def test_make_batch_is_parallel_from_cold_caches_and_idle_the_second_time(tmp_path):
    def make(scale):
        words = ["make", "-j8", "batch", f"IN={tmp_path}/raw/", f"OUT={tmp_path}/out", f"SCALE={scale}"]
        words += [f"EVSR={EVSR}", "INSTALLED="]
        environment = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path / "kernels")}
        subprocess.run(words, cwd=ROOT, env=environment, capture_output=True, check=True)
        return stamps(tmp_path / "out")

    make_recordings(tmp_path / "raw", ["a.aedat", "a.aedat4", "cats/b.h5"])
    first = make(3)
    assert list(first) == [".settings", "a.aedat.h5", "a.aedat4.h5", "cats/b.h5.h5"]
    assert api.read(tmp_path / "out/cats/b.h5.h5").width == 183
    assert make(3) == first
    make(2)
    assert api.read(tmp_path / "out/cats/b.h5.h5").width == 122
