import numpy as np
import pytest

from evsr.events import Events
from evsr.windows import batches, padded, windows
from tests.streams import array_of, random_events, stream_of

SIZE = (61, 37)
CUTS = [1, 2, 3, 50, 10_000]


@pytest.mark.parametrize("chunk_size", CUTS)
def test_batches_are_cut_by_index_alone(chunk_size):
    array = random_events(103)
    found = list(batches(stream_of(array, SIZE, chunk_size), 10))
    assert [len(batch) for batch in found] == [10] * 10 + [3]
    assert np.array_equal(Events.join(found).to_array(), array)


@pytest.mark.parametrize("chunk_size", CUTS)
@pytest.mark.parametrize("margin", [0, 4, 25])
def test_padding_is_the_neighbouring_events(chunk_size, margin):
    array = random_events(103)
    found = list(padded(stream_of(array, SIZE, chunk_size), 10, margin))
    assert len(found) == 11
    for at, batch in zip(range(0, 103, 10), found, strict=True):
        assert np.array_equal(batch.events.to_array(), array[max(0, at - margin) : at + 10 + margin])
        assert np.array_equal(batch.events[batch.first : batch.last].to_array(), array[at : at + 10])


@pytest.mark.parametrize("chunk_size", CUTS)
def test_windows_skip_silence_and_split_bursts(chunk_size):
    t = [5, 7, 14, 15, 10**12 + 6, 10**12 + 8, 10**12 + 8, 10**12 + 8, 10**12 + 9]
    found = windows(stream_of(array_of(t, 0, 0, 0), SIZE, chunk_size), 10, 3)
    assert [(w.start_us, w.stop_us, len(w.events)) for w in found] == [
        (5, 15, 3),
        (15, 25, 1),
        (10**12 + 5, 10**12 + 9, 3),
        (10**12 + 8, 10**12 + 10, 2),
    ]
