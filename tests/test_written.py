"""Files that version 0.1.0 wrote still open whole. Never regenerate them."""

from pathlib import Path

import h5py
import numpy as np
import pytest

import evsr
from evsr.models import load_model
from tests.streams import array_of

WRITTEN = Path(__file__).parent / "written"
EPOCH_US = 1_700_000_000_000_000


def events(start_us=EPOCH_US):
    i = np.arange(50)
    return array_of(start_us + 7 * i * i, i % 13, i % 7, i % 3 == 0)


@pytest.mark.parametrize("path", sorted(WRITTEN.glob("events.*")), ids=lambda path: path.name)
def test_old_events_open_whole(path):
    stream = evsr.read(path)
    assert (stream.width, stream.height) == (13, 7)
    assert np.array_equal(stream.to_array(), events(0 if path.suffix in (".es", ".bin") else EPOCH_US))


def test_count_maps_keep_their_layout(tmp_path):
    evsr.write_count_maps(evsr.count_map(events(), window_us=10_000), tmp_path / "new.h5")
    with h5py.File(WRITTEN / "counts.h5") as old, h5py.File(tmp_path / "new.h5") as new:
        assert old["counts"][()].sum() == 50
        assert all(np.array_equal(old[name], new[name]) for name in ("counts", "t_edges_us"))


@pytest.mark.parametrize("method", ["learned", "ssr"])
@pytest.mark.parametrize("gain", [1, 4])
def test_old_models_still_upscale(method, gain):
    result = evsr.upscale_spatial(events(), model=WRITTEN / f"model.{method}.npz", gain=gain)
    assert result.steps[-1]["method"] == method and len(result.to_array()) == 50 * gain


def test_an_old_model_keeps_what_training_changed():
    with np.load(WRITTEN / "model.learned.npz") as stored:
        tuned = {key: stored[key] for key in stored if key.startswith("share-")}
    loaded = load_model(WRITTEN / "model.learned.npz").arrays
    assert len(tuned) == 8 and all(np.array_equal(loaded[key], array) for key, array in tuned.items())
