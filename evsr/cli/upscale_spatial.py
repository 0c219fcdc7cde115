from click import Option

import evsr
from evsr.choices import METHODS
from evsr.cli import options
from evsr.cli.command import Pipeline
from evsr.cli.values import DURATION, KERNEL, choice
from evsr.jobs import outputs

upscale_spatial = Pipeline(
    "upscale-spatial",
    function=lambda: evsr.upscale_spatial,
    output=outputs.ResizedEvents(larger=True),
    options=[
        options.scale("Multiply each side by this. Default: 2."),
        options.TARGET_SIZE,
        Option(
            ["--gain"],
            type=float,
            metavar="G",
            help="Output events per input event, up to 256. Default: the ratio of areas.",
        ),
        Option(["--method"], type=choice(METHODS), help="Default: learned. The others are the 2019 paper's."),
        options.MODEL,
        Option(["--window", "window_us"], type=DURATION, help="The paper's time window. Default: 50ms."),
        Option(
            ["--bin", "bin_us"], type=DURATION, help="The bin of the paper's rate functions. Default: 500us."
        ),
        Option(["--kernel"], type=KERNEL, help="The paper's 3x3 rate filter. Default: 0,1,0,1,12,1,0,1,0."),
        options.SEED,
    ],
    help="""Estimate what a sensor with more pixels would record.

    \b
    Examples:
      evsr upscale-spatial sample_data/shapes.aedat --scale 3 -o out/x3.h5
      evsr upscale-spatial sample_data/shapes.aedat --method ssr -o out/paper.h5 --metrics -
    """,
)
