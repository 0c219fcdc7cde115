import numpy as np
import pytest

from evsr.errors import DataError, UsageError
from evsr.events import Stream
from evsr.maps.counting import count_map
from evsr.models import SHIPPED_FOLDER
from evsr.spatial import downscale
from evsr.training import train
from evsr.training.scenes import moving_texture
from evsr.training.simulator import TYPICAL, record
from tests.streams import array_of, random_events, stream_of


def scene(seed):
    return record(moving_texture((72, 72), (50, 20 * seed), seed=seed), 60_000, TYPICAL, seed=seed)


def test_a_trained_dictionary_restores_another_scene_better_than_nearest(tmp_path):
    train(map(scene, range(2)), tmp_path / "m.npz", method="ssr", scale=3)
    truth, low = count_map(scene(2)).to_array(), downscale(scene(2), 3)
    trained, shipped, nearest = (
        np.linalg.norm(count_map(low, scale=3, **options).to_array() / 9 - truth)
        for options in ({"model": tmp_path / "m.npz"}, {"method": "ssr"}, {"method": "nearest"})
    )
    assert trained < 0.95 * nearest
    assert trained != shipped


def test_atoms_are_raw_patches_of_the_count_maps_in_every_orientation(tmp_path):
    stream = stream_of(random_events(1500, (40, 40)), (40, 40))
    train([stream], tmp_path / "m.npz", method="ssr")
    maps = count_map(stream).to_array()[0]
    views = np.lib.stride_tricks.sliding_window_view(maps, (6, 6), (1, 2)).reshape(-1, 6, 6)
    seen = {
        str(np.rot90(face, turns).tolist()) for view in views for face in (view, view.T) for turns in range(4)
    }
    patches = np.load(tmp_path / "m.npz")["patches"]
    atoms = {str(patch.tolist()) for patch in patches}
    assert len(atoms) > 64 and atoms <= seen
    assert atoms == {str(patch.T.tolist()) for patch in patches} == {str(p[::-1].tolist()) for p in patches}


def test_only_the_seed_changes_the_model(tmp_path):
    events = random_events(20_000)
    for name, chunk_size, seed in [("a", 20_000, 0), ("b", 77, 0), ("c", 77, 1)]:
        train([stream_of(events, (61, 37), chunk_size)], tmp_path / name, method="ssr", seed=seed)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes() != (tmp_path / "c").read_bytes()


@pytest.mark.parametrize(
    ("events", "size"),
    [(random_events(0), (61, 37)), (array_of([0], 9, 9, 1), (61, 37)), (random_events(99, (5, 5)), (5, 5))],
)
def test_too_little_to_learn_from_is_an_error_and_leaves_no_file(tmp_path, events, size):
    with pytest.raises(DataError, match="too few 6x6 patches"):
        train([stream_of(events, size)], tmp_path / "m.npz", method="ssr")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("options", [{"method": "bicubic"}, {"scale": 9}, {"seed": -1}])
def test_bad_options_are_refused(tmp_path, options):
    with pytest.raises(UsageError):
        train([], tmp_path / "m.npz", **options)


def test_a_target_that_cannot_be_written_is_refused_before_training(tmp_path):
    with pytest.raises(DataError, match="is a folder"):
        train([Stream(9, 9, lambda: pytest.fail("read too early"))], tmp_path, method="ssr")


def test_the_shipped_dictionaries_are_small():
    sizes = [path.stat().st_size for path in SHIPPED_FOLDER.glob("ssr-x*.npz")]
    assert len(sizes) == 7 and sum(sizes) < 700_000
