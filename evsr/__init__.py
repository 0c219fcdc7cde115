"""Convert, enlarge, densify and measure event-camera recordings.

evsr.write(evsr.upscale_spatial(evsr.read("walk.aedat"), scale=3), "walk.x3.h5")
"""

from typing import TYPE_CHECKING, Any

from evsr.errors import DataError, EvsrError, UsageError
from evsr.version import __version__

if TYPE_CHECKING:
    from evsr.api import (
        Clip,
        Comparison,
        Evaluation,
        Events,
        Info,
        Stream,
        compare,
        concat,
        count_map,
        crop,
        denoise,
        dfrf,
        downscale,
        drop_hot_pixels,
        evaluate,
        find_pairs,
        info,
        keep_polarity,
        orient,
        read,
        render,
        set_threads,
        split,
        train,
        upsample_temporal,
        upscale_spatial,
        write,
        write_companion,
        write_count_maps,
    )
else:

    def __getattr__(name: str) -> Any:
        """Load the API, and numpy with it, on first use: `evsr --help` needs neither."""
        if name not in __all__:
            raise AttributeError(f"module 'evsr' has no attribute {name!r}")
        import evsr.api

        return getattr(evsr.api, name)

    def __dir__() -> list[str]:
        return __all__


__all__ = [
    "Clip",
    "Comparison",
    "DataError",
    "Evaluation",
    "Events",
    "EvsrError",
    "Info",
    "Stream",
    "UsageError",
    "__version__",
    "compare",
    "concat",
    "count_map",
    "crop",
    "denoise",
    "dfrf",
    "downscale",
    "drop_hot_pixels",
    "evaluate",
    "find_pairs",
    "info",
    "keep_polarity",
    "orient",
    "read",
    "render",
    "set_threads",
    "split",
    "train",
    "upsample_temporal",
    "upscale_spatial",
    "write",
    "write_companion",
    "write_count_maps",
]
