import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d

from evsr.training.scenes import moving_edge, opposite_movers
from evsr.training.simulator import TYPICAL, record
from tests.streams import random_events
from tests.temporal.scenes import PAPER, SIZE, added, lamp, mixed, texture


def cosine(a, b):
    voxels = []
    for events in (a, b):
        grid = np.zeros((2, SIZE[1], SIZE[0], 64), np.float32)
        np.add.at(grid, (events["p"], events["y"], events["x"], events["t"] // 2000), 1)
        voxels.append(gaussian_filter1d(grid, 1).ravel())
    return voxels[0] @ voxels[1] / np.prod(np.linalg.norm(voxels, axis=1))


def test_the_default_predicts_withheld_events_better_than_the_paper_and_than_no_motion():
    events = record(opposite_movers(SIZE, (250, 0), seed=7), 120_000, TYPICAL).to_array()
    kept = np.random.default_rng(0).random(len(events)) < 0.25
    default, still, paper = (
        cosine(added(events[kept], **options), events[~kept]) for options in ({}, {"motion": "none"}, PAPER)
    )
    assert default > 0.7
    assert default > still + 0.08
    assert default > paper + 0.15


def test_new_events_lie_on_a_moving_edge_with_its_polarity():
    new = added(record(moving_edge(SIZE, (400, 0), (5, 0)), 200_000).to_array())
    assert np.percentile(abs(new["x"] + 0.5 - (5 + 400e-6 * new["t"])), 99) < 2
    assert new["p"].all()


@pytest.mark.parametrize(("side", "flash_us"), [(5, 1), (5, 200), (40, 1)])
def test_new_events_have_the_polarity_of_their_flash(side, flash_us):
    new = added(lamp(side, flash_us, 40))
    assert len(new) == 3 * 40 * side**2
    assert np.mean(new["p"] == new["t"] // 5000 % 2) > 0.99


def test_tiles_and_regions_leave_no_seams():
    new = added(
        record(moving_edge((128, 128), (300, 300), (-5, -5)), 500_000, TYPICAL).to_array(), (128, 128)
    )
    for axis in "xy":
        counts = np.bincount(new[axis])[16:112]
        by_place_in_tile = counts.reshape(3, 32).mean(axis=0)
        assert by_place_in_tile == pytest.approx(np.full(32, counts.mean()), rel=0.08)


def test_the_seam_between_two_blocks_has_no_burst():
    events = texture(duration_us=500_000)
    edges = events["t"][(1 << 17) + np.array([-20_000, -2000, 2000, 20_000])]
    before, at, after = np.histogram(added(events)["t"], edges)[0] / np.histogram(events["t"], edges)[0]
    assert at == pytest.approx((before + after) / 2, rel=0.09)


def test_background_noise_beside_a_scene_gains_little():
    noise = random_events(15_000, (2 * SIZE[0], SIZE[1]))
    new = added(mixed(texture(), noise), (2 * SIZE[0], SIZE[1]))
    assert np.count_nonzero(new["x"] > 110) < 0.1 * np.count_nonzero(noise["x"] > 110)


def test_a_higher_main_threshold_leaves_faint_edges_alone():
    events = texture()
    faint = (events["x"] < 48) & (np.random.default_rng(0).random(len(events)) < 0.3)
    events = events[faint | (events["x"] >= 48)]
    usual, strict = (np.count_nonzero(added(events, main_threshold=k)["x"] < 40) for k in (2, 60))
    assert strict < usual / 2
