"""Tables of docs/spatial.md: `python -m tests.benchmarks.spatial_methods [RECORDING...]`.

Without recordings, it compares the methods on simulated sensors. With them, it shrinks and restores each.
"""

import sys
import tempfile
from itertools import islice
from pathlib import Path

import numpy as np

import evsr
from evsr.choices import METHODS
from evsr.events import Events, Stream
from evsr.training.scenes import moving_texture
from evsr.training.simulator import TYPICAL, record
from evsr.windows import batches
from tests.spatial.learned.copying import copied

SCALES = (2, 3, 4)
EXCERPT_EVENTS = 150_000


def row(*cells):
    print(
        "|", " | ".join(f"{cell:.3f}" if isinstance(cell, float) else cell for cell in cells), "|", flush=True
    )


def heading(*cells):
    row(*cells)
    row(*["---"] * len(cells))


def error(truth, low, scale, gain, method="learned", model=None):
    if method == "copying":
        result = copied(low, scale, gain)
    else:
        result = evsr.upscale_spatial(low, scale, gain=gain, method=method, model=model)
    return evsr.compare(truth, result)["van_rossum_error"]


def watched(seed, scale):
    scene = moving_texture((192, 144), (150 * np.cos(seed), 150 * np.sin(seed)), 0.05, seed=5000 + seed)
    return record(scene, 250_000, TYPICAL, (192 // scale, 144 // scale), 10 * seed + scale)


def simulated(folder):
    heading("Method", *(f"×{scale}" for scale in SCALES))
    sensors = [{scale: watched(seed, scale) for scale in (1, *SCALES)} for seed in range(3)]

    def errors(method, model=None):
        return (np.mean([error(s[1], s[n], n, n * n, method, model) for s in sensors]) for n in SCALES)

    for method in (*METHODS, "copying"):
        row(method, *errors(method))
    evsr.train([watched(seed, 2) for seed in range(10, 20)], folder / "model.npz")
    row("learned, trained", *errors("learned", folder / "model.npz"))


def excerpts(path):
    """The first events, to test on, and up to four times as many that follow them, to train on."""
    stream = evsr.read(path)
    parts = list(islice(batches(stream, EXCERPT_EVENTS), 5))
    return (Stream(stream.width, stream.height, lambda p=p: [Events.join(p)]) for p in (parts[:1], parts[1:]))


def restored(paths, folder):
    heading("Recording", "Scale", "Copying", "Shipped", "Trained")
    for path in paths:
        truth, rest = excerpts(path)
        for scale in SCALES:
            evsr.train(rest, folder / "model.npz", scale=scale)
            ways = (("copying", None), ("learned", None), ("learned", folder / "model.npz"))
            row(
                Path(path).stem,
                f"×{scale}",
                *(error(truth, evsr.downscale(truth, scale), scale, 1, *way) for way in ways),
            )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        restored(sys.argv[1:], Path(scratch)) if sys.argv[1:] else simulated(Path(scratch))
