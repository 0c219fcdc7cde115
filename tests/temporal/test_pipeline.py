import itertools
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import evsr
from evsr.choices import MOTIONS, PROCESSES
from evsr.errors import UsageError
from evsr.events import Events
from evsr.temporal import upsample_temporal
from evsr.temporal.flow import tracking
from tests.streams import array_of, random_events, stream_of
from tests.temporal.scenes import PAPER, SIZE, added, flicker, mixed, texture

both_methods = pytest.mark.parametrize("method", [{}, PAPER], ids=["default", "paper"])
HOUR_US = 3_600_000_000


def upsampled(array, size=SIZE, rate=4, chunk_size=1 << 16, **options):
    """Run, and check the promises that hold for any input."""
    stream = upsample_temporal(stream_of(array, size, chunk_size), rate, **options)
    output = stream.to_array()
    assert (np.diff(output["t"]) >= 0).all()
    assert (output["x"] < size[0]).all() and (output["y"] < size[1]).all() and (output["p"] < 2).all()
    assert not Counter(array.tolist()) - Counter(output.tolist())
    assert len(output) <= rate * len(array) + 1
    assert len(array) == 0 or array["t"][0] <= output["t"][0]
    return output, stream.report


def later(array, by_us):
    moved = array.copy()
    moved["t"] += by_us
    return moved


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(tracking, "_BLOCK_EVENTS", 12_000)


@pytest.mark.parametrize(("motion", "process"), list(itertools.product(MOTIONS, PROCESSES)))
def test_every_combination_keeps_the_input_and_meets_the_rate(motion, process):
    output, report = upsampled(texture()[:15_000], motion=motion, process=process)
    assert len(output) == pytest.approx(60_000, rel=0.02)  # About 1% of the input is noise.
    assert report["achieved_rate"] == len(output) / 15_000
    assert report["main_events"] + report["noise_events"] == 15_000


@both_methods
@pytest.mark.parametrize("rate", [1.03, 1.5, 2, 7.3, 64])
def test_any_rate_is_met(method, rate):
    assert len(added(texture(), rate=rate, **method)) == pytest.approx((rate - 1) * len(texture()), rel=0.03)


@both_methods
def test_rate_one_returns_the_input(method):
    assert np.array_equal(upsampled(texture(), rate=1, **method)[0], texture())


@both_methods
def test_added_only_is_the_output_without_the_input(method):
    events = texture()[:8000]
    output, _ = upsampled(events, **method)
    assert Counter(output.tolist()) == Counter(events.tolist()) + Counter(added(events, **method).tolist())


@both_methods
@pytest.mark.parametrize("window", [{}, {"window_us": 7000}, {"window_events": 2500}])
@pytest.mark.usefixtures("small_blocks")
def test_chunks_and_threads_do_not_change_the_result(method, window):
    def run(chunk_size, threads):
        evsr.set_threads(threads)
        try:
            stream = upsample_temporal(
                stream_of(texture(), SIZE, chunk_size), 3, measure=True, **method, **window
            )
            return stream.to_array().tobytes(), stream.report
        finally:
            evsr.set_threads(None)

    assert run(1 << 20, 1) == run(37, 3)


@both_methods
def test_the_seed_changes_the_new_events(method):
    assert not np.array_equal(added(texture(), seed=1, **method), added(texture(), **method))


@both_methods
@pytest.mark.parametrize("origin_us", [1_700_000_000_000_000, -(10**15)])
def test_the_time_origin_changes_nothing_else(method, origin_us):
    assert np.array_equal(
        added(later(texture(), origin_us), **method), later(added(texture(), **method), origin_us)
    )


@both_methods
@pytest.mark.usefixtures("small_blocks")
def test_seams_leave_no_gap_or_burst(method):
    events = texture(duration_us=200_000)
    edges = events["t"][600:-600:600]  # The last events have none after them to vouch for them.
    counts, _ = np.histogram(added(events, **method)["t"], edges)
    assert counts == pytest.approx(np.full(len(counts), 1800), rel=0.25)


@both_methods
@pytest.mark.parametrize("gap_us", [1_000_000, HOUR_US, 1000 * HOUR_US])
def test_a_silence_stays_silent(method, gap_us):
    part = texture()[:10_000]
    new = added(mixed(part, later(part, gap_us)), **method)
    assert not ((new["t"] > part["t"][-1] + 100) & (new["t"] < gap_us)).any()
    assert np.count_nonzero(new["t"] >= gap_us) == pytest.approx(30_000, rel=0.2)


@both_methods
def test_many_silences_in_a_row_stay_silent(method):
    events = texture().copy()
    events["t"] += np.arange(len(events)) // 1500 * 1_000_000
    new = added(events, **method)
    assert (new["t"] - events["t"][events["t"].searchsorted(new["t"], "right") - 1]).max() < 1000


@both_methods
def test_pure_noise_gains_little_and_says_so(method, caplog):
    output, _ = upsampled(random_events(40_000, SIZE), **method)
    assert len(output) < 1.1 * 40_000
    assert "reached rate 1.0" in caplog.text


@both_methods
@pytest.mark.parametrize(
    ("count", "span_us", "start_us"),
    [(60_000, 20_000_000, -20_000_000), (15_000, 100_000, 0)],
    ids=["after", "beside"],
)
def test_a_scenes_gain_does_not_depend_on_unrelated_noise(method, count, span_us, start_us):
    noise = random_events(count, (200, 240), span_us, start_us)
    noise["x"] += 120
    new = added(mixed(noise, texture()), (320, 240), **method)
    assert np.count_nonzero(new["x"] < 110) == pytest.approx(3 * len(texture()), rel=0.05)
    assert (
        np.count_nonzero(new["x"] >= 110) < 0.1 * count
    )  # The noise has a sharp border, which looks like an edge.


