"""The tables of methods and of chains in docs/temporal.md: `python -m tests.benchmarks.temporal_methods`."""

import numpy as np

from evsr.events import Events, Stream
from evsr.metrics.comparison import compare
from evsr.spatial import upscale_spatial
from evsr.temporal import upsample_temporal
from evsr.training.scenes import moving_texture, opposite_movers, rotating_disc
from evsr.training.simulator import TYPICAL, record

SIZE = (128, 128)
DURATION_US = 300_000
METHODS = {
    "Default": {},
    "The paper": {"motion": "global", "process": "hawkes"},
    "The paper without motion": {"motion": "none", "process": "hawkes"},
    "The paper with Poisson": {"motion": "global", "process": "poisson"},
}


def scenes():
    return {
        "Sliding texture": moving_texture(SIZE, (120, -50), seed=11),
        "Opposite movers": opposite_movers(SIZE, (150, 0), seed=12),
        "Rotating disc": rotating_disc(SIZE, 0.5, seed=13),
    }


def stream(events):
    return Stream(*SIZE, lambda: [events])


def split(scene, sensor=TYPICAL):
    """A random quarter of the scene's events, and the rest."""
    events = Events.join(record(scene, DURATION_US, sensor))
    kept = np.random.default_rng(0).random(len(events)) < 0.25
    return stream(events[kept]), stream(events[~kept])


def chains():
    """From a quarter of the events of a sensor with half the pixels a side, to all of the full one's."""
    orders = {
        "Pixels, then events": lambda sparse: upsample_temporal(upscale_spatial(sparse, 2), 4),
        "Events, then pixels": lambda sparse: upscale_spatial(upsample_temporal(sparse, 4), 2),
        "`upscale-spatial --gain 16` alone": lambda sparse: upscale_spatial(sparse, 2, gain=16),
    }
    pairs = []
    for scene in scenes().values():
        events = Events.join(record(scene, DURATION_US, TYPICAL, (64, 64), seed=1))
        kept = events[np.random.default_rng(0).random(len(events)) < 0.25]
        pairs.append((Stream(64, 64, lambda kept=kept: [kept]), record(scene, DURATION_US, TYPICAL)))
    print("\n| Order |", " | ".join(scenes()), "|\n|---|---|---|---|")
    for name, chain in orders.items():
        cosines = (compare(truth, chain(sparse))["van_rossum_cosine"] for sparse, truth in pairs)
        print(f"| {name} |", " | ".join(f"{value:.2f}" for value in cosines), "|")


def main():
    halves = {name: split(scene) for name, scene in scenes().items()}
    print("| Method |", " | ".join(halves), "| Variance | Gradient |")
    print("|---" * (len(halves) + 3) + "|")
    for method, options in METHODS.items():
        cosines, ratios = [], []
        for kept, withheld in halves.values():
            added = upsample_temporal(kept, 4, added_only=True, measure=True, **options)
            cosines.append(compare(withheld, added)["van_rossum_cosine"])
            ratios.append([added.report[f"{name}_after"] for name in ("variance", "gradient")])
        print(f"| {method} |", " | ".join(f"{value:.2f}" for value in (*cosines, *np.mean(ratios, 0))), "|")


if __name__ == "__main__":
    main()
    chains()
