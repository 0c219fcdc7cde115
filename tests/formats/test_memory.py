"""Columns and chunks that a program hands over."""

import numpy as np
import pytest

import evsr
from evsr.errors import DataError, UsageError, collect_notices
from tests.streams import random_events, stream_of

SIZE = (61, 37)
EVENTS = random_events(500)
PARTS = [EVENTS[:0], EVENTS[:200], EVENTS[200:201], EVENTS[201:]]


def columns(events):
    return {
        "pol": 2 * events["p"].astype(int) - 1,
        "ys": events["y"].tolist(),
        "t": events["t"],
        "x": events["x"],
    }


def table(events):
    return np.column_stack([events[name].astype(np.int64) for name in "xytp"])


def test_columns_go_by_their_names_and_need_no_notice():
    with collect_notices() as lines:
        assert np.array_equal(evsr.read(columns(EVENTS), sensor=SIZE).to_array(), EVENTS)
    assert lines == []


def test_a_streams_own_columns_are_microseconds_however_unlikely():
    late = random_events(500, start_us=1_700_000_000_000)
    assert np.array_equal(evsr.read(stream_of(late, SIZE).to_columns()).to_array(), late)


@pytest.mark.parametrize("form", [np.copy, columns, table])
def test_chunks_join_up(form):
    once = evsr.read(map(form, PARTS), sensor=SIZE)
    assert once.once and np.array_equal(once.to_array(), EVENTS)
    with pytest.raises(DataError, match="only once"):
        once.to_array()
    again = evsr.read(list(map(form, PARTS)))
    assert (again.width, again.height) == SIZE and np.array_equal(again.to_array(), EVENTS)


def test_an_iterator_is_read_lazily():
    def endless():
        for second in range(10**9):
            yield random_events(50_000, start_us=second * 10**6)

    assert len(evsr.read(endless(), sensor=SIZE, stop_us=1_500_000).to_array()) == 100_000


def test_no_chunks_are_no_events():
    assert len(evsr.read(iter([]), sensor=SIZE).to_array()) == 0
    assert np.array_equal(evsr.read(iter(stream_of(EVENTS, SIZE, 7)), sensor=SIZE).to_array(), EVENTS)


@pytest.mark.parametrize(
    ("events", "kind", "words"),
    [
        (iter(PARTS), UsageError, "sensor="),
        (7, UsageError, "not int"),
        ({**columns(EVENTS), "x": EVENTS["x"][1:]}, DataError, "differ in length"),
        ([EVENTS, table(EVENTS)], DataError, "other columns"),
        ([columns(EVENTS[:9]), {**columns(EVENTS[9:]), "x": -np.ones(491)}], DataError, "x is -1"),
    ],
)
def test_what_cannot_be_events_is_refused(events, kind, words):
    with pytest.raises(kind, match=words):
        evsr.read(events).to_array()
