import numpy as np
import pytest

from evsr.training import scenes
from evsr.training.simulator import TYPICAL, Sensor, record

SIZE = (40, 24)
STILL = scenes.Scene(*SIZE, (scenes.plain(),))


def counts(events, size=SIZE, weights=None):
    pixel = events["y"].astype(int) * size[0] + events["x"]
    return np.bincount(pixel, weights, size[0] * size[1]).reshape(size[::-1])


def ramp(slope_per_s, speed=100):
    """Log brightness rises at the same rate in every pixel."""
    x = np.arange(400 * scenes.TEXELS) / scenes.TEXELS
    picture = np.tile(np.exp(-slope_per_s / speed * x), (4, 1))
    return scenes.Scene(*SIZE, (scenes.Layer(picture, (0, 0), (speed, 0)),))


@pytest.mark.parametrize("size", [SIZE, (20, 12), (10, 6)])
def test_events_add_up_to_the_change_of_log_brightness_at_every_resolution(size):
    scene = scenes.moving_texture(SIZE, (150, -80), spin_hz=0.3, seed=1)
    events = record(scene, 100_000, Sensor(contrast=0.1), size).to_array()
    change = np.log(scene.frame(100_000, size) / scene.frame(0, size))
    assert np.abs(change).max() > 0.5
    assert np.abs(0.1 * counts(events, size, 2.0 * events["p"] - 1) - change).max() < 0.1001


def test_a_coarse_frame_is_the_mean_of_the_fine_one():
    scene = scenes.rotating_disc(SIZE, 3)
    pooled = scene.frame(7000).reshape(6, 4, 10, 4).mean(axis=(1, 3))
    np.testing.assert_allclose(scene.frame(7000, (10, 6)), pooled, rtol=1e-4)


def test_a_texture_moves_right_and_down_at_its_velocity():
    scene = scenes.moving_texture(SIZE, (300, 200))
    np.testing.assert_allclose(scene.frame(10_000)[2:, 3:], scene.frame(0)[:-2, :-3], rtol=1e-4)


def test_a_disc_turns_clockwise_at_its_speed():
    scene = scenes.rotating_disc((32, 32), spin_hz=5)
    np.testing.assert_allclose(scene.frame(50_000), np.rot90(scene.frame(0), -1), rtol=1e-4)


def test_the_two_movers_go_opposite_ways():
    scene = scenes.opposite_movers(SIZE, (100, 0))
    first, later = scene.frame(0), scene.frame(20_000)
    assert first.std() > 0.01
    np.testing.assert_allclose(later[:12, 2:], first[:12, :-2], rtol=1e-4)
    np.testing.assert_allclose(later[12:, :-2], first[12:, 2:], rtol=1e-4)


def test_an_edge_fires_each_pixel_as_it_passes():
    events = record(scenes.moving_edge(SIZE, (300, 400), (-2, -2), depth=1.1), 110_000).to_array()
    assert (counts(events) == 5).all() and events["p"].all()
    arrival_us = ((events["x"] + 2.5) * 0.6 + (events["y"] + 2.5) * 0.8) / 500 * 1e6
    assert np.abs(events["t"] - arrival_us).max() < 2000


@pytest.mark.parametrize("refractory_us", [0, 3000, 12_000])
def test_the_interval_on_a_ramp_is_threshold_over_slope_plus_refractory_time(refractory_us):
    events = record(ramp(20), 100_000, Sensor(contrast=0.15, refractory_us=refractory_us)).to_array()
    t = events["t"][(events["x"] == 7) & (events["y"] == 5)]
    assert len(t) >= 4
    np.testing.assert_allclose(np.diff(t), 7500 + refractory_us, rtol=0.01)


def test_mismatch_spreads_thresholds_and_jitter_spreads_times():
    def first_times(sensor):
        events = record(ramp(20), 19_000, sensor).to_array()
        return events["t"][np.unique(events[["x", "y"]], return_index=True)[1]]

    assert np.log(first_times(Sensor(mismatch=0.1))).std() == pytest.approx(0.1, rel=0.1)
    assert first_times(Sensor(jitter_us=300)).std() == pytest.approx(300, rel=0.1)


def test_a_still_scene_gives_only_noise_at_the_stated_rates():
    assert len(record(STILL, 1_000_000).to_array()) == 0
    per_pixel = counts(record(STILL, 1_000_000, Sensor(noise_hz=5, hot_pixels=3, hot_hz=1000)).to_array())
    assert per_pixel[per_pixel > 100] == pytest.approx([1005] * 3, rel=0.15)
    assert per_pixel[per_pixel <= 100].mean() == pytest.approx(5, rel=0.05)


def test_the_seed_decides_the_recording():
    scene = scenes.opposite_movers(SIZE, (100, 30))
    first, again, other = (record(scene, 50_000, TYPICAL, seed=seed).to_array() for seed in (1, 1, 2))
    assert np.array_equal(first, again) and not np.array_equal(first, other)
    assert (np.diff(first["t"]) >= 0).all()
