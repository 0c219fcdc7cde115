import numpy as np
import pytest
from PIL import Image

from evsr.choices import MAP_METHODS
from evsr.maps.counting import count_map
from evsr.spatial import downscale
from evsr.spatial.li2019 import MapMethod, enlarge_counts
from evsr.training.scenes import opposite_movers
from evsr.training.simulator import TYPICAL, record


def enlarged(counts, method, scale):
    return enlarge_counts(counts, MapMethod.named(method, scale, None))


@pytest.mark.parametrize("scale", range(2, 9))
@pytest.mark.parametrize("method", MAP_METHODS)
def test_every_map_keeps_its_exact_total_however_sparse_or_full(method, scale):
    rng = np.random.default_rng(scale)
    for height, width in [(1, 1), (1, 9), (7, 1), (2, 2), (13, 70)]:
        counts = rng.poisson([[[0.0]], [[0.02]], [[3]], [[1e10]]], (4, height, width))
        counts[1, -1, -1] += 1
        result = enlarged(counts, method, scale)
        assert result.shape == (4, height * scale, width * scale)
        assert result.min() >= 0
        assert result.sum(axis=(1, 2)).tolist() == (counts.sum(axis=(1, 2)) * scale**2).tolist()


@pytest.mark.parametrize("scale", [2, 3, 8])
def test_nearest_repeats_each_count(scale):
    counts = np.random.default_rng(0).poisson(1, (2, 11, 70))
    np.testing.assert_array_equal(
        enlarged(counts, "nearest", scale), counts.repeat(scale, 1).repeat(scale, 2)
    )


@pytest.mark.parametrize("density", [0.02, 1])
@pytest.mark.parametrize("scale", [2, 3, 4])
def test_bicubic_is_pillows_clipped_rescaled_and_rounded(scale, density):
    rng = np.random.default_rng(0)
    counts = rng.integers(1, 5000, (2, 20, 70)) * (rng.random((2, 20, 70)) < density)
    for plane, ours in zip(counts, enlarged(counts, "bicubic", scale), strict=True):
        picture = Image.fromarray(np.pad(plane, 2, "edge").astype("f4"))
        picture = picture.resize((picture.width * scale, picture.height * scale), Image.Resampling.BICUBIC)
        expected = np.array(picture, float)[2 * scale : -2 * scale, 2 * scale : -2 * scale].clip(0)
        assert np.abs(ours - expected * plane.sum() * scale**2 / expected.sum()).max() < 2


@pytest.mark.parametrize("method", MAP_METHODS)
def test_a_flat_map_stays_flat_up_to_its_border(method):
    assert (enlarged(np.full((2, 6, 7), 5), method, 3) == 5).all()


@pytest.mark.parametrize("scale", range(2, 9))
@pytest.mark.parametrize("method", MAP_METHODS)
def test_a_blob_keeps_its_centre(method, scale):
    y, x = np.mgrid[:24, :25]
    for centre in [(11, 12), (11.5, 12.5), (12.3, 10.8)]:
        blob = np.rint(300 * np.exp(-((y - centre[0]) ** 2 + (x - centre[1]) ** 2) / 8)).astype(np.int64)
        result = enlarged(blob[None], method, scale)[0]
        found = [(np.average(axis, weights=result) + 0.5) / scale - 0.5 for axis in np.indices(result.shape)]
        assert found == pytest.approx(centre, abs=0.02)


@pytest.mark.parametrize("scale", [2, 4])
def test_ssr_restores_a_scene_it_was_not_trained_on_better_than_nearest(scale):
    stream = record(opposite_movers((64, 64), (60, 25), seed=40), 60_000, TYPICAL)
    truth = count_map(stream).to_array()

    def error(method):
        restored = count_map(downscale(stream, scale), scale=scale, method=method).to_array()
        return np.linalg.norm(restored / scale**2 - truth)

    assert error("ssr") < 0.92 * error("nearest")
