import numpy as np
import pytest

import evsr
from evsr.formats.base import ReadOptions
from evsr.formats.reading import Timing, open_stream
from tests.streams import array_of, random_events, stream_of


@pytest.mark.parametrize(("count", "chunk_size"), [(0, 1), (100, 7), (100, 100)])
def test_columns_are_signed_contiguous_and_the_callers_own(count, chunk_size):
    array = random_events(count, (32_767, 9))
    stream = stream_of(array, (32_767, 9), chunk_size)
    for name, column in stream.to_columns().items():
        assert np.array_equal(column, array[name]) and column.dtype.kind == "i" and column.flags.carray
        column[:] = 0
    assert np.array_equal(stream.to_array(), array) and list(stream.to_columns()) == list("txyp")


def on_own_clock(**timing):
    events = array_of([-30, -10, 0, 15, 40], 0, 0, 0)
    return open_stream(events, ReadOptions(sensor=(2, 2)), Timing(**timing, absolute_time=True))


@pytest.mark.parametrize(
    ("timing", "kept"),
    [
        ({}, [-30, -10, 0, 15, 40]),
        ({"start_us": 0}, [0, 15, 40]),
        ({"stop_us": 0}, [-30, -10]),
        ({"start_us": -10, "stop_us": 40}, [-10, 0, 15]),
        ({"start_us": 10, "zero_time": True}, [5, 30]),
        ({"stop_us": 15, "zero_time": True}, [0, 20, 30]),
        ({"start_us": 10**30}, []),
    ],
)
def test_absolute_time_counts_from_the_clocks_zero(timing, kept):
    assert on_own_clock(**timing).to_array()["t"].tolist() == kept


@pytest.mark.parametrize(("timing", "start_us"), [({}, -50), ({"start_us": 27}, 25)])
def test_an_absolute_grid_lies_on_multiples_of_the_window(timing, start_us):
    stream = on_own_clock(**timing)
    assert stream.grid_start_us(int(next(iter(stream)).t[0]), 25) == start_us


def test_an_absolute_range_must_not_be_empty():
    with pytest.raises(evsr.UsageError, match="later"):
        on_own_clock(start_us=-5, stop_us=-5)
