"""The map of pixels and time agrees with where the events went, and frames go there too."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import evsr
from evsr.sides.items import Frame
from evsr.sides.mapping import AxisMap, PixelMap, TimeMap
from evsr.sides.resampling import resampled
from evsr.sides.streams import Sides, SideStream
from tests.streams import array_of, stream_of

SIZE = (24, 18)


def with_frames(stream, *frames, size=SIZE):
    side = SideStream("frames", lambda *_: frames, f"{len(frames)} frames", size)
    return replace(stream, sides=Sides("camera", (side,)))


def scaled(pixels, x, y, size):
    return resampled(Frame(0, pixels), PixelMap.scaling(x, y), size).pixels


@pytest.mark.parametrize("seed", range(20))
def test_frames_and_the_matrix_follow_any_chain_of_flips_and_crops(seed):
    """Each pixel has one event, whose time is the pixel's number and its value in the frame."""
    rng = np.random.default_rng(seed)
    numbers = np.arange(24 * 18, dtype=np.uint16)
    stream = stream_of(array_of(numbers, numbers % 24, numbers // 24, 0), SIZE)
    stream = with_frames(stream, Frame(0, numbers.reshape(18, 24)))
    for _ in range(3):
        flip_x, flip_y, transpose = rng.integers(0, 2, 3)
        stream = evsr.orient(stream, flip_x=flip_x, flip_y=flip_y, transpose=transpose)
        left, top, right, bottom = rng.integers(0, 3, 4).tolist()
        stream = evsr.crop(stream, left, top, stream.width - left - right, stream.height - top - bottom)
    events, [frame] = stream.to_array(), stream.sides.frames[0]
    assert frame.pixels.shape == (stream.height, stream.width)
    assert np.array_equal(frame.pixels[events["y"], events["x"]], events["t"])
    before = np.stack([events["t"] % 24, events["t"] // 24, np.ones(len(events))])
    assert np.array_equal((stream.pixel_matrix @ before)[:2], [events["x"], events["y"]])


def test_whole_numbers_are_pixel_centres_or_corners():
    stream = stream_of(array_of([0], 0, 0, 0), SIZE)
    larger = evsr.crop(stream, 4, 2, 10, 10).derive(stream.chunks, {}, size=(30, 15))
    assert (larger.pixel_matrix @ [7, 5, 1]).tolist() == [(3 + 0.5) * 3 - 0.5, (3 + 0.5) * 1.5 - 0.5, 1]
    assert (larger.pixel_map.matrix(centres=False) @ [14, 12, 1]).tolist() == [30, 15, 1]


def test_time_maps_compose():
    assert TimeMap(100, 200, -100).then(TimeMap(30, 500, 7)) == (130, 200, -93)


@pytest.mark.parametrize("scale", [2, 3, 5, 7])
def test_shrinking_takes_the_mean_of_each_block_and_of_the_part_at_the_edge(scale):
    pixels = np.random.default_rng(0).random((18, 24, 3))
    rows, columns = range(0, 18, scale), range(0, 24, scale)
    means = [[pixels[y : y + scale, x : x + scale].mean((0, 1)) for x in columns] for y in rows]
    assert np.allclose(scaled(pixels, 1 / scale, 1 / scale, (len(columns), len(rows))), means)


def test_shrinking_by_a_fraction_weighs_pixels_by_area():
    assert np.allclose(scaled(np.array([[3.0, 6, 12]]), 2 / 3, 1, (2, 1)), [[4, 10]])


@pytest.mark.parametrize("size", [(48, 36), (72, 54), (37, 61), (25, 18)])
def test_enlarging_is_pillows_bicubic_away_from_the_border(size):
    pixels = np.random.default_rng(0).random((18, 24), np.float32)
    wanted = np.array(Image.fromarray(pixels).resize(size, Image.Resampling.BICUBIC))
    found = scaled(pixels, size[0] / 24, size[1] / 18, size)
    assert np.allclose(found[7:-7, 7:-7], wanted[7:-7, 7:-7], atol=1e-5)


@pytest.mark.parametrize("dtype", ["u1", "u2", "i2"])
def test_overshoot_at_an_edge_is_clipped_and_never_wraps(dtype):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    [row] = scaled(np.array([[low] * 4 + [high] * 4], dtype), 4, 1, (32, 1))
    assert row.dtype == dtype and (row[0], row[-1]) == (low, high) and (np.diff(row.astype(int)) >= 0).all()


def test_a_frame_of_a_region_stays_where_its_pixels_belong():
    frame = Frame(0, np.arange(1, 13, dtype=np.uint8).reshape(3, 4), x=5, y=2)
    turned = resampled(frame, PixelMap(AxisMap(-1, 24), swap=True), (18, 24))
    assert np.array_equal(turned.whole((18, 24)), frame.whole(SIZE)[:, ::-1].T)
    cropped = resampled(frame, PixelMap(AxisMap(1, -6), AxisMap(1, -1)), (10, 3))
    assert (cropped.x, cropped.y, cropped.pixels.tolist()) == (0, 1, [[2, 3, 4], [6, 7, 8]])
    doubled = resampled(frame, PixelMap.scaling(2, 2), (48, 36))
    assert (doubled.x, doubled.y, doubled.pixels.shape) == (10, 4, (6, 8))
    assert resampled(frame, PixelMap(AxisMap(1, -9)), (5, 18)) is None


def test_frames_of_another_sensor_survive_only_while_no_pixel_moves():
    stream = with_frames(stream_of(array_of([0], 0, 0, 0), SIZE), Frame(0, np.zeros((5, 9))), size=(9, 5))
    assert evsr.orient(stream, invert_polarity=True).sides.frames
    assert not evsr.orient(stream, flip_x=True).sides.frames
