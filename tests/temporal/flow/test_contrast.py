import numpy as np
import pytest

from evsr.temporal.flow.contrast import canvas_for, contrast, nelder_mead


def points_moving(motion, count, seed=0):
    rng = np.random.default_rng(seed)
    phase = rng.uniform(-0.5, 0.5, count)
    place = rng.choice(rng.uniform(15, 45, 40) + 1j * rng.uniform(15, 45, 40), count) + motion * phase
    return np.stack(
        [place.real, place.imag, phase, np.sign(rng.random(count) - 0.2)], axis=1, dtype=np.float32
    )


@pytest.mark.parametrize("count", [30, 3000])
def test_contrast_is_the_signed_images_energy_less_each_events_own(count):
    points, canvas = points_moving(4 - 2j, count), canvas_for(64)
    x, y = points[:, 0] - 3 * points[:, 2], points[:, 1] + points[:, 2]
    across, down = (np.maximum(1 - abs(at[:, None] - np.arange(64)), 0) for at in (x, y))
    image = (down * points[:, 3:]).T @ across
    own = ((across**2).sum(axis=1) * (down**2).sum(axis=1)).sum()
    assert 2 * contrast(points, 3 - 1j, 1.0, canvas) == pytest.approx(
        (image**2).sum() - own, rel=1e-3, abs=1e-3
    )
    assert not canvas.any()


def test_nelder_mead_climbs_to_the_true_motion():
    found, _ = nelder_mead(points_moving(4 - 2j, 3000), 0j, 2.0, 0.02, 1.0, canvas_for(64))
    assert abs(found - (4 - 2j)) < 0.1
