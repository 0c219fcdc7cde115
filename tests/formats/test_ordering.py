import numpy as np
import pytest

import evsr
from evsr.formats import ordering
from tests.streams import array_of, random_events

SIZE = (61, 37)
CUTS = [1, 3, 17, 1000, 100_000]


def read(array, **options):
    return evsr.read(array, sensor=SIZE, **options).to_array()


def stably_sorted(array):
    return array[np.argsort(array["t"], kind="stable")]


@pytest.mark.parametrize("chunk_size", CUTS)
@pytest.mark.parametrize("fault", ["strays", "jitter", "swapped packets", "early glitch"])
def test_strays_are_put_in_order_and_counted(fault, chunk_size, caplog):
    rng = np.random.default_rng(1)
    array = random_events(2000, span_us=5_000_000)
    if fault == "strays":
        array["t"][rng.choice(2000, 30)] -= rng.integers(1, 900_000, 30)
    elif fault == "jitter":
        array["t"] += rng.integers(-20_000, 20_000, 2000)
    elif fault == "swapped packets":
        array[500:700] = np.concatenate([array[600:700], array[500:600]])
    else:
        array["t"][900] += 1_000_000
    late = (array["t"] < np.maximum.accumulate(array["t"])).sum()
    assert np.array_equal(read(array, chunk_size=chunk_size), stably_sorted(array))
    assert f"put {late:,} late events in order" in caplog.text


@pytest.mark.parametrize("chunk_size", CUTS)
def test_two_seconds_is_the_limit_for_a_stray(chunk_size):
    t = np.arange(100) * 100_000
    t[60] = t[59] - 2_000_000
    assert np.array_equal(read(array_of(t, 0, 0, 0), chunk_size=chunk_size)["t"], np.sort(t))
    t[60] -= 1
    with pytest.raises(evsr.DataError, match=r"event 60 .*--disorder join.*--disorder sort"):
        read(array_of(t, 0, 0, 0), chunk_size=chunk_size)


@pytest.mark.parametrize("chunk_size", CUTS)
def test_the_limit_in_events_does_not_depend_on_chunks(chunk_size, monkeypatch):
    monkeypatch.setattr(ordering, "LATE_EVENTS", 50)
    t = np.arange(300) * 2
    t[200] = t[150] - 1
    assert np.array_equal(read(array_of(t, 0, 0, 0), chunk_size=chunk_size)["t"], np.sort(t))
    t[200] = t[149] - 1
    with pytest.raises(evsr.DataError, match="event 200 "):
        read(array_of(t, 0, 0, 0), chunk_size=chunk_size)


@pytest.mark.parametrize("chunk_size", CUTS)
@pytest.mark.parametrize("spans_us", [(500_000, 900_000), (500_000, 200_000), (9_000_000, 9_000_000)])
def test_a_restarted_clock_is_refused_or_joined_never_interleaved(spans_us, chunk_size):
    first, second = (random_events(500, span_us=span, seed=span) for span in spans_us)
    both = np.concatenate([first, second])
    with pytest.raises(evsr.DataError, match=r"event 500 .*--disorder join"):
        read(both, chunk_size=chunk_size)
    second["t"] += first["t"][-1] + 1 - second["t"][0]
    assert np.array_equal(read(both, chunk_size=chunk_size, disorder="join"), np.concatenate([first, second]))


@pytest.mark.parametrize("span_us", [5, 10**9])
def test_the_sort_on_disk_is_stable_across_many_runs(span_us, monkeypatch):
    monkeypatch.setattr(ordering, "SORT_EVENTS", 300)
    array = np.random.default_rng(0).permutation(random_events(2000, span_us=span_us))
    assert np.array_equal(read(array, disorder="sort"), stably_sorted(array))


@pytest.mark.parametrize("chunk_size", CUTS)
@pytest.mark.parametrize(
    ("first", "second"),
    [
        (np.arange(5) * 20_000, np.arange(5) * 20_000 + 7),
        (np.arange(30) * 20_000, np.arange(8) * 20_000 + 7),
        (np.arange(8) * 20_000, np.arange(30) * 20_000 + 7),
        (np.arange(200), np.arange(200)),
        (np.arange(200) * 100, np.append(np.arange(100) * 100, 1_000_000)),
    ],
    ids=["5 and 5", "30 and 8", "8 and 30", "within a millisecond", "then silence"],
)
def test_a_short_part_is_a_restart_too(first, second, chunk_size):
    both = array_of(np.concatenate([first, second]), 0, 0, 0)
    with pytest.raises(evsr.DataError, match=f"event {len(first)} and runs on"):
        read(both, chunk_size=chunk_size)
    joined = np.concatenate([first, second - second[0] + first[-1] + 1])
    assert np.array_equal(read(both, chunk_size=chunk_size, disorder="join")["t"], joined)


def delayed(t, late, to):
    """`t`, with the events at `late` arriving just before index `to`."""
    arrival = np.arange(len(t), dtype=float)
    arrival[late] = to - 0.5
    return t[np.argsort(arrival, kind="stable")]


STEADY = np.arange(1000) * 100
LATE_BLOCKS = {
    "overtaken by a few": delayed(STEADY, slice(300, 500), 510),
    "at the end": delayed(STEADY, slice(800, 850), 1000),
    "from the start": delayed(STEADY, slice(1, 50), 200),
    "gathered strays": delayed(STEADY, slice(200, 600, 10), 600),
    "stamped too early": STEADY - 5000 * (np.arange(1000) // 40 == 10),
}


@pytest.mark.parametrize("chunk_size", CUTS)
@pytest.mark.parametrize("t", LATE_BLOCKS.values(), ids=LATE_BLOCKS)
def test_a_late_block_is_not_a_restart(t, chunk_size):
    assert np.array_equal(read(array_of(t, 0, 0, 0), chunk_size=chunk_size)["t"], np.sort(t))


def test_start_does_not_skip_the_first_of_two_parts():
    both = array_of(np.concatenate([np.arange(200_000), np.arange(210_000)]) * 100, 0, 0, 0)
    with pytest.raises(evsr.DataError, match="event 200000 "):
        read(both, start_us=10_000_000)
