import numpy as np
import pytest

from evsr.events import Events
from evsr.spatial.copying import upscale
from tests.streams import array_of, random_events, stream_of

SIZE = (12, 10)


def copied(events, size, gain, seed=0, chunk_size=1 << 16):
    return Events.join(upscale(stream_of(events, SIZE, chunk_size), size, gain, seed)).to_array()


def test_at_full_gain_every_new_pixel_repeats_its_old_one():
    events = random_events(300, SIZE)
    expected = [
        (t, 3 * x + dx, 3 * y + dy, p) for t, x, y, p in events.tolist() for dy in range(3) for dx in range(3)
    ]
    assert copied(events, (36, 30), 9).tolist() == expected


def test_at_gain_one_each_polarity_takes_its_own_turns():
    events = array_of(np.arange(6), 1, 2, [1, 1, 0, 1, 1, 1])
    places = [(2, 4), (3, 4), (2, 4), (2, 5), (3, 5), (2, 4)]
    assert copied(events, (24, 20), 1)[["x", "y"]].tolist() == places
    assert copied(events, (24, 20), 1, seed=1)[["x", "y"]].tolist()[0] == (3, 4)


@pytest.mark.parametrize(("size", "gain"), [((18, 15), 2.25), ((31, 13), 1.7), ((13, 80), 7.3)])
def test_any_size_is_covered_evenly_with_the_exact_total_wherever_chunks_are_cut(size, gain):
    events = random_events(240_000, SIZE)
    result = copied(events, size, gain)
    assert len(result) == round(gain * len(events))
    assert np.array_equal(result, copied(events, size, gain, chunk_size=9973))
    counts = np.bincount(result["y"].astype(int) * size[0] + result["x"], minlength=size[0] * size[1])
    assert len(counts) == size[0] * size[1] and counts.std() < 0.05 * counts.mean()
