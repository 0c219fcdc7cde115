import evsr
from evsr.cli import options
from evsr.cli.command import Pipeline
from evsr.jobs import outputs

downscale = Pipeline(
    "downscale",
    function=lambda: evsr.downscale,
    output=outputs.ResizedEvents(larger=False),
    options=[options.scale("Divide each side by this. Default: 2."), options.TARGET_SIZE],
    help="""Merge pixels, keeping every event.

    Coordinates are floored and the size is rounded up. 'upscale-spatial --gain 1' is the way back.

    \b
    Example:
      evsr downscale sample_data/shapes.aedat -o out/half.h5
    """,
)
