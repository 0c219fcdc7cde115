import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evsr.errors import DataError, UsageError
from evsr.events import Events, Stream
from evsr.metrics.rates import RateDifference, dfrf
from tests.streams import array_of, random_events, stream_of

timestamps = st.lists(st.integers(-300, 300), min_size=1, max_size=80).map(lambda t: np.sort(np.array(t)))


def at_times(t, chunk_size=1 << 16):
    return stream_of(array_of(t, 0, 0, 0), (1, 1), chunk_size)


def by_definition(reference, candidate, bin_us):
    edges = np.arange(reference[0], reference[-1] + bin_us + 1, bin_us) - 0.5
    low = np.histogram(reference, edges)[0] / len(reference)
    high = np.histogram(candidate[candidate <= reference[-1]], edges)[0] / len(candidate)
    return 100 * np.sqrt(np.mean((high - low) ** 2)) / low.mean()


def test_a_worked_example():
    # Shares of (1/2, 1/2) against (3/4, 1/4) differ by 1/4, which is half of the mean share.
    assert dfrf(at_times([0, 999]), at_times([0, 1, 2, 600])) == 50


def test_copying_timestamps_costs_exactly_nothing():
    events = random_events(5000, start_us=1_700_000_000_000_000)
    assert dfrf(stream_of(events, (61, 37)), stream_of(events.repeat(9), (183, 111), 777)) == 0


@settings(derandomize=True, deadline=None)
@given(timestamps, timestamps, st.sampled_from([1, 7, 100, 5000]), st.integers(1, 90), st.integers(1, 90))
def test_dfrf_follows_its_definition_wherever_chunks_are_cut(reference, candidate, bin_us, cut_a, cut_b):
    found = dfrf(at_times(reference, cut_a), at_times(candidate, cut_b), bin_us)
    assert found == pytest.approx(by_definition(reference, candidate, bin_us))
    assert found == dfrf(at_times(reference), at_times(candidate), bin_us)


@settings(derandomize=True, deadline=None)
@given(timestamps, timestamps, st.permutations([0, 1] * 5))
def test_either_side_may_be_pushed_ahead(reference, candidate, turns):
    rates = RateDifference(20)
    parts = [np.array_split(reference, 5), np.array_split(candidate, 5)]
    for side in turns:
        (rates.add_reference, rates.add_candidate)[side](parts[side].pop(0))
        rates.percent()
    assert rates.percent() == pytest.approx(by_definition(reference, candidate, 20))


def test_years_of_silence_cost_nothing():
    gap_us = 10**15
    found = dfrf(at_times([0, gap_us - 1]), at_times([0, 0]), 1)
    assert found == pytest.approx(100 * np.sqrt(gap_us / 2))


@pytest.mark.parametrize(
    ("reference", "candidate"),
    [(range(200), range(200)), (range(200), [0]), ([0], range(200)), ([199], range(200))],
)
def test_neither_stream_is_held_in_memory(reference, candidate):
    def seconds(which):
        t, zeros = np.arange(0, 1_000_000, 200), np.zeros(5000)
        return Stream(1, 1, lambda: (Events(t + 1_000_000 * s, zeros, zeros, zeros) for s in which))

    tracemalloc.start()
    dfrf(seconds(reference), seconds(candidate))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1_000_000  # The longer stream's times alone take 8 MB.


def test_an_empty_stream_has_no_dfrf():
    empty = Stream(1, 1, list, "nothing.h5")
    for pair in ((empty, at_times([1])), (at_times([1]), empty)):
        with pytest.raises(DataError, match=r"nothing\.h5: has no events"):
            dfrf(*pair)
    assert RateDifference().percent() is None


@pytest.mark.parametrize("bin_us", [0, -5, 0.5, 2.5, float("nan"), float("inf")])
def test_a_bad_bin_is_refused(bin_us):
    with pytest.raises(UsageError):
        RateDifference(bin_us)


def test_streams_on_different_clocks_are_pointed_out(caplog):
    dfrf(at_times([0, 999]), at_times([999, 5000]))
    assert not caplog.text
    dfrf(at_times([0, 999]), at_times([1000, 5000]))
    assert "none of its 2 events" in caplog.text
