"""Tables of docs/spatial.md: `python -m tests.benchmarks.spatial_methods [RECORDING...]`.

Without recordings, it compares the methods on simulated sensors. With them, it shows what training adds.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

import evsr
from evsr.choices import METHODS
from evsr.events import Events, Stream
from evsr.training.scenes import moving_texture
from evsr.training.simulator import TYPICAL, record

SCALES = (2, 3, 4, 8)
TESTS = ("finer", "restore")


def row(*cells):
    print(
        "|", " | ".join(f"{cell:.3f}" if isinstance(cell, float) else cell for cell in cells), "|", flush=True
    )


def heading(*cells):
    row(*cells)
    row(*["---"] * len(cells))


def watched(seed, scale):
    scene = moving_texture((192, 144), (150 * np.cos(seed), 150 * np.sin(seed)), 0.05, seed=5000 + seed)
    return record(scene, 250_000, TYPICAL, (192 // scale, 144 // scale), 10 * seed + scale)


def simulated():
    heading("Method", *(f"×{scale}" for scale in SCALES))
    sensors = [{scale: watched(seed, scale) for scale in (1, *SCALES)} for seed in range(3)]

    def error(seen, scale, method):
        return evsr.compare(seen[1], evsr.upscale_spatial(seen[scale], scale, method=method))[
            "van_rossum_error"
        ]

    for method in METHODS:
        row(f"`{method}`", *(np.mean([error(seen, scale, method) for seen in sensors]) for scale in SCALES))


def trained(paths, model):
    """Train on the first two thirds of each recording, and test on the last."""
    heading("Recording", "Finer, shipped", "Finer, trained", "Restore, shipped", "Restore, trained")
    for path in paths:
        stream = evsr.read(path)
        events = Events.join(stream)
        cut = 2 * len(events) // 3
        early, late = (
            Stream(stream.width, stream.height, lambda e=e: [e]) for e in (events[:cut], events[cut:])
        )
        evsr.train(early, model)
        scores = evsr.evaluate(late, tests=TESTS, methods=["learned"], models=[model])
        means = [scores[test]["mean"] for test in TESTS]
        row(Path(path).stem, *(mean[name] for mean in means for name in ("learned", str(model))))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        trained(sys.argv[1:], Path(scratch) / "model.npz") if sys.argv[1:] else simulated()
