import numpy as np
import pytest

from evsr.training.scenes import opposite_movers, rotating_disc
from evsr.training.simulator import TYPICAL, record
from tests.streams import array_of
from tests.temporal.scenes import (
    PAPER,
    SIZE,
    VELOCITY,
    flicker,
    lamp,
    mixed,
    motion_rows,
    texture,
    velocities,
)

TRUE = complex(*VELOCITY)


def mean_velocity(rows):
    return np.average(velocities(rows), weights=rows["events"])


def centres(rows):
    return rows["x"] + rows["width"] / 2 + 1j * (rows["y"] + rows["height"] / 2)


@pytest.mark.parametrize("motion", ["global", "local"])
def test_a_known_velocity_is_recovered(motion):
    assert abs(mean_velocity(motion_rows(texture(), motion=motion)) / TRUE - 1) < 0.03


@pytest.mark.parametrize(("travel_px", "tolerance"), [(1, 0.1), (22, 0.03)])
def test_a_known_velocity_is_recovered_in_fixed_windows(travel_px, tolerance):
    rows = motion_rows(texture(), window_us=round(travel_px / abs(TRUE) * 1e6), **PAPER)
    assert abs(mean_velocity(rows[:-1]) / TRUE - 1) < tolerance


@pytest.mark.parametrize("slowdown", [0.02, 1, 1000])
def test_windows_follow_the_scenes_speed(slowdown):
    events = texture().copy()
    events["t"] = events["t"] * slowdown
    rows = motion_rows(events)
    travel_px = abs(TRUE) / slowdown * (rows["t_stop_us"] - rows["t_start_us"]) / 1e6
    assert 4 < np.median(travel_px) < 16
    assert abs(mean_velocity(rows) * slowdown / TRUE - 1) < 0.03


def test_frames_delivered_row_by_row_still_show_their_motion():
    events = texture().copy()
    events["t"] -= events["t"] % 4000
    events = np.sort(events, order=["t", "y", "x"])
    assert abs(mean_velocity(motion_rows(events)) / TRUE - 1) < 0.05


def test_frames_that_are_pixels_apart_still_show_their_motion():
    events = texture().copy()
    events["t"] -= events["t"] % 10_000
    assert abs(mean_velocity(motion_rows(events)) / TRUE - 1) < 0.1


@pytest.mark.parametrize("jitter_us", [1, 200])
@pytest.mark.parametrize("downwards", [False, True])
def test_an_edge_that_fires_one_whole_line_after_another_has_its_speed(downwards, jitter_us):
    line, along = np.divmod(np.arange(128 * 128), 128)
    t = 2000 * line + np.random.default_rng(0).integers(0, jitter_us, len(line))
    order = np.argsort(t, kind="stable")
    x, y = (along, line) if downwards else (line, along)
    rows = motion_rows(array_of(t[order], x[order], y[order], 1), (128, 128))
    assert rows["vy" if downwards else "vx"] == pytest.approx(500, rel=0.1)


def test_opposite_movers_each_get_their_own_velocity():
    rows = motion_rows(record(opposite_movers((128, 128), (200, 0)), 150_000, TYPICAL).to_array(), (128, 128))
    rows = rows[rows["events"] >= 300]
    errors = abs(velocities(rows) / np.where(rows["y"] < 64, 200, -200) - 1)
    assert np.average(errors < 0.1, weights=rows["events"]) > 0.95
    assert (rows["y"] < 64).any() and (rows["y"] >= 64).any()


def test_one_global_motion_follows_one_of_two_opposite_movers():
    events = record(opposite_movers((128, 128), (200, 0)), 150_000, TYPICAL).to_array()
    assert abs(motion_rows(events, (128, 128), **PAPER)["vx"]) == pytest.approx(200, rel=0.1)


def test_a_rotating_disc_gets_the_velocity_of_each_place():
    rows = motion_rows(record(rotating_disc((128, 128), 1.0), 70_000, TYPICAL).to_array(), (128, 128))
    offsets = centres(rows) - (64 + 64j)
    on_disc = abs(offsets) < 55
    errors = abs(velocities(rows) / (2j * np.pi * offsets) - 1)[on_disc]
    assert np.average(errors < 0.1, weights=rows["events"][on_disc]) > 0.9


def test_a_hot_pixel_does_not_pull_the_motion_to_zero():
    hot = array_of(np.arange(0, 100_000, 10), 40, 40, 1)
    assert abs(mean_velocity(motion_rows(mixed(texture(), hot), **PAPER)) / TRUE - 1) < 0.03


@pytest.mark.parametrize("motion", ["global", "local"])
def test_flicker_is_not_taken_for_motion(motion):
    rows = motion_rows(flicker(), motion=motion)
    assert np.average(abs(velocities(rows)) < 200, weights=rows["events"]) > 0.9  # A pixel for each flash.


@pytest.mark.parametrize("flash_us", [1, 800])
def test_a_lamp_that_overlaps_regions_by_a_strip_stands_still(flash_us):
    rows = motion_rows(lamp(40, flash_us, 20))
    assert np.average(velocities(rows) == 0, weights=rows["events"]) > 0.9


def test_no_motion_is_zero_velocity():
    assert not velocities(motion_rows(texture(), motion="none")).any()


def test_rows_count_every_event_once_in_order_and_on_the_sensor():
    rows = motion_rows(texture(), window_us=30_000)
    events = texture()
    assert (np.diff(rows["t_start_us"]) >= 0).all()
    assert np.bincount((rows["t_start_us"] - events["t"][0]) // 30_000, rows["events"]).tolist() == (
        np.bincount((events["t"] - events["t"][0]) // 30_000).tolist()
    )
    assert ((rows["x"] + rows["width"]).max(), (rows["y"] + rows["height"]).max()) == SIZE


def test_windows_can_be_fixed_in_events():
    assert set(motion_rows(texture()[:9000], window_events=3000, **PAPER)["events"]) == {3000}
