"""The default spatial method, as users see it."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import evsr
from evsr.errors import DataError
from evsr.events import Events, Stream
from evsr.models import save_model, shipped_model
from evsr.spatial import downscale, upscale_spatial
from evsr.training import scenes
from evsr.training.simulator import TYPICAL, Sensor, record
from tests.spatial.learned.copying import copied
from tests.streams import array_of, random_events, stream_of

SIZE = (96, 72)
HOUR_US = 3_600_000_000


@cache
def watched(scale, sensor=TYPICAL):
    """One scene, at `1 / scale` of full resolution."""
    scene = scenes.moving_texture(SIZE, (110, -45), spin_hz=0.05, seed=9001)
    return record(scene, 250_000, sensor, (SIZE[0] // scale, SIZE[1] // scale), seed=scale)


def error(truth, candidate):
    return evsr.compare(truth, candidate)["van_rossum_error"]


def count_map(events, width, height):
    return np.bincount(events["y"].astype(int) * width + events["x"], None, width * height).reshape(
        height, -1
    )


@pytest.mark.parametrize("scale", [2, 3, 4, 6, 8])
def test_restoring_a_shrunk_recording_beats_copying(scale):
    low = downscale(watched(1), scale)
    restored = upscale_spatial(low, scale, gain=1)
    assert error(watched(1), restored) < 0.97 * error(watched(1), copied(low, scale, 1))
    assert np.array_equal(downscale(restored, scale).to_array(), low.to_array())


@pytest.mark.parametrize("scale", [2, 3, 4])
@pytest.mark.parametrize(("sensor", "most"), [(Sensor(mismatch=0.05), 0.93), (TYPICAL, 0.97)])
def test_a_coarse_sensor_comes_nearer_a_fine_one_than_by_copying(scale, sensor, most):
    fine, coarse = watched(1, sensor), watched(scale, sensor)
    assert error(fine, upscale_spatial(coarse, scale)) < most * error(fine, copied(coarse, scale, scale**2))


@pytest.mark.parametrize("stretch", [0.05, 50])
def test_the_same_scene_at_another_speed_gives_the_same_picture(stretch):
    def picture(events):
        return count_map(upscale_spatial(stream_of(events, (48, 36))).to_array(), *SIZE).ravel()

    events = watched(2, Sensor()).to_array()
    stretched = array_of(events["t"] * stretch, events["x"], events["y"], events["p"])
    blocks = np.kron(count_map(events, 48, 36), np.ones((2, 2))).ravel()
    assert np.corrcoef(picture(events) - blocks, picture(stretched) - blocks)[0, 1] > 0.9


@pytest.mark.parametrize("scale", [2, 3, 4, 8])
@pytest.mark.parametrize("per_new_pixel", [None, 0.5, 1, 2.5])
@pytest.mark.parametrize("scene", ["texture", "edge", "noise"])
def test_no_place_in_the_pixel_is_favoured(scale, per_new_pixel, scene):
    if scene == "noise":
        stream = stream_of(random_events(20_000, (48, 36), 20_000_000), (48, 36))
    else:
        stream = watched(1) if scene == "texture" else edge((100, 35), depth=2.3)
    gain = 1 if per_new_pixel is None else per_new_pixel * scale**2
    events = upscale_spatial(stream, scale, gain=gain).to_array()
    events["x"] %= scale
    events["y"] %= scale
    counts = count_map(events, scale, scale)
    assert np.abs(counts - counts.mean()).max() < 0.05 * counts.mean() + 60


@cache
def edge(velocity, size=(40, 30), depth=1.1):
    start = tuple(-1 if speed >= 0 else side + 1 for speed, side in zip(velocity, size, strict=True))
    return record(scenes.moving_edge(size, velocity, start, depth), 600_000, Sensor(mismatch=0.02))


def mean_times(stream):
    """In the middle of the sensor, where the whole neighbourhood is known."""
    events = stream.to_array()
    pixel = events["y"].astype(int) * stream.width + events["x"]
    sums, counts = (
        np.bincount(pixel, weights, stream.width * stream.height) for weights in (events["t"], None)
    )
    middle = np.s_[stream.height // 5 : -stream.height // 5, stream.width // 5 : -stream.width // 5]
    assert counts.reshape(stream.height, -1)[middle].all()
    return (sums / np.maximum(counts, 1)).reshape(stream.height, -1)[middle]


@pytest.mark.parametrize("scale", [2, 4])
@pytest.mark.parametrize("velocity", [(100, 0), (0, -100), (-80, 60), (95, 30)])
def test_a_moving_edge_crosses_the_new_pixels_in_order(scale, velocity):
    times = mean_times(upscale_spatial(edge(velocity), scale))
    axis = int(abs(velocity[0]) > abs(velocity[1]))
    assert (np.diff(times, axis=axis) * velocity[1 - axis] > 0).mean() > 0.97


@pytest.mark.parametrize("scale", [2, 4])
def test_a_slanted_edge_is_straight_not_a_staircase(scale):
    def roughness(stream):
        times = mean_times(stream)
        y, x = np.indices(times.shape) / scale
        return (times - (95 * x + 30 * y) / (95**2 + 30**2) * 1e6).std()

    low = edge((95, 30))
    assert roughness(upscale_spatial(low, scale)) < 0.3 * roughness(copied(low, scale, scale**2))


def test_an_edge_that_fires_each_pixel_once_and_at_once_still_crosses_in_order():
    x, y = np.divmod(np.arange(40 * 30), 30)
    times = mean_times(upscale_spatial(stream_of(array_of(5000 * x, x, y, 1), (40, 30))))
    assert (np.diff(times.mean(axis=0)) > 0).all()


def test_the_rate_curve_is_kept_across_every_seam():
    rng = np.random.default_rng(0)
    events = random_events(600_000, SIZE, 600_000)
    events = events[rng.random(len(events)) < 0.6 + 0.4 * np.sign(np.sin(events["t"] / 700))]
    stream = stream_of(events, SIZE)
    assert evsr.dfrf(stream, upscale_spatial(stream)) < 4.4


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    count=st.sampled_from([0, 1, 2, 7, 300, 2500]),
    size=st.sampled_from([(1, 1), (2, 9), (61, 37)]),
    span_us=st.sampled_from([1, 1000, 1_000_000, 1000 * HOUR_US]),
    start_us=st.sampled_from([0, -(10**9), 1_700_000_000_000_000]),
    scale=st.integers(2, 8),
    gain=st.sampled_from([0.001, 0.4, 1, 1.01, 2.7, 4, 64, 256]),
)
def test_any_input_gives_the_exact_count_in_order_within_its_pixels_and_span(
    count, size, span_us, start_us, scale, gain
):
    events = random_events(count, size, span_us, start_us)
    result = upscale_spatial(stream_of(events, size), scale, gain=gain)
    new = downscale(result, scale).to_array()
    assert len(new) == round(gain * count)
    assert (np.diff(new["t"]) >= 0).all()
    assert set(new[["x", "y", "p"]].tolist()) <= set(events[["x", "y", "p"]].tolist())
    assert not len(new) or events["t"][0] <= new["t"][0] <= new["t"][-1] <= events["t"][-1]


@pytest.mark.parametrize("silence_us", [HOUR_US, 1_700_000_000_000_000])
def test_no_event_lands_in_a_silence_or_crosses_it(silence_us):
    before = watched(2).to_array()
    after = array_of(before["t"] + silence_us, before["x"] + 48, before["y"], before["p"])
    new = upscale_spatial(stream_of(np.concatenate([before, after]), (96, 36))).to_array()
    assert new["t"][new["x"] < 96].max() <= before["t"][-1] + 250
    assert new["t"][new["x"] >= 96].min() >= after["t"][0]


@pytest.mark.parametrize("scale", [2, 3, 8])
def test_every_input_event_is_represented_at_the_default_gain(scale):
    stream = record(scenes.opposite_movers(SIZE, (150, 0)), 200_000, replace(TYPICAL, noise_hz=2))
    back = downscale(upscale_spatial(stream, scale), scale).to_array()
    assert (count_map(back, *SIZE) >= count_map(stream.to_array(), *SIZE)).all()


@pytest.mark.parametrize("gain", [0.7, 1, 4])
def test_chunks_threads_and_time_origin_do_not_change_the_result(gain):
    events = random_events(270_000, span_us=2_000_000)
    later = array_of(events["t"] + 1_700_000_000_000_001, events["x"], events["y"], events["p"])
    try:
        evsr.set_threads(1)
        plain = upscale_spatial(stream_of(events, (61, 37)), gain=gain).to_array()
        evsr.set_threads(3)
        other = upscale_spatial(stream_of(later, (61, 37), 977), gain=gain).to_array()
    finally:
        evsr.set_threads(None)
    other["t"] -= 1_700_000_000_000_001
    assert np.array_equal(plain, other)


@pytest.mark.parametrize(("gain", "step_us"), [(1, 1), (4, 1), (256, 1), (4, 0)])
def test_an_endless_stream_starts_after_a_bounded_look_ahead(gain, step_us):
    events = random_events(10_000, span_us=1)
    read = 0

    def endless():
        nonlocal read
        while read < 2_000_000:
            yield Events((read + np.arange(10_000)) * step_us, events["x"], events["y"], events["p"])
            read += 10_000

    first = next(iter(upscale_spatial(Stream(61, 37, endless), gain=gain)))
    assert read < 800_000 and len(first) < 2_000_000


@pytest.mark.parametrize("damage", [lambda layer: layer[1:], lambda layer: layer * 0 + 99])
def test_a_model_that_does_not_fit_is_refused(tmp_path, damage):
    arrays = dict(shipped_model("learned").arrays)
    save_model(tmp_path / "bad.npz", "learned", arrays | {"spread-1": damage(arrays["spread-1"])})
    with pytest.raises(DataError, match=r"bad\.npz.*train it again"):
        upscale_spatial(watched(2), model=tmp_path / "bad.npz").to_array()
