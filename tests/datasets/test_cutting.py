"""Splitting and joining, from Python."""

from dataclasses import replace

import numpy as np
import pytest

import evsr
from evsr.sides.items import TRIGGER_DTYPE
from evsr.sides.streams import Sides, SideStream
from tests.streams import array_of, random_events, stream_of

SIZE = (61, 37)


def between(events, start_us, stop_us):
    return events[(events["t"] >= start_us) & (events["t"] < stop_us)]


def counted(stream):
    passes = []
    return replace(stream, chunks=lambda: passes.append(1) or stream), passes


def with_triggers(stream, times):
    triggers = np.array([(t, 1) for t in times], TRIGGER_DTYPE)
    return replace(stream, sides=Sides(triggers=(SideStream("triggers", lambda *_: [triggers], "some"),)))


def trigger_times(stream):
    return [t for samples in stream.sides.triggers[0] for t in samples["t"].tolist()]


@pytest.mark.parametrize("seed", range(12))
def test_labels_in_any_order_and_overlap_are_cut_in_one_pass(seed):
    rng = np.random.default_rng(seed)
    events = random_events(600, span_us=400, start_us=-100, seed=seed)
    stream, passes = counted(stream_of(events, SIZE, int(rng.choice([1, 7, 50, 1000]))))
    labels = [
        (n, int(at), int(at + rng.integers(1, 200))) for n, at in enumerate(rng.integers(-200, 350, 15))
    ]
    skipped = set(rng.integers(0, 15, 3))
    found = {
        c.label: c.events.to_array().tolist()
        for c in evsr.split(stream, labels=labels)
        if c.number not in skipped
    }
    expected = {str(n): between(events, *span).tolist() for n, *span in labels if n not in skipped}
    assert found == {name: rows for name, rows in expected.items() if rows}
    assert len(passes) == 1


def test_clips_can_be_kept_and_read_later_but_not_left_half_read():
    events = random_events(500, span_us=1000)
    clips = evsr.split(stream_of(events, SIZE, 20), every_us=300)
    for clip in reversed(list(clips)):
        assert np.array_equal(clip.events, between(events, clip.start_us, clip.stop_us))
    each = iter(clips)
    next(begun := iter(next(each).events))
    next(each)
    with pytest.raises(evsr.UsageError, match="in turn"):
        next(begun)


def test_silence_gives_no_clips_and_loses_no_side_items():
    events = array_of([105, 110, 10**12, 10**12 + 1], 0, 0, 0)
    times = [3, 106, 5000, 10**12, 10**13]
    clips = list(evsr.split(with_triggers(stream_of(events, SIZE, 1), times), every_us=100))
    assert [(clip.number, clip.start_us) for clip in clips] == [(0, 105), (10**10 - 2, 10**12 - 95)]
    assert trigger_times(evsr.concat([clip.events for clip in clips])) == times


def test_the_grid_follows_absolute_time_and_zero_time_is_each_clips_own():
    stream = evsr.read(array_of([130, 199, 200, 450], 0, 0, 0), sensor=SIZE, absolute_time=True)
    clips = evsr.split(stream, every_us=100, zero_time=True)
    assert [(c.start_us, c.events.to_array()["t"].tolist()) for c in clips] == [
        (100, [30, 99]),
        (200, [0]),
        (400, [50]),
    ]


def test_labels_stay_on_the_files_clock_and_a_wrong_clock_is_an_error():
    stream = evsr.read(array_of([1000, 1010, 1020], [1, 2, 3], 0, 0), sensor=SIZE, zero_time=True)
    (clip,) = evsr.split(stream, labels=[("a", 1005, 1015)])
    assert clip.events.to_array().tolist() == [(10, 2, 0, 0)]
    with pytest.raises(evsr.DataError, match="no events in any label"):
        list(evsr.split(stream, labels=[("a", 5, 15)]))


@pytest.mark.parametrize("seed", range(12))
def test_merging_is_a_stable_sort_wherever_chunks_are_cut(seed):
    rng = np.random.default_rng(seed)
    parts = [
        random_events(rng.integers(0, 80), SIZE, 30, rng.integers(0, 90), seed=9 * seed + n) for n in range(5)
    ]
    streams = [stream_of(part, SIZE, int(rng.choice([1, 6, 1000]))) for part in parts]
    everything = np.concatenate(parts)
    assert np.array_equal(evsr.concat(streams), everything[np.argsort(everything["t"], kind="stable")])


def test_only_overlapping_inputs_are_open_together():
    open_now, most = set(), []

    def slice_number(number):
        def chunks():
            open_now.add(number)
            most.append(len(open_now))
            try:
                yield from stream_of(random_events(30, span_us=100, start_us=100 * number), SIZE, 10)
            finally:
                open_now.discard(number)

        return evsr.Stream(*SIZE, chunks)

    assert len(evsr.concat(map(slice_number, range(50))).to_array()) == 1500
    assert max(most) <= 2


def test_end_to_end_moves_events_and_side_items_alike():
    first = with_triggers(stream_of(array_of([50, 60], 0, 0, 0), SIZE), [55])
    second = with_triggers(stream_of(array_of([7, 9], 0, 0, 0), SIZE, 1), [8])
    joined = evsr.concat([first, stream_of(array_of([], 0, 0, 0), SIZE), second, first], end_to_end=True)
    assert trigger_times(joined) == [55, 62, 69]
    assert joined.to_array()["t"].tolist() == [50, 60, 61, 63, 64, 74]


def test_sensors_must_agree_but_an_extent_need_only_fit():
    small, large = array_of([1], 3, 9, 0), array_of([2], 20, 2, 0)
    joined = evsr.concat([small, large])
    assert (joined.width, joined.height) == (21, 10)
    assert evsr.concat([small, stream_of(large, SIZE)]).width == 61
    for other in (stream_of(small, (60, 37)), array_of([1], 61, 0, 0)):
        with pytest.raises(evsr.DataError, match="one sensor"):
            evsr.concat([stream_of(large, SIZE), other])
