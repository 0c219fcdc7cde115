import numpy as np
import pytest
from scipy import ndimage

from evsr.events import Events
from evsr.metrics.pixels import PixelCounts, hot_events


def hot_in(counts):
    """The (y, x) of hot pixels, on which a whole recording's mask and a block's flags must agree."""
    height, width = counts.shape
    y, x = np.divmod(
        np.random.default_rng(0).permutation(np.repeat(np.arange(counts.size), counts.ravel())), width
    )
    events = Events(np.arange(len(x)), x, y, x % 2)
    pixels = PixelCounts(width, height)
    pixels.add(events)
    mask = pixels.hot().reshape(counts.shape)
    assert np.array_equal(hot_events(events, width, height), mask[y, x])
    return places(mask)


def places(mask):
    return {tuple(place) for place in np.argwhere(mask).tolist()}


@pytest.mark.parametrize("background", [0, 0.1, 5, 20, 100])
def test_lone_pixels_and_pairs_are_hot_and_poisson_noise_is_not(background):
    counts = np.random.default_rng(0).poisson(background, (60, 70))
    planted = {(0, 0), (59, 69), (50, 69), (51, 0), (9, 9), (9, 10), (30, 30), (31, 31)}
    counts[tuple(zip(*planted, strict=True))] = 900 + 100 * np.arange(8)
    assert hot_in(counts) == planted


@pytest.mark.parametrize("degrees", range(0, 180, 15))
def test_a_line_one_pixel_wide_is_not_hot_even_at_its_ends(degrees):
    counts = np.zeros((40, 40), int)
    points = 20 + 20j + np.linspace(-15, 15, 200) * np.exp(1j * np.radians(degrees))
    counts[points.imag.astype(int), points.real.astype(int)] = 5000
    assert not hot_in(counts)


def test_a_few_events_in_the_dark_are_not_a_hot_pixel():
    counts = np.zeros((9, 9), int)
    counts[2, 2], counts[6, 6] = 29, 30
    assert hot_in(counts) == {(6, 6)}


@pytest.mark.parametrize("shape", [(1, 1), (1, 2), (3, 1), (2, 2), (3, 3)])
def test_a_tiny_busy_sensor_is_not_hot(shape):
    assert not hot_in(np.full(shape, 1000))


@pytest.mark.parametrize("corner", [0, 7])
@pytest.mark.parametrize(
    "rows", ["111", "1 1 1", "100 010 001", "10 11", "11 11", "010 111 010", "111 111 111"]
)
def test_a_small_stuck_cluster_is_hot(rows, corner):
    rng = np.random.default_rng(0)
    shape = np.array([[int(pixel) for pixel in row] for row in rows.split()])
    stuck = np.zeros((20, 20), int)
    stuck[corner:, corner:][: len(shape), : shape.shape[1]] = shape * rng.integers(300, 4000, shape.shape)
    assert hot_in(stuck + rng.poisson(20, stuck.shape)) == places(stuck)


@pytest.mark.parametrize("shape", [(1, 4), (4, 1), (2, 6), (4, 4)])
def test_the_trail_of_a_small_object_is_not_hot(shape):
    assert not hot_in(np.pad(np.full(shape, 500), 5))


@pytest.mark.parametrize("seed", range(30))
def test_hot_pixels_are_those_that_the_definition_gives(seed):
    rng = np.random.default_rng(seed)
    counts = rng.choice([0, 8, 29, 30, 33, 120, 121, 500], rng.integers(1, 25, 2), p=[0.65] + [0.05] * 7)
    expected = np.zeros(counts.shape, bool)
    for level in np.unique(counts[counts >= 30]):
        labels, _ = ndimage.label(counts >= level, np.ones((3, 3)))
        for label, box in enumerate(ndimage.find_objects(labels), 1):
            cluster = labels == label
            around = counts[ndimage.binary_dilation(cluster, np.ones((3, 3))) & ~cluster]
            if max(counts[box].shape) <= 3 and len(around) and counts[cluster].min() > 4 * around.max():
                expected |= cluster
    assert hot_in(counts) == places(expected)


def test_one_block_leaves_nothing_behind_for_the_next():
    def block(count):
        return Events(np.arange(2 * count), np.tile([2, 6], count), np.full(2 * count, 3), np.ones(2 * count))

    assert [hot_events(block(count), 9, 9).any() for count in (29, 29, 30, 29, 30, 0)] == [0, 0, 1, 0, 1, 0]
