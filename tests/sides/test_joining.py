from itertools import pairwise

import numpy as np
import pytest

import evsr
from evsr.sides.items import TRIGGER_DTYPE, Frame
from evsr.sides.joining import joined
from evsr.sides.mapping import TimeMap
from evsr.sides.streams import Sides, SideStream


def sides_of(times_us, mark):
    triggers = np.array([(t, mark) for t in times_us], TRIGGER_DTYPE)
    frames = [Frame(t, np.full((1, 1), mark)) for t in times_us]
    return Sides(
        frames=(SideStream("frames", lambda *_: frames, f"{len(frames):,} frames", (1, 1)),),
        triggers=(SideStream("triggers", lambda *_: np.array_split(triggers, 4), "any triggers"),),
    )


@pytest.mark.parametrize("seed", range(10))
def test_joining_is_a_stable_sort_by_time(seed):
    rng = np.random.default_rng(seed)
    times = [sorted(rng.integers(20, size=rng.integers(1, 15)) + rng.integers(30)) for _ in range(4)]
    wanted = sorted((t, mark) for mark, part in enumerate(times) for t in part)
    whole = joined([Sides(), *map(sides_of, times, range(4), strict=False), sides_of([], 9)])
    assert np.concatenate(list(whole.triggers[0])).tolist() == wanted
    assert [(frame.t_us, frame.pixels[0, 0]) for frame in whole.frames[0]] == wanted
    assert [side.described for side in whole] == [f"{len(wanted)} frames", "any triggers"]


def test_consecutive_recordings_are_open_one_at_a_time():
    reading, most = set(), []

    def part(number):
        def read(*_):
            reading.add(number)
            most.append(len(reading))
            try:
                yield from (Frame(10 * number + k, np.zeros((1, 1))) for k in range(3))
            finally:
                reading.remove(number)

        return Sides(frames=(SideStream("frames", read),))

    assert len(list(joined(list(map(part, range(50)))).frames[0])) == 150 and max(most) == 1


def test_a_real_recording_cut_and_joined_in_any_order_is_as_it_was(recordings):
    stream = evsr.read(recordings / "davis346_street_cars.aedat4")
    cuts_us = [0, *(stream.to_array()["t"][::20_000]).tolist(), 1 << 61]
    parts = [stream.sides.retimed(lambda span=span: TimeMap(*span)) for span in pairwise(cuts_us)]
    whole = joined(parts[::-1])
    assert whole.camera == "DAVIS346_00000002"
    assert np.array_equal(np.concatenate(list(whole.imu[0])), np.concatenate(list(stream.sides.imu[0])))
    assert [frame.t_us for frame in whole.frames[0]] == [frame.t_us for frame in stream.sides.frames[0]]
