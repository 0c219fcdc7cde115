"""One --crop names one part of the scene, whatever the sizes of the inputs."""

import json

import numpy as np
import pytest
from PIL import Image

import evsr as api
from evsr.pictures.style import ON
from tests.shell import evsr
from tests.streams import array_of, random_events, stream_of


def enlarged(array, across, down, size):
    return stream_of(array_of(array["t"], array["x"] * across, array["y"] * down, array["p"]), size)


@pytest.mark.parametrize(("across", "down"), [(4, 4), (1.5, 1.5), (2.5, 1.25), (0.5, 0.5)])
def test_render_shows_the_same_region_of_each(across, down, tmp_path):
    """The scene is a block that fills the top left quarter of the crop."""
    for name, (a, d) in ("small.h5", (1, 1)), ("other.h5", (across, down)):
        y, x = np.mgrid[int(16 * d) : int(24 * d), int(32 * a) : int(40 * a)].reshape(2, -1)
        api.write(stream_of(array_of(0 * x, x, y, 1), (int(64 * a), int(48 * d))), tmp_path / name)
    evsr("render", "small.h5", "other.h5", "--crop", "16x16+32+16", "-o", "a.png", cwd=tmp_path)
    picture = np.array(Image.open(tmp_path / "a.png").convert("RGB"))[:-30, 6:-6]
    for half, shape in zip(np.hsplit(picture, 2), (1, across / down), strict=True):
        rows, columns = np.nonzero((half == ON).all(axis=2))
        width, height = np.ptp(columns) + 1, np.ptp(rows) + 1
        assert (columns.min(), rows.min()) == (6, 46) and width / height == pytest.approx(shape, abs=0.02)
        panel = np.flatnonzero((half[45] != 255).any(axis=1))
        assert 2 * width == pytest.approx(len(panel) - 2, abs=2)


def test_dfrf_takes_the_same_region_of_each_and_compare_still_sees_the_scales(tmp_path):
    array = random_events(3000)
    api.write(stream_of(array, (61, 37)), tmp_path / "a.h5")
    api.write(enlarged(array, 4, 4, (244, 148)), tmp_path / "x4.h5")
    api.write(stream_of(array, (64, 40)), tmp_path / "rounded.h5")
    crop = "--crop", "20x20+30+10"
    assert float(evsr("dfrf", "a.h5", "x4.h5", *crop, cwd=tmp_path).stdout) == 0
    assert "do not correspond" in evsr("compare", "a.h5", "x4.h5", *crop, status=1, cwd=tmp_path).stderr
    same = evsr("compare", "a.h5", "rounded.h5", *crop, "--json", cwd=tmp_path)
    assert json.loads(same.stdout)["count_map_rmse"] == 0
