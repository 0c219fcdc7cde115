import hashlib
import json

import numpy as np
import pytest

from evsr.errors import DataError, UsageError
from evsr.events import Stream
from evsr.models import SHIPPED_FOLDER, save_model
from evsr.spatial import downscale, upscale_spatial
from tests.streams import random_events, stream_of

UNREAD = Stream(61, 37, lambda: pytest.fail("options must be checked before any reading"))
MODEL = SHIPPED_FOLDER / "ssr-x2.npz"


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        *[({"scale": scale}, "scale must") for scale in (1, 8.1, float("nan"), "2")],
        *[({"gain": gain}, "gain must") for gain in (0, -1, 256.1, float("nan"), float("inf"), "4")],
        ({"seed": -1}, "seed must"),
        ({"method": "lanczos"}, "learned, nearest, bicubic, ssr or copy"),
        ({"method": "bicubic", "scale": 2.5}, "whole scale"),
        ({"scale": 2, "size": (122, 74)}, "not both"),
        ({"size": (61, 37)}, "use downscale"),
        *[({"size": size}, "half to 16 times") for size in ((977, 37), (200, 18))],
        *[({"size": size}, "size") for size in (100, (100,), (100.5, 80), (0, 80), "100x80")],
        ({"method": "bicubic", "model": MODEL}, "no model.*learned or ssr"),
        ({"method": "learned", "model": MODEL}, "is a model for ssr, not learned"),
        ({"model": MODEL, "scale": 3}, "trained for scale 2, not 3"),
        *[({"method": "ssr", "window_us": us}, "window") for us in (0, -1, 1.5, float("nan"), 1 << 63)],
        ({"method": "ssr", "bin_us": 0}, "bin"),
        *[
            ({"method": "nearest", "kernel": kernel}, "nine numbers")
            for kernel in ([1] * 8, [0] * 9, [-1] + [1] * 8, [np.nan] * 9, [np.inf] * 9, "box", [[1], [1, 2]])
        ],
    ],
)
def test_a_bad_option_is_refused_before_reading(options, problem):
    with pytest.raises(UsageError, match=problem):
        upscale_spatial(UNREAD, **options)


def test_an_output_past_the_size_limit_is_refused():
    with pytest.raises(UsageError, match="32768x8"):
        upscale_spatial(Stream(4096, 1, list), 8, method="nearest")


def test_a_model_brings_its_method_and_is_recorded_by_digest():
    step = upscale_spatial(UNREAD, np.int64(2), model=MODEL).steps[-1]
    assert json.loads(json.dumps(step)) == {
        "step": "upscale-spatial",
        "scale": 2,
        "gain": 4,
        "method": "ssr",
        "seed": 0,
        "model": hashlib.sha256(MODEL.read_bytes()).hexdigest(),
        "window_us": 50_000,
        "bin_us": 500,
        "kernel": [0, 1 / 16, 0, 1 / 16, 12 / 16, 1 / 16, 0, 1 / 16, 0],
    }


@pytest.mark.parametrize(
    ("method", "patches"),
    [
        ("ssr", np.ones((4, 6, 6), int)),
        ("ssr", np.arange(144).reshape(4, 4, 9)),
        ("ssr", np.arange(100).reshape(4, 5, 5)),
        ("ssr", np.arange(144).reshape(4, 6, 6) * 1e300),
        ("ssr", np.zeros((0, 6, 6), int)),
        ("future", np.arange(144).reshape(4, 6, 6)),
    ],
)
def test_a_model_that_is_no_dictionary_is_bad_data(tmp_path, method, patches):
    save_model(tmp_path / "odd.npz", method, {"patches": patches})
    with pytest.raises(DataError, match=r"odd\.npz"):
        upscale_spatial(UNREAD, model=tmp_path / "odd.npz")


@pytest.mark.parametrize(("scale", "size"), [(2, (31, 19)), (3, (21, 13)), (8, (8, 5))])
def test_downscale_floors_coordinates_rounds_the_size_up_and_keeps_every_event(scale, size):
    events = random_events(5000)
    result = downscale(stream_of(events, (61, 37), 999), scale)
    assert (result.width, result.height) == size
    assert result.to_array().tolist() == [(t, x // scale, y // scale, p) for t, x, y, p in events.tolist()]


@pytest.mark.parametrize(
    ("options", "size", "scales"),
    [({"scale": 1.5}, (41, 25), (1.5, 1.5)), ({"size": (25, 30)}, (25, 30), (61 / 25, 37 / 30))],
)
def test_downscale_to_any_size_shares_events_by_area(options, size, scales):
    events = random_events(400_000)
    result = downscale(stream_of(events, (61, 37), 999), **options)
    new = result.to_array()
    assert (result.width, result.height) == size
    assert np.array_equal(new[["t", "p"]], events[["t", "p"]])
    assert np.array_equal(new, downscale(stream_of(events, (61, 37)), **options).to_array())
    for axis, scale in zip("xy", scales, strict=True):
        assert (np.abs((new[axis] + 0.5) * scale - events[axis] - 0.5) < (scale + 1) / 2).all()
        counts = np.bincount(new[axis])[:-1]
        assert counts.max() < 1.07 * counts.min()
    assert np.diag(result.pixel_matrix)[:2] == pytest.approx(np.reciprocal(scales))


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"scale": 1}, "scale must"),
        ({"size": (62, 37)}, "use upscale-spatial"),
        ({"scale": 2, "size": (9, 9)}, "not both"),
    ],
)
def test_downscale_refuses_bad_options(options, problem):
    with pytest.raises(UsageError, match=problem):
        downscale(UNREAD, **options)
