"""Streams for a sensor with more pixels, and the table of methods that make them."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Any

from numpy.typing import ArrayLike

from evsr.checks import checked_seed, either
from evsr.choices import MAP_METHODS, METHODS, MapMethodName, SpatialMethod
from evsr.errors import UsageError, notice
from evsr.events import Events, Stream, check_size
from evsr.models import Model
from evsr.spatial import learned, li2019
from evsr.spatial.options import SCALES, method_and_model, real_scale, target_size, whole_scale

MAX_GAIN = 256


@dataclass(frozen=True)
class _Request:
    stream: Stream
    size: tuple[int, int]
    gain: float
    model: Model | None
    seed: int
    window_us: int | None
    bin_us: int | None
    kernel: ArrayLike | None


_Plan = tuple[Callable[[], Iterator[Events]], dict[str, Any]]
"""What makes the chunks, and the method's own parameters for the output's record."""


def upscale_spatial(
    stream: Stream,
    scale: float | None = None,
    *,
    size: tuple[int, int] | None = None,
    gain: float | None = None,
    method: SpatialMethod | None = None,
    model: str | os.PathLike[str] | None = None,
    window_us: int | None = None,
    bin_us: int | None = None,
    kernel: ArrayLike | None = None,
    seed: int = 0,
) -> Stream:
    """Estimate what a sensor with more pixels would have recorded.

    It has `scale` times as many a side, above 1 and up to 8 and by default 2, or else `size` of them.
    `gain` is output events per input event, by default the ratio of areas. `method` is `learned`, the
    default; `copy`, a baseline without a model; or the 2019 paper with `nearest`, `bicubic` or `ssr` count
    maps. A `model` from `train` brings its own method. `window_us` (50 ms), `bin_us` (500 µs) and `kernel`
    (3×3 weights) are that paper's parameters.
    """
    step: dict[str, Any] = {"step": "upscale-spatial"}
    if size is None:
        step["scale"] = scale = real_scale(scale, SCALES[-1])
        size = int(stream.width * scale + 0.5), int(stream.height * scale + 0.5)
        check_size(*size)
    else:
        size = _checked_size(stream, target_size(scale, size))
        step["size"] = list(size)
    gain = _checked_gain(size[0] * size[1] / (stream.width * stream.height) if gain is None else gain)
    name, loaded = method_and_model(method, model, METHODS, "learned")
    request = _Request(stream, size, gain, loaded, checked_seed(seed), window_us, bin_us, kernel)
    chunks, parameters = _METHODS[name](request)
    step |= {"gain": gain, "method": name, "seed": request.seed} | (
        {"model": loaded.digest} if loaded else {}
    )
    result = stream.derive(chunks, step | parameters, size=size, gain=gain)
    return result.looking_ahead() if name == "learned" else result


def _plain(upscale: Callable[[_Request], Iterator[Events]], request: _Request) -> _Plan:
    """For a method that has no parameters of its own."""

    def chunks() -> Iterator[Events]:
        unused = {"--window": request.window_us, "--bin": request.bin_us, "--kernel": request.kernel}
        if names := [name for name, value in unused.items() if value is not None]:
            notice(f"ignored {', '.join(names)}: only --method {either(MAP_METHODS)} uses that")
        return upscale(request)

    return chunks, {}


def _paper(method: MapMethodName, request: _Request) -> _Plan:
    request.stream.refuse_lag(f"--method {method}", "use learned or copy")
    scale = whole_scale(request.stream, request.size)
    if scale is None:
        raise UsageError(f"method {method} takes a whole scale from 2 to 8; method learned takes any")
    maps = li2019.MapMethod.named(method, scale, request.model)
    paper = li2019.Parameters.checked(maps, request.window_us, request.bin_us, request.kernel)
    return lambda: li2019.upscale(request.stream, paper, request.gain, request.seed), paper.recorded()


def _copied(request: _Request) -> Iterator[Events]:
    from evsr.spatial import copying

    return copying.upscale(request.stream, request.size, request.gain, request.seed)


_METHODS: dict[str, Callable[[_Request], _Plan]] = {
    "learned": partial(_plain, lambda r: learned.upscale(r.stream, r.size, r.gain, r.model, r.seed)),
    "copy": partial(_plain, _copied),
    **{name: partial(_paper, name) for name in MAP_METHODS},
}


def _checked_size(stream: Stream, size: tuple[int, int]) -> tuple[int, int]:
    across, down = size[0] / stream.width, size[1] / stream.height
    given = f"{stream.name}: is {stream.width}x{stream.height}"
    if max(across, down) <= 1:
        raise UsageError(f"{given}, so {size[0]}x{size[1]} is no larger; use downscale")
    if max(across, down) ** 2 > MAX_GAIN or min(across, down) < 0.5:
        raise UsageError(f"{given}, and each side may become from half to 16 times as long; use another size")
    return size


def _checked_gain(gain: float) -> float:
    if not isinstance(gain, Real) or not 0 < float(gain) <= MAX_GAIN:
        raise UsageError(f"gain must be above 0 and at most {MAX_GAIN}, not {gain!r}")
    return float(gain)
