import numpy as np
import pytest

from tests.streams import array_of, random_events
from tests.temporal.scenes import PAPER, SIZE, added, dots, mixed

WHOLE = {"window_us": 100_000, **PAPER}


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


def test_the_ablations_differ_from_the_paper_in_one_step_each():
    events = mixed(dots([300] * 6, velocity=(300, 0)), random_events(1000, (40, 30)))
    events["y"][events["y"] % 6 != 5] += 45

    def gained(**change):
        new = added(events, **{**WHOLE, **change})
        on_dots = new[new["y"] < 40]
        return abs(on_dots["x"] - (10 + 300e-6 * on_dots["t"])).mean(), np.count_nonzero(new["y"] >= 40)

    (blur, noise), (still_blur, _), (_, poisson_noise) = (
        gained(),
        gained(motion="none"),
        gained(process="poisson"),
    )
    assert still_blur > 4 * blur
    assert poisson_noise > 2 * noise


def test_lone_events_get_the_self_correcting_process_which_adds_few():
    rng = np.random.default_rng(0)
    rows, columns = np.mgrid[40:80, 20:70:2]
    lone = array_of(rng.integers(0, 100_000, rows.size), columns.ravel(), rows.ravel(), 1)
    events = mixed(dots([500] * 5), lone)
    new = added(events, SIZE, motion="none", process="hawkes", window_us=100_000)
    assert 0.02 < np.count_nonzero(new["y"] >= 40) / len(lone) < 0.1


@pytest.mark.parametrize("gap_us", [0, 1])
def test_a_repeated_timestamp_on_a_trajectory_still_gains_events(gap_us):
    """The authors' program adds nothing to such a block: eq. 9 takes the log of the gap."""
    events = dots([200] * 4)
    twins = events.copy()
    twins["t"] += gap_us
    assert len(added(mixed(events, twins), **WHOLE)) == pytest.approx(3 * 1600, rel=0.03)
