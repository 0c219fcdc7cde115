import numpy as np
import pytest
from PIL import Image

from evsr.maps.counting import count_map
from evsr.maps.drawing import draw_count_maps
from evsr.pictures.style import OFF, ON
from tests.streams import array_of, stream_of


def drawn(events, size, path, **options):
    """Masks of full OFF and full ON colour, above the legend."""
    draw_count_maps(count_map(stream_of(events, size), **options), path)
    with Image.open(path) as image:
        picture = np.array(image.convert("RGB"))[:-30]
    return [(picture == colour).all(axis=2) for colour in (OFF, ON)]


def test_a_single_map_shows_the_polarities_apart(tmp_path):
    off, on = drawn(array_of([0, 1, 2], [3, 3, 4], 0, [0, 1, 1]), (16, 16), tmp_path / "a.png")
    assert [half.sum() for half in np.hsplit(off, 2)] == [32 * 32, 0]
    assert [half.sum() for half in np.hsplit(on, 2)] == [0, 2 * 32 * 32]


@pytest.mark.parametrize(("windows", "shown"), [(5, 5), (16, 16), (17, 9), (100, 13)])
def test_evenly_spaced_windows_are_drawn_and_the_rest_reported(tmp_path, caplog, windows, shown):
    _, on = drawn(array_of(np.arange(windows) * 10, 1, 1, 1), (16, 16), tmp_path / "a.png", window_us=10)
    assert on.sum() == shown * 16 * 16
    assert (f"drew {shown} of {windows} windows" in caplog.text) == (shown < windows)


def test_large_maps_are_pooled_without_losing_a_lone_event(tmp_path):
    _, on = drawn(array_of(np.arange(12), 1499, 899, 1), (1500, 900), tmp_path / "a.png", window_us=1)
    assert on.sum() == 12
    assert max(on.shape) < 2700


@pytest.mark.parametrize("window_us", [None, 10])
def test_an_empty_recording_gives_a_blank_picture(tmp_path, window_us):
    assert not np.any(drawn(array_of([], [], [], []), (16, 16), tmp_path / "a.png", window_us=window_us))
