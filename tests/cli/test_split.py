"""`split` and `concat` from a shell."""

import json

import numpy as np
import pytest

import evsr as api
from tests.jobs.folders import JOURNAL, make_recordings
from tests.shell import SAMPLES, evsr, names

HEADER = "class,startTime_usec,endTime_usec\n"


def clips(folder):
    return [name for name in names(folder) if name != JOURNAL]


@pytest.mark.parametrize("to", [[], ["--to", "npy"], ["--to", "evreal"], ["--to", "csv.gz"]])
def test_splitting_and_joining_is_exact_also_after_an_earlier_split(tmp_path, to):
    source, slices = SAMPLES / "shapes.aedat", tmp_path / "slices"
    evsr("split", source, "--every", "70ms", "-o", slices, *to)
    (slices / "notes.md").write_text("mine")
    assert "removed 11 clips" in evsr("split", source, "--every", "300ms", "-o", slices, *to).stderr
    row = json.loads(evsr("concat", slices, "-o", tmp_path / "all.h5", "--metrics", "-").stdout)
    assert np.array_equal(api.read(tmp_path / "all.h5"), api.read(source))
    assert len(row["inputs"]) == 4 and (slices / "notes.md").exists()


def test_frames_imu_and_triggers_survive_the_round_trip(shared, tmp_path):
    from tests.sides.vendor import as_vendor_reads

    source = shared / "more_recordings" / "davis346_frames_imu.aedat4"
    evsr("split", source, "--every", "30ms", "-o", tmp_path / "slices")
    assert evsr("concat", tmp_path / "slices", "-o", tmp_path / "all.aedat4").lines == []
    before, after = (vars(as_vendor_reads(path)) for path in (source, tmp_path / "all.aedat4"))
    assert np.array_equal(before.pop("images"), after.pop("images"))
    assert before == after and before["imu"]


def test_a_labelled_folder_becomes_class_folders_and_resumes(tmp_path):
    raw, out = tmp_path / "raw", tmp_path / "out"
    make_recordings(raw, ["train/a.aedat4", "test/b.aedat4"])
    (raw / "train/a_labels.csv").write_text(f"{HEADER}1,0,30000\n2,20000,60000\n1,70000,90000\n")
    (raw / "test/b_labels.csv").write_text(f"{HEADER}2,50000,60000\n")
    evsr("split", raw, "-o", out, "--zero-time", "--jobs", 2)
    expected = ["test/2/b_000000", "train/1/a_000000", "train/1/a_000002", "train/2/a_000001"]
    assert clips(out) == [f"{name}.aedat4" for name in expected]
    whole = api.read(
        raw / "train/a.aedat4", absolute_time=True, start_us=20_000, stop_us=60_000, zero_time=True
    )
    assert np.array_equal(api.read(out / "train/2/a_000001.aedat4"), whole)
    assert "0 written, 2 already done" in evsr("split", raw, "-o", out, "--zero-time").stderr
    (out / "train/1/a_000002.aedat4").unlink()
    (raw / "test/b_labels.csv").write_text(f"{HEADER}3,50000,60000\n")
    assert "2 written" in evsr("split", raw, "-o", out, "--zero-time").stderr
    assert clips(out) == [f"{name}.aedat4" for name in ["test/3/b_000000", *expected[1:]]]
    assert not (out / "test/2").exists()


def test_a_class_cannot_lead_out_of_the_folder(tmp_path):
    (tmp_path / "l.csv").write_text(f"{HEADER}../up,0,30000\n")
    result = evsr(
        "split", SAMPLES / "shapes.h5", "--labels", tmp_path / "l.csv", "-o", tmp_path / "out", status=1
    )
    assert "cannot name a folder" in result.lines[0] and not (tmp_path / "up").exists()


def test_a_clip_replaces_no_input(tmp_path):
    make_recordings(tmp_path, ["a.aedat4", "a_000000.h5"])
    before = (tmp_path / "a_000000.h5").read_bytes()
    evsr("split", tmp_path / "a.aedat4", "--every", "1s", "--to", "h5", "-o", tmp_path, status=1)
    assert (tmp_path / "a_000000.h5").read_bytes() == before
    for _ in range(2):
        evsr("split", tmp_path / "a.aedat4", "--every", "1s", "-o", tmp_path, "--no-resume")
    assert clips(tmp_path) == ["a.aedat4", "a_000000.aedat4", "a_000000.h5"]


def test_a_pipe_can_be_split(tmp_path):
    evsr(
        "split",
        "-",
        "--every",
        "600ms",
        "-o",
        tmp_path / "out",
        input=(SAMPLES / "shapes.aedat").read_bytes(),
    )
    assert clips(tmp_path / "out") == ["clip_000000.aedat4", "clip_000001.aedat4"]


def test_a_folder_is_joined_in_natural_order_and_never_onto_an_input(tmp_path):
    order = ["2.h5", "10.h5", "100.h5"]
    make_recordings(tmp_path / "in", order)
    evsr("concat", tmp_path / "in", "--end-to-end", "-o", tmp_path / "all.npy")
    parts = [api.read(tmp_path / "in" / name).to_array() for name in order]
    assert np.array_equal(np.load(tmp_path / "all.npy")["x"], np.concatenate(parts)["x"])
    assert "--end-to-end" in evsr("concat", tmp_path / "in", "-o", tmp_path / "all.npy").stderr
    evsr("concat", tmp_path / "in", "-o", tmp_path / "in/10.h5", status=2)
    with pytest.raises(api.UsageError, match="also an input"):
        api.write(api.concat(tmp_path / "in"), tmp_path / "in/10.h5")
