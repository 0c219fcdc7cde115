import runpy
import tracemalloc
from collections import Counter

import numpy as np
import pytest

from evsr.errors import DataError
from evsr.metrics.comparison import compare
from tests.streams import array_of, random_events, stream_of

SIZE = (4, 3)


def inner_products(a, b):
    """Every pair of events at one pixel and polarity, under each of the three kernels."""
    same = np.all([a[name][:, None] == b[name] for name in "xyp"], axis=0)
    apart_us = np.abs(a["t"][:, None] - b["t"])[same]
    return np.array([np.exp(-apart_us / tau_us).sum() for tau_us in (1e3, 1e4, 1e5)])


def squared_difference(a, b):
    difference = Counter(a)
    difference.subtract(b)
    return sum(value**2 for value in difference.values())


@pytest.mark.parametrize("start_us", [0, -70_000, 1_700_000_000_000_123])
@pytest.mark.parametrize("span_us", [3000, 200_000, 30_000_000])
def test_distances_follow_their_definitions(start_us, span_us):
    a, b = (random_events(n, SIZE, span_us, start_us, seed=n) for n in (400, 300))
    found = compare(stream_of(a, SIZE), stream_of(b, SIZE))
    assert (found["truth_events"], found["candidate_events"]) == (400, 300)

    aa, ab, bb = inner_products(a, a), inner_products(a, b), inner_products(b, b)
    assert found["van_rossum_error"] == pytest.approx(np.sqrt((aa - 2 * ab + bb) / aa).mean())
    assert found["van_rossum_cosine"] == pytest.approx((ab / np.sqrt(aa * bb)).mean())

    places = [[row[1:] for row in events.tolist()] for events in (a, b)]
    assert found["count_map_rmse"] == pytest.approx(np.sqrt(squared_difference(*places) / 24))

    voxels = [{(t // 1000, *place) for t, *place in events.tolist()} for events in (a, b)]
    blocks = [[(ms // 50, *place) for ms, *place in side] for side in voxels]
    squares = squared_difference(*voxels) + squared_difference(*blocks)
    pixels = len({place[:2] for place in places[0]})
    assert found["iccv_rmse"] == pytest.approx(np.sqrt(squares / (np.ptp(a["t"] // 1000) * pixels)))


def test_a_stream_is_at_no_distance_from_itself():
    events = random_events(3000, SIZE, 5000)
    found = compare(stream_of(events, SIZE, 100), stream_of(events, SIZE, 37))
    assert found.pop("van_rossum_cosine") == pytest.approx(1)
    assert list(found.values()) == [3000, 3000, 0, 0, 0, 0]


def test_chunk_sizes_do_not_change_a_digit():
    a, b = (random_events(500, SIZE, 300, seed=seed) for seed in (1, 2))
    whole = compare(stream_of(a, SIZE), stream_of(b, SIZE))
    for cut_a, cut_b in [(1, 2), (3, 500), (500, 1)]:
        assert compare(stream_of(a, SIZE, cut_a), stream_of(b, SIZE, cut_b)) == whole


def test_empty_streams_leave_undefined_distances_out():
    events = random_events(100, SIZE)
    some, none = stream_of(events, SIZE), stream_of(events[:0], (1, 1))
    found = compare(some, none)
    assert (found["van_rossum_error"], found["van_rossum_cosine"], found["dfrf_percent"]) == (1, 0, None)
    for found in (compare(none, some), compare(none, none)):
        assert {found[key] for key in ("van_rossum_error", "van_rossum_cosine", "iccv_rmse")} == {None}


def test_a_size_rounded_up_by_downscale_is_compared_quietly(caplog):
    truth, candidate = array_of([0], 4, 4, 1), array_of([0, 0], [4, 7], [4, 7], 1)
    found = compare(stream_of(truth, (5, 5)), stream_of(candidate, (8, 8)))
    assert found["van_rossum_error"] == 1
    assert not caplog.messages


def test_other_sizes_are_compared_from_the_corner_and_other_scales_refused(caplog):
    events = random_events(100)
    assert compare(stream_of(events, (61, 37)), stream_of(events, (80, 37)))["van_rossum_error"] == 0
    assert "top left" in caplog.text
    for sizes in [((61, 37), (122, 74)), ((122, 74), (61, 37))]:
        with pytest.raises(DataError, match="downscale"):
            compare(*(stream_of(events, size) for size in sizes))


def test_a_real_scene_scores_as_with_the_reference_implementation(shared):
    reference = runpy.run_path(str(shared / "score" / "distances.py"))
    scene = np.load(shared / "score" / "data" / "scenes" / "dvs128_phone.npz")
    truth = np.stack([scene[name][:30_000].astype(np.int64) for name in "txyp"], axis=1)
    candidate = (truth[::2] + np.array([700, 0, 0, 0])) ^ [0, 1, 0, 0]
    found = compare(*(stream_of(array_of(*rows.T), (128, 128), 4096) for rows in (truth, candidate)))
    assert found["dfrf_percent"] == pytest.approx(reference["dfrf"](truth, candidate))
    for key, name in [
        ("van_rossum_error", "error"),
        ("van_rossum_cosine", "match"),
        ("iccv_rmse", "stream_rmse"),
    ]:
        assert found[key] == pytest.approx(reference[name](candidate, truth))


def test_memory_follows_the_pixels_that_fire():
    size = 4000, 3000
    truth, candidate = (stream_of(random_events(50_000, size, seed=seed), size, 999) for seed in (0, 1))
    compare(truth, candidate)
    tracemalloc.start()
    compare(truth, candidate)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * 4000 * 3000 + 250 * 100_000
