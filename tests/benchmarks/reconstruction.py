"""The reconstruction table in docs/temporal.md: `python -m tests.benchmarks.reconstruction`.

Brightness is rebuilt by leaky integration, and compared with the simulator's own frames. Every input gets
the contrast and the leak that give it the least squared error.
"""

from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter

from evsr.events import Events
from evsr.temporal import upsample_temporal
from evsr.training.simulator import TYPICAL, record
from tests.benchmarks.temporal_methods import DURATION_US, METHODS, SIZE, scenes, split

NOISY = replace(TYPICAL, noise_hz=8.0)
FRAMES_US = range(150_000, DURATION_US + 1, 25_000)
LEAKS_US = (30_000, 60_000, 120_000, 240_000, 480_000, 960_000)
BLURS_PX = (0.5, 0.75, 1.0, 1.5, 2.0)


def integrated(events, now_us, leak_us):
    past = events[: events.t.searchsorted(now_us)]
    weights = (2.0 * past.p - 1) * np.exp((past.t - now_us) / leak_us)
    return np.bincount(past.y * np.int64(SIZE[0]) + past.x, weights, np.prod(SIZE)).reshape(SIZE[::-1])


def centred(frames):
    return np.array([frame - frame.mean() for frame in frames])


def ssim(a, b, span):
    """Wang et al. (2004), with their 1.5 px Gaussian window, for frames that range over `span`."""

    def local(frames):
        return gaussian_filter(frames, (0, 1.5, 1.5))

    mean_a, mean_b = local(a), local(b)
    variances = local(a * a + b * b) - mean_a**2 - mean_b**2
    covariance = local(a * b) - mean_a * mean_b
    c1, c2 = (0.01 * span) ** 2, (0.03 * span) ** 2
    brightness = (2 * mean_a * mean_b + c1) / (mean_a**2 + mean_b**2 + c1)
    return np.mean(brightness * (2 * covariance + c2) / (variances + c2))


def best(events, truth, blurs_px=(0,)):
    """MSE and SSIM of log brightness, scaled so that the truth runs from 0 to 1."""
    target, candidates = centred(truth), []
    for leak_us in LEAKS_US:
        plain = centred(integrated(events, now_us, leak_us) for now_us in FRAMES_US)
        for blur_px in blurs_px:
            frames = gaussian_filter(plain, (0, blur_px, blur_px))
            candidates.append(frames * (frames * target).sum() / (frames**2).sum())
    frames = min(candidates, key=lambda frames: ((frames - target) ** 2).sum())
    return ((frames - target) ** 2).mean(), ssim(frames + truth - target, truth, 1)


def main():
    rows = {}
    for scene in scenes().values():
        truth = np.log([scene.frame(now_us) for now_us in FRAMES_US], dtype=float)
        truth = (truth - truth.min()) / np.ptp(truth)
        sparse, _ = split(scene, NOISY)
        results = {"Sparse": best(Events.join(sparse), truth)}
        for method in ("Default", "The paper"):
            results[method] = best(Events.join(upsample_temporal(sparse, 4, **METHODS[method])), truth)
        results["Sparse, frames blurred"] = best(Events.join(sparse), truth, BLURS_PX)
        results["Before thinning"] = best(Events.join(record(scene, DURATION_US, NOISY)), truth)
        for name, (mse, similarity) in results.items():
            rows.setdefault(name, []).append(f"{mse:.4f} / {similarity:.2f}")
    print("| Events |", " | ".join(scenes()), "|")
    print("|---" * 4 + "|")
    for name, cells in rows.items():
        print(f"| {name} |", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
