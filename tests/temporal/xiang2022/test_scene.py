import numpy as np
import pytest

from tests.streams import random_events
from tests.temporal.scenes import SIZE, added, mixed, texture

SENSOR = (400, 300)
both_processes = pytest.mark.parametrize("process", ["hawkes", "poisson"])


@both_processes
@pytest.mark.parametrize("window", [{}, {"window_us": 20_000}], ids=str)
@pytest.mark.parametrize(
    ("share", "start_us", "span_us"),
    [(0, 0, 1), (4, -20_000_000, 20_000_000), (1, 100_000, 5_000_000), (1, 0, 100_000)],
    ids=["alone", "after noise", "before noise", "amid noise"],
)
def test_a_scene_gains_the_same_whatever_the_noise(process, window, share, start_us, span_us):
    scene = texture()
    noise = random_events(share * len(scene), SENSOR, span_us, start_us)
    new = added(mixed(scene, noise), SENSOR, motion="global", process=process, **window)
    in_scene = (new["x"] < SIZE[0] + 16) & (new["y"] < SIZE[1] + 16) & (new["t"] >= 0) & (new["t"] < 100_000)
    assert in_scene.sum() == pytest.approx(3 * len(scene), rel=0.05)
    assert (~in_scene).sum() <= 0.05 * len(noise) + 10
    gained, given = (np.histogram(events["t"], 5, (0, 100_000))[0] for events in (new[in_scene], scene))
    assert gained == pytest.approx(3 * given, rel=0.15)


@both_processes
@pytest.mark.parametrize(("count", "size"), [(300, (34, 34)), (20_000, SENSOR), (100_000, (64, 64))])
def test_noise_gains_next_to_nothing_however_dense(process, count, size):
    assert len(added(random_events(count, size), size, motion="global", process=process)) < 0.02 * count


@both_processes
def test_a_thinned_scene_is_still_a_scene(process):
    sparse = texture()[np.random.default_rng(0).random(len(texture())) < 1 / 8]
    assert len(added(sparse, motion="global", process=process)) == pytest.approx(3 * len(sparse), rel=0.1)