@both_methods
@pytest.mark.parametrize(("columns", "rows"), [(1, 1), (2, 1), (3, 1), (2, 2), (3, 3)])
def test_hot_pixels_are_not_amplified(method, columns, rows):
    k = np.arange(6000)
    stuck = array_of(k * 16, 120 + k % columns, 40 + k // columns % rows, 1)
    new = added(mixed(texture(), stuck), (140, 80), **method)
    assert not (new["x"] > 115).any()


@both_methods
def test_flicker_is_densified_with_its_own_polarity(method):
    new = added(flicker(), **method)
    # With no motion to show, the default method takes some of it for noise.
    assert (0.95 if method else 0.6) < len(new) / (3 * len(flicker())) < 1.05
    assert np.mean((abs(new["x"] - 39.5) < 23) & (abs(new["y"] - 34.5) < 18)) > 0.95
    if not method:
        assert np.mean(new["p"] == new["t"] // 5000 % 2) > 0.9


@both_methods
def test_a_burst_with_one_timestamp_keeps_it(method):
    events = texture()[:20_000].copy()
    events["t"] = 5
    output, _ = upsampled(events, **method)
    assert set(output["t"]) == {5}
    assert len(output) == pytest.approx(80_000, rel=0.05)


@both_methods
@pytest.mark.parametrize("count", [0, 1])
def test_no_event_or_one_comes_back_as_it_is(method, count):
    assert np.array_equal(upsampled(texture()[:count], measure=True, **method)[0], texture()[:count])


@both_methods
def test_the_far_corner_of_the_widest_sensor_works(method):
    events = texture()[:10_000].copy()
    events["x"] += 32_767 - SIZE[0]
    events["y"] += 4096 - SIZE[1]
    output, _ = upsampled(events, (32_767, 4096), **method)
    assert len(output) == pytest.approx(40_000, rel=0.05)
    assert output["x"].min() > 32_600


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    count=st.integers(2, 1500),
    size=st.tuples(st.integers(1, 70), st.integers(1, 70)),
    span_us=st.sampled_from([1, 3, 1000, 10**7, 10**13]),
    rate=st.sampled_from([1.2, 4, 30]),
    motion=st.sampled_from(MOTIONS),
    process=st.sampled_from(PROCESSES),
    window=st.sampled_from([{}, {}, {"window_events": 5}, {"window_us": 2}, {"window_us": 10**15}]),
    threshold=st.sampled_from([1, 2, 5, 10**30]),
)
def test_the_promises_hold_for_any_input(count, size, span_us, rate, motion, process, window, threshold):
    events = random_events(count // (8 if window else 1) + 1, size, span_us, -span_us // 2, seed=count)
    events["x"] = np.minimum(events["x"] // 8 + np.arange(len(events)) // 30, size[0] - 1)
    options = {"motion": motion, "process": process, "main_threshold": threshold, **window}
    _, report = upsampled(events, size, rate, measure=True, **options)
    assert np.isfinite(list(report.values())).all()


def test_sharpness_before_is_that_of_the_signed_image():
    events = texture()[:5000]
    _, report = upsampled(events, motion="none", window_events=5000, measure=True)
    image = np.zeros((SIZE[1] + 2, SIZE[0] + 2))
    np.add.at(image, (events["y"] + 1, events["x"] + 1), 2.0 * events["p"] - 1)
    squares = sum((np.diff(image, axis=axis) ** 2).sum() for axis in (0, 1))
    assert report["variance_before"] == pytest.approx(image[1:-1, 1:-1].var())
    assert report["gradient_before"] == pytest.approx(squares / np.prod(SIZE))


def test_sharpness_after_is_taken_at_the_same_event_count():
    _, report = upsampled(texture(), rate=8, measure=True)
    assert 0.5 < report["variance_after"] / report["variance_before"] < 2


@pytest.mark.parametrize(
    "options",
    [
        {"rate": 0.9},
        {"rate": 64.1},
        {"rate": float("nan")},
        {"motion": "affine"},
        {"process": "cox"},
        {"window_us": 0},
        {"window_events": 2.5},
        {"window_us": 10, "window_events": 10},
        {"main_threshold": 0},
        {"seed": -1},
    ],
)
def test_bad_options_are_refused_before_any_work(options):
    with pytest.raises(UsageError):
        upsample_temporal(stream_of(texture()[:0], SIZE), **options)


def test_importing_does_not_load_numba():
    code = "import sys, evsr.temporal; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@both_methods
@pytest.mark.parametrize(
    "name",
    ["dvs128_pendulum.aedat", "davis346_lab_noise.aedat4", "driving_structured.npy", "nmnist_digit.bin"],
)
def test_real_recordings_meet_the_rate_but_for_their_noise(recordings, name, method):
    """The authors' program crashes on most recordings."""
    stream = evsr.read(recordings / name)
    count = len(Events.join(stream))
    dense = upsample_temporal(stream, 4, **method)
    total = len(Events.join(dense))
    assert 0.95 * (count + 3 * dense.report["main_events"]) < total <= 4 * count
    assert total > 2.5 * count
