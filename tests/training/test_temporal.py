import numpy as np

from evsr.models import load_model, shipped_model
from evsr.temporal.learned.network import FEATURES
from evsr.training import temporal


def rates(weights, features):
    return np.maximum(features @ weights[:, :FEATURES].T + weights[:, FEATURES], 0) @ weights[:, -1]


def test_a_short_training_run_is_repeatable_and_agrees_with_the_shipped_network(tmp_path, monkeypatch):
    monkeypatch.setattr(temporal, "_SCENES", 6)
    monkeypatch.setattr(temporal, "_STEPS", 800)
    for name in "ab":
        temporal.build_shipped(tmp_path / name)
    first, second = (load_model(tmp_path / name / "temporal.npz") for name in "ab")
    assert first.digest == second.digest

    rng = np.random.default_rng(1)
    unseen = temporal._examples(temporal._recording(rng), rng)
    short, shipped = (
        rates(model.arrays["weights"], unseen[:, :FEATURES]) for model in (first, shipped_model("temporal"))
    )
    assert np.corrcoef(short, shipped)[0, 1] > 0.9
    dropped, exposure = unseen[:, FEATURES:].T
    assert 0.8 < (np.maximum(shipped, 0) * exposure).sum() / dropped.sum() < 1.25
