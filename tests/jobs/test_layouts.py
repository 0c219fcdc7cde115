"""The outputs of a folder run suit the loader that read its inputs."""

import json

import h5py
import numpy as np
import pytest

import evsr as api
from tests.jobs.folders import JOURNAL
from tests.shell import evsr, names
from tests.streams import array_of, random_events, stream_of

EVENTS = random_events(300, span_us=3_000_000)


def write_digit(path, width, height):
    api.write(stream_of(array_of([1, 2], [0, width - 1], [height - 1, 0], 1), (34, 34)), path)


def sizes_out(folder, *extra, status=0):
    result = evsr(
        "downscale", "in", "-o", "out", "--to", "h5", "--metrics", "-", *extra, status=status, cwd=folder
    )
    rows = map(json.loads, result.stdout.splitlines())
    return [(row["width_out"], row["height_out"]) for row in rows if "error" not in row], result.stderr


@pytest.mark.parametrize("jobs", [1, 2])
def test_files_without_a_size_share_one_and_the_others_keep_theirs(jobs, tmp_path):
    for name, size in {"a": (34, 20), "b": (26, 28), "c": (10, 10)}.items():
        write_digit(tmp_path / f"in/{name}.bin", *size)
    api.write(stream_of(EVENTS, (64, 40)), tmp_path / "in/d.aedat4")
    sizes, told = sizes_out(tmp_path, "-j", jobs)
    assert sizes == [(17, 14)] * 3 + [(32, 20)] and told.count("assumed") == 1 and "34x28" in told
    assert "4 already done" in sizes_out(tmp_path)[1]
    write_digit(tmp_path / "in/e.bin", 8, 34)
    sizes, told = sizes_out(tmp_path)
    assert sizes == [(17, 17)] * 3 + [(32, 20), (17, 17)] and "1 already done" in told
    assert sizes_out(tmp_path, "--flip-x", status=1)[0] == [(32, 20)]


def test_neither_a_file_that_fails_nor_another_kind_sets_the_size(tmp_path):
    write_digit(tmp_path / "in/a.bin", 34, 34)
    for name, side, times in ("b", 99, (1, 2)), ("c", 900, (9_000_000, 9_100_000, 1, 2)), ("d", 9, (1, 2)):
        (tmp_path / f"in/{name}.csv").write_text(
            "t,x,y,p\n" + "".join(f"{t},{side},{side},1\n" for t in times)
        )
    assert sizes_out(tmp_path, status=1)[0] == [(17, 17), (50, 50), (50, 50)]


def test_each_output_keeps_its_inputs_layout(tmp_path):
    source, out = tmp_path / "in", tmp_path / "out"
    for name, format in {"a.h5": "monash", "b.raw": "evt2", "c.txt": "e2vid"}.items():
        api.write(stream_of(EVENTS, (61, 37)), source / name, format=format)
    table = np.column_stack([EVENTS["x"], EVENTS["y"], EVENTS["t"] / 1e6, EVENTS["p"] * 2.0 - 1])
    np.save(source / "d.npy", table)
    evsr("downscale", source, "-o", out, "-j1")
    with h5py.File(out / "a.h5") as file:
        assert np.array_equal(file["events/xs"], EVENTS["x"] // 2)
    assert b"% evt 2.0" in (out / "b.raw").read_bytes()
    assert (out / "c.txt").read_text().startswith("31 19\n")
    table[:, :2] //= 2
    assert np.array_equal(np.load(out / "d.npy"), table)


def test_a_layout_that_evsr_cannot_write_gets_another_extension_and_a_notice(tmp_path):
    (tmp_path / "in").mkdir()
    records = np.array([(2 * n, 1000 * n) for n in range(100)], ">u2,>u4")
    (tmp_path / "in/old.dat").write_bytes(b"#!AER-DAT1.0\r\n" + records.tobytes())
    with h5py.File(tmp_path / "in/mvsec.h5", "w") as file:
        file["davis/right/events"] = np.column_stack(
            [EVENTS["x"], EVENTS["y"], EVENTS["t"] / 1e6, EVENTS["p"]]
        )
    result = evsr("convert", "in", "-o", "out", "-j1", cwd=tmp_path)
    assert names(tmp_path / "out") == [JOURNAL, "mvsec.aedat4", "old.h5"]
    assert sum("cannot write this file's layout" in line for line in result.lines) == 2


def test_a_result_that_outgrows_its_layout_gets_another_unless_a_file_is_in_the_way(tmp_path):
    write_digit(tmp_path / "in/a.bin", 34, 34)
    write_digit(tmp_path / "in/b.bin", 9, 9)
    api.write(stream_of(EVENTS, (61, 37)), tmp_path / "in/c.raw")
    words = "upscale-spatial", "in", "--scale", 8, "--gain", 1, "--method", "nearest", "-j1", "-o"
    assert "nmnist cannot hold 272x272" in evsr(*words, "out", cwd=tmp_path).stderr
    assert names(tmp_path / "out") == [JOURNAL, "a.h5", "b.h5", "c.raw"]
    assert "3 already done" in evsr(*words, "out", cwd=tmp_path).stderr
    (tmp_path / "in/x8").mkdir()
    (tmp_path / "in/x8/b.h5").write_text("mine")
    assert "would replace it" in evsr(*words, "in/x8", status=2, cwd=tmp_path).stderr
    assert (tmp_path / "in/x8/b.h5").read_text() == "mine"
