"""The default spatial method. `finer` stands for a finer sensor, and `restoring` undoes `downscale`."""

from collections.abc import Iterator

from evsr.events import Events, Stream
from evsr.models import Model, shipped_model
from evsr.spatial.options import whole_scale


def upscale(
    stream: Stream, size: tuple[int, int], gain: float, model: Model | None, seed: int
) -> Iterator[Events]:
    """Options are already checked. Each half loads only its own kernels."""
    model = model or shipped_model("learned")
    if gain <= 1 and (scale := whole_scale(stream, size)):
        from evsr.spatial.learned.restoring import restore

        return restore(stream, scale, gain, model, seed)
    from evsr.spatial.learned.finer import refine

    return refine(stream, size, gain, model, seed)
