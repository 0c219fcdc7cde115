import numpy as np
import pytest

from evsr.metrics.pixels import PixelCounts


def hot_in(counts):
    pixels = PixelCounts(*counts.shape[::-1])
    pixels.counts[:] = counts.ravel()
    return {tuple(place) for place in np.argwhere(pixels.hot().reshape(counts.shape)).tolist()}


@pytest.mark.parametrize("background", [0, 0.1, 5, 20, 100])
def test_lone_pixels_and_pairs_are_hot_and_poisson_noise_is_not(background):
    counts = np.random.default_rng(0).poisson(background, (200, 300))
    planted = {(0, 0), (199, 299), (50, 299), (51, 0), (9, 9), (9, 10), (30, 30), (31, 31)}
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


@pytest.mark.parametrize("shape", [(1, 1), (1, 2), (3, 1), (2, 2)])
def test_a_tiny_busy_sensor_is_not_hot(shape):
    assert not hot_in(np.full(shape, 1000))
