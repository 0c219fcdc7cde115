"""Streams for a sensor with more pixels, or with fewer."""

import os
from collections.abc import Iterator
from numbers import Real
from typing import Any

from numpy.typing import ArrayLike

from evsr.checks import checked_seed, either
from evsr.choices import MAP_METHODS, METHODS
from evsr.errors import UsageError, notice
from evsr.events import Events, Stream, check_size
from evsr.spatial import li2019
from evsr.spatial.options import checked_scale, method_and_model

MAX_GAIN = 256


def upscale_spatial(
    stream: Stream,
    scale: int = 2,
    *,
    gain: float | None = None,
    method: str | None = None,
    model: str | os.PathLike[str] | None = None,
    window_us: int | None = None,
    bin_us: int | None = None,
    kernel: ArrayLike | None = None,
    seed: int = 0,
) -> Stream:
    """Estimate what a sensor with `scale` (2 to 8) times as many pixels a side would have recorded.

    `gain` is output events per input event, `scale²` by default. `method` is `learned`, the default, or the
    2019 paper with `nearest`, `bicubic` or `ssr` count maps; a `model` from `train` brings its own method.
    `window_us` (50 ms), `bin_us` (500 µs) and `kernel` (3×3 weights) are that paper's parameters.
    """
    scale, seed = checked_scale(scale), checked_seed(seed)
    size = stream.width * scale, stream.height * scale
    check_size(*size)
    ratio = _checked_gain(scale * scale if gain is None else gain)
    method, loaded = method_and_model(method, model, METHODS, "learned")
    step: dict[str, Any] = {"step": "upscale-spatial", "scale": scale, "gain": ratio, "method": method}
    step |= {"seed": seed} | ({"model": loaded.digest} if loaded else {})

    if method in MAP_METHODS:
        paper = li2019.Parameters.checked(
            li2019.MapMethod.named(method, scale, loaded), window_us, bin_us, kernel
        )
        step |= paper.recorded()
        return stream.derive(lambda: li2019.upscale(stream, paper, ratio, seed), step, size=size, gain=ratio)

    unused = {"--window": window_us, "--bin": bin_us, "--kernel": kernel}

    def chunks() -> Iterator[Events]:
        from evsr.spatial.learned import upscale

        if names := [name for name, value in unused.items() if value is not None]:
            notice(f"ignored {', '.join(names)}: only --method {either(MAP_METHODS)} uses that")
        return upscale(stream, scale, ratio, loaded, seed)

    return stream.derive(chunks, step, size=size, gain=ratio)


def downscale(stream: Stream, scale: int = 2) -> Stream:
    """Merge each `scale`×`scale` block of pixels into one, keeping every event. The size is rounded up."""
    scale = checked_scale(scale)
    return stream.derive(
        lambda: (Events(chunk.t, chunk.x // scale, chunk.y // scale, chunk.p) for chunk in stream),
        {"step": "downscale", "scale": scale},
        size=(-(-stream.width // scale), -(-stream.height // scale)),
    )


def _checked_gain(gain: float) -> float:
    if not isinstance(gain, Real) or not 0 < float(gain) <= MAX_GAIN:
        raise UsageError(f"gain must be above 0 and at most {MAX_GAIN}, not {gain!r}")
    return float(gain)
