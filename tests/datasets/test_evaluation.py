import json
import math
import os
import re
import subprocess
import sys

import numpy as np
import pytest

import evsr as api
from tests.jobs.folders import make_recordings
from tests.shell import EVSR, SAMPLES, evsr
from tests.streams import array_of, random_events, stream_of


def flashes(width, height):
    """Every pixel fires at once, in reading order, every 10 s."""
    t, y, x = np.mgrid[:20, :height, :width].reshape(3, -1)
    return array_of(t * 10**7, x, y, 1)


def test_copying_is_perfect_on_flashes_and_chance_on_noise():
    results = api.evaluate(stream_of(flashes(12, 6), (12, 6)), methods="copy")
    assert results["restore"]["mean"] == {"copy": pytest.approx(0, abs=1e-3)}
    assert results["finer"]["mean"] == {"copy": pytest.approx(1)}
    noise = stream_of(random_events(20_000, (60, 60), span_us=10**11), (60, 60))
    means = [result["mean"]["copy"] for result in api.evaluate(noise, methods="copy").values()]
    # One event in four lands on its own pixel; each other is one too many and one too few.
    assert means == pytest.approx([math.sqrt(1.5), 0, 0], abs=0.02)


def test_restore_is_what_the_three_commands_give_whatever_the_chunks():
    truth = api.read(SAMPLES / "shapes.h5", stop_us=200_000)
    restored = api.upscale_spatial(api.downscale(truth), gain=1, method="bicubic", seed=3)
    options = {"methods": ["bicubic", "poisson"], "seed": 3}
    results = api.evaluate(truth, **options)
    assert results["restore"]["mean"]["bicubic"] == api.compare(truth, restored)["van_rossum_error"]
    assert list(results["refill"]["mean"]) == ["poisson", "copy"]
    assert results == api.evaluate(
        api.read(SAMPLES / "shapes.h5", stop_us=200_000, chunk_size=777), **options
    )


@pytest.mark.parametrize(
    "options",
    [
        {"tests": "refill", "methods": "ssr"},
        {"tests": ["finer", "refill"], "methods": "hawkes"},
        {"tests": "x"},
    ],
)
def test_a_method_or_test_that_would_be_idle_is_refused(options):
    with pytest.raises(api.UsageError):
        api.evaluate([], **options)


def test_a_folder_goes_on_past_a_bad_file_and_an_empty_one_has_no_score(tmp_path):
    make_recordings(tmp_path, ["a.h5", "b.h5"])
    api.write(api.Stream(61, 37, list), tmp_path / "empty.h5")
    (tmp_path / "bad.aedat4").write_bytes((SAMPLES / "shapes.aedat4").read_bytes()[:5000])
    (tmp_path / "notes.md").write_text("hello")
    result = evsr("evaluate", tmp_path, "--test", "restore", "--method", "copy", "--json", status=1)
    found = json.loads(result.stdout)["restore"]
    a, b, empty = (row["scores"]["copy"] for row in found["recordings"])
    assert empty is None and found["mean"]["copy"] == pytest.approx((a + b) / 2)
    assert "bad.aedat4" in result.stderr


@pytest.mark.parametrize("test", ["restore", "finer", "refill"])
def test_it_agrees_with_the_independent_scorer_on_real_scenes(shared, tmp_path, test):
    for name in ("davis240_lab_3.npz", "ijrr_shapes_rotation.npz"):
        (tmp_path / name).symlink_to(shared / "score/data/scenes" / name)
    command = [sys.executable, shared / "score/score.py", test, "--scenes", tmp_path]
    lines = subprocess.run(command, env=os.environ | {"EVSR": EVSR}, capture_output=True, text=True).stdout
    rows = api.evaluate(tmp_path, tests=test)[test]["recordings"]
    for row, line in zip(rows, lines.splitlines()[:-1], strict=True):
        theirs = [float(figure) for figure in reversed(re.findall(r"\d\.\d+", line))]
        assert list(row["scores"].values())[: len(theirs)] == pytest.approx(theirs, abs=0.01)


def test_two_folders_are_paired_by_name_whatever_the_extension(tmp_path):
    make_recordings(tmp_path / "a", ["1/x.h5", "2/x.h5"])
    make_recordings(tmp_path / "b", ["2/x.aedat4", "1/x.aedat4"])
    folders = tmp_path / "a", tmp_path / "b"
    expected = [api.compare(*pair) for pair in api.find_pairs(*folders).values()]
    found = json.loads(evsr("compare", *folders, "--json").stdout)
    assert found["pairs"][1] == {
        "truth": f"{folders[0]}/2/x.h5",
        "candidate": f"{folders[1]}/2/x.aedat4",
        **expected[1],
    }
    percent = (expected[0]["dfrf_percent"] + expected[1]["dfrf_percent"]) / 2
    assert found["dfrf_percent"] == pytest.approx(percent) and percent > 1
    assert evsr("dfrf", *folders, "--max", 1, status=1).stdout.split()[-2:] == [b"mean", b"%.4f" % percent]
    (tmp_path / "b/1/x.aedat4").unlink()
    assert "1/x.h5: has no partner" in evsr("dfrf", *folders, status=1).stderr
