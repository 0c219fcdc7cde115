import numpy as np
import pytest

from tests.streams import array_of
from tests.temporal.scenes import PAPER, SIZE, added, dots, mixed

WHOLE = {"window_us": 100_000, **PAPER}


def shifted(events, right):
    return array_of(events["t"], events["x"] + right, events["y"], events["p"])


@pytest.mark.parametrize("process", ["hawkes", "poisson"])
def test_busier_trajectories_gain_more_events(process):
    counts = [20, 60, 180, 540, 1620]
    new = added(dots(counts), **{**WHOLE, "process": process})
    assert (np.diff(np.bincount((new["y"] - 2) // 6)) > 0).all()


def test_new_events_lie_on_their_trajectory():
    new = added(dots([400] * 5, velocity=(300, 100)), **WHOLE)
    assert abs(new["x"] - (10 + 300e-6 * new["t"])).max() < 2
    assert abs((new["y"] - (5 + 100e-6 * new["t"]) + 3) % 6 - 3).max() < 2
    assert new["p"].all()


def test_trajectories_that_leave_the_sensor_do_not_pile_up_on_its_edge():
    events = dots([900] * 4, velocity=(300, 0))
    new = added(events[events["x"] < 25], (25, 80), **WHOLE)
    columns = np.bincount(new["x"])
    assert columns[24] < 1.5 * np.median(columns[12:24])


def test_without_motion_new_events_stray_from_their_dot():
    def blur(motion):
        new = added(dots([300] * 6, velocity=(300, 0)), **{**WHOLE, "motion": motion})
        return abs(new["x"] - (10 + 300e-6 * new["t"])).mean()

    assert blur("none") > 4 * blur("global")


def test_a_trajectory_below_the_threshold_gains_few_events_except_by_poisson():
    events = dots([60, 2000, 2000, 2000, 2000], velocity=(0, 0))
    events = mixed(events, *(shifted(events, right) for right in (1, 2, 3)))

    def gained(**options):
        new = added(events, motion="none", window_us=100_000, main_threshold=100, **options)
        return np.count_nonzero(new["y"] == 5) / 240

    assert gained(process="hawkes") < 0.5
    assert gained(process="poisson") == pytest.approx(3, rel=0.15)


def test_lone_events_get_the_self_correcting_process_which_adds_few():
    rng = np.random.default_rng(0)
    rows, columns = np.mgrid[40:80, 0:96:2]
    lone = array_of(rng.integers(0, 100_000, rows.size), columns.ravel(), rows.ravel(), 1)
    new = added(mixed(dots([1500] * 5), lone), SIZE, motion="none", process="hawkes", window_us=100_000)
    assert 0.01 < np.count_nonzero(new["y"] >= 40) / len(lone) < 0.05


@pytest.mark.parametrize("gap_us", [0, 1])
def test_a_repeated_timestamp_on_a_trajectory_still_gains_events(gap_us):
    """The authors' program adds nothing to such a block: eq. 9 takes the log of the gap."""
    events = dots([200] * 4)
    twins = events.copy()
    twins["t"] += gap_us
    assert len(added(mixed(events, twins), **WHOLE)) == pytest.approx(3 * 1600, rel=0.03)
