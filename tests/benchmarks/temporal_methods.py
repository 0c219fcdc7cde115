"""The table of methods in docs/temporal.md: `python -m tests.benchmarks.temporal_methods`."""

import numpy as np

from evsr.events import Events, Stream
from evsr.metrics.comparison import compare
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
