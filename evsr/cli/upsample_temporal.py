from click import Option

import evsr
from evsr.choices import MOTIONS, PROCESSES
from evsr.cli import options
from evsr.cli.command import Pipeline
from evsr.cli.values import DURATION, PATH, choice
from evsr.jobs import outputs

upsample_temporal = Pipeline(
    "upsample-temporal",
    function=lambda: evsr.upsample_temporal,
    output=outputs.EventsAndMotion(),
    options=[
        Option(["--rate"], type=float, metavar="1..64", help="Output events per input event. Default: 2."),
        Option(
            ["--motion"], type=choice(MOTIONS), help="One velocity per region (default), per window, or none."
        ),
        Option(["--process"], type=choice(PROCESSES), help="How new events are placed. Default: diffusion."),
        Option(
            ["--window", "window_us"], type=DURATION, help="A fixed window. Default: it adapts to the scene."
        ),
        Option(["--window-events"], type=int, metavar="N", help="A window of this many events instead."),
        Option(
            ["--main-threshold"],
            type=int,
            metavar="N",
            help="Events that make a trajectory main. Default: 2.",
        ),
        Option(["--added-only"], is_flag=True, help="Write the inferred events without the measured ones."),
        Option(["--motion-csv"], type=PATH, help="Write the velocities, in px/s, per window and region."),
        options.SEED,
    ],
    help="""Add events along the scene's motion.

    Every input event is kept. '--motion global --process hawkes' is the 2022 paper's method.

    \b
    Example:
      evsr upsample-temporal sample_data/shapes.aedat --rate 4 -o out/dense.aedat4
    """,
)
