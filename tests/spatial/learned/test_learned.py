"""The default spatial method, as users see it."""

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
from tests.streams import array_of, random_events, stream_of

SIZE = (96, 72)
HOUR_US = 3_600_000_000


@cache
def watched(scale, sensor=TYPICAL):
    """One scene, at `1 / scale` of full resolution."""
    scene = scenes.moving_texture(SIZE, (110, -45), spin_hz=0.05, seed=9001)
    return record(scene, 250_000, sensor, (SIZE[0] // scale, SIZE[1] // scale), seed=scale)


def copied(stream, scale, gain):
    return upscale_spatial(stream, scale, gain=gain, method="copy")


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
    new = upscale_spatial(stream_of(array_of(5000 * x, x, y, 1), (40, 30))).to_array()
    assert (np.diff([np.median(new["t"][new["x"] == column]) for column in range(16, 64)]) > 0).all()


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
    scale=st.sampled_from([1.01, 1.5, 2, 3, 4.4, 7, 8]),
    gain=st.sampled_from([0.001, 0.4, 1, 1.01, 2.7, 4, 64, 256]),
)
def test_any_input_gives_its_gain_in_order_within_the_sensor_and_its_span(
    count, size, span_us, start_us, scale, gain
):
    events = random_events(count, size, span_us, start_us)
    result = upscale_spatial(stream_of(events, size), scale, gain=gain)
    new = result.to_array()
    assert len(new) == round(gain * count)
    assert (np.diff(new["t"]) >= 0).all()
    assert (new["x"] < result.width).all() and (new["y"] < result.height).all() and (new["p"] < 2).all()
    assert not len(new) or events["t"][0] <= new["t"][0] <= new["t"][-1] <= events["t"][-1]


@pytest.mark.parametrize("silence_us", [HOUR_US, 1_700_000_000_000_000])
def test_no_event_lands_in_a_silence_or_crosses_it(silence_us):
    before = watched(2).to_array()
    after = array_of(before["t"] + silence_us, before["x"] + 48, before["y"], before["p"])
    new = upscale_spatial(stream_of(np.concatenate([before, after]), (96, 36))).to_array()
    early = new["t"] <= before["t"][-1] + 250
    assert new["t"][~early].min() >= after["t"][0]
    assert np.count_nonzero(early) == pytest.approx(4 * len(before), rel=0.01)
    assert np.mean((new["x"] < 96) == early) > 0.98


@pytest.mark.parametrize("size", [(72, 54), (130, 73), (346, 260), (480, 30)])
def test_any_size_leaves_neither_moire_nor_shift(size):
    """The scene and its mirror image together have their centre in the middle."""
    coarse = watched(2).to_array()
    mirrored = array_of(coarse["t"] + 10**6, 47 - coarse["x"], 35 - coarse["y"], coarse["p"])
    new = upscale_spatial(stream_of(np.concatenate([coarse, mirrored]), (48, 36)), size=size).to_array()
    assert len(new) == round(2 * len(coarse) * size[0] * size[1] / (48 * 36))
    for axis, side, scale in (("x", size[0], size[0] / 48), ("y", size[1], size[1] / 36)):
        assert new[axis].mean() + 0.5 == pytest.approx(side / 2, abs=0.15 + 0.02 * scale)
        counts = np.bincount(new[axis])[3:-3]
        phases = np.exp(2j * np.pi * np.arange(len(counts)) / scale)
        assert abs(((counts - counts.mean()) * phases).mean()) < 0.02 * counts.mean()


def test_frames_of_very_many_events_at_one_timestamp_each_get_their_share():
    frame, pixel = np.divmod(np.arange(3 * 90_000), 90_000)
    stream = stream_of(array_of(1000 * frame, 2 * (pixel % 300) + frame, pixel // 300, 1), (640, 300))
    assert np.bincount(upscale_spatial(stream).to_array()["t"] // 1000) == pytest.approx(
        [360_000] * 3, rel=0.1
    )


def test_a_gap_in_an_edge_is_closed():
    events = edge((100, 0)).to_array()
    new = upscale_spatial(stream_of(events[events["y"] != 15], (40, 30)), 4).to_array()
    rows = np.bincount(new["y"])
    assert rows[60:64].min() > 0.4 * np.median(rows)


@pytest.mark.parametrize("scale", [2, 4, 8])
@pytest.mark.parametrize("per_pixel", [0.1, 5])
def test_noise_stays_scattered_like_noise(scale, per_pixel):
    noise = random_events(int(per_pixel * 128**2), (128, 128), int(per_pixel * 1e6))
    new = upscale_spatial(stream_of(noise, (128, 128)), scale).to_array()
    assert len(new) == scale**2 * len(noise)
    picture = count_map(new[new["t"] < 30_000], 128 * scale, 128 * scale) > 0
    # A square for each event would make this 1 - 1 / scale, and perfectly even noise 0.03.
    assert (picture[1:] & picture[:-1]).sum() / picture.sum() < 0.15


@pytest.mark.parametrize("scale", [2, 2.5, 4])
def test_a_hot_pixel_stays_one_hot_pixel_with_its_own_events(scale):
    scene = watched(2).to_array()
    hot = array_of(np.arange(2000) * 125, 70, 20, 1)
    events = np.sort(np.concatenate([scene, hot]), order="t")
    result = upscale_spatial(stream_of(events, (80, 36)), scale)
    new = result.to_array()
    assert len(new) == round(scale**2 * len(scene)) + 2000
    assert new[new["x"] > 64 * scale].tolist() == [
        (t, int(70.5 * scale), int(20.5 * scale), 1) for t in hot["t"]
    ]
    assert evsr.info(result)["hot_pixels"] == 1


@pytest.mark.parametrize("name", ["dvs128_person_standing_up.aedat", "dvs128_phone.aedat"])
def test_every_third_pixel_of_a_real_recording_predicts_the_others_without_a_grid(recordings, name):
    events = evsr.read(recordings / name, crop=(0, 0, 126, 126)).to_array()[:100_000]
    middle = (events["x"] % 3 == 1) & (events["y"] % 3 == 1)
    coarse = downscale(stream_of(events[middle], (126, 126)), 3)
    ours = upscale_spatial(coarse, 3)
    cosines = evsr.evaluate(stream_of(events, (126, 126)), tests=["finer"])["finer"]["mean"]
    assert cosines["learned"] > cosines["copy"] + 0.025
    picture = count_map(ours.to_array(), 126, 126)
    steps = np.abs(np.diff(picture, axis=1)).mean(axis=0)
    assert steps[2::3].mean() < 1.5 * steps[0::3].mean()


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
    save_model(tmp_path / "bad.npz", "learned", arrays | {"finer-1": damage(arrays["finer-1"])})
    with pytest.raises(DataError, match=r"bad\.npz.*train it again"):
        upscale_spatial(watched(2), model=tmp_path / "bad.npz").to_array()
