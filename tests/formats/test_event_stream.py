"""Event Stream, against its specification."""

import numpy as np
import pytest

import evsr
from tests.formats.layouts import es_event, event_stream
from tests.formats.reads import read_in_any_chunks, write_with_faery
from tests.streams import random_events


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.es"


def test_255_and_254_are_filler_only_between_events(path):
    body = b"\xff" * 9 + es_event(1, 255, 254, 1) + b"\xff\xfe\xfe\xff" + es_event(126, 510, 255, 0)
    rows = [(9 * 127 + 1, 255, 45, 1), (11 * 127 + 127, 510, 44, 0), (11 * 127 + 127, 0, 299, 1)]
    assert read_in_any_chunks(path, event_stream(body + es_event(0, 0, 0, 1) + b"\xff")) == (rows, (600, 300))


@pytest.mark.parametrize(("x", "stored_y"), [(0xFFFF, 0), (0, 300), (0, 0xFFFF), (0xFEFF, 0xFFFE)])
def test_an_event_off_the_sensor_is_dropped_alone(path, x, stored_y):
    data = event_stream(es_event(1, x, stored_y, 1) + b"\xff" + es_event(1, 2, 3, 0))
    assert read_in_any_chunks(path, data, salvage=True, sensor=(999, 999))[0] == [(129, 2, 296, 0)]


def test_a_long_sparse_file_is_the_same_once_the_loop_is_compiled(path):
    array = random_events(500_000, (600, 300), span_us=500_000_000)
    write_with_faery(array, (600, 300), path, zero_t0=False)
    assert np.array_equal(evsr.read(path).to_array(), array)


@pytest.mark.parametrize(
    ("data", "said"), [(event_stream(b"", kind=2), "ATIS"), (event_stream(b"", major=1), "1")]
)
def test_other_types_and_versions_are_refused(path, data, said):
    with pytest.raises(evsr.DataError, match=f"(holds|version) {said}"):
        read_in_any_chunks(path, data)


def test_a_height_of_0_is_refused_even_with_a_sensor(path):
    with pytest.raises(evsr.DataError, match="height of 0"):
        read_in_any_chunks(path, event_stream(es_event(1, 2, 3, 1), (9, 0)), sensor=(9, 9))
