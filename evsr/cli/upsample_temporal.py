from typing import Any

import click

from evsr.choices import MOTIONS, PROCESSES
from evsr.cli import options
from evsr.cli.values import DURATION, PATH, choice


@click.command("upsample-temporal", cls=options.Writer)
@options.inputs
@click.option("--rate", type=float, metavar="1..64", help="Output events per input event. Default: 2.")
@click.option(
    "--motion", type=choice(MOTIONS), help="One velocity per region (default), per window, or none."
)
@click.option("--process", type=choice(PROCESSES), help="How new events are placed. Default: diffusion.")
@click.option("--window", "window_us", type=DURATION, help="A fixed window. Default: it adapts to the scene.")
@click.option("--window-events", type=int, metavar="N", help="A window of this many events instead.")
@click.option(
    "--main-threshold", type=int, metavar="N", help="Events that make a trajectory main. Default: 2."
)
@click.option("--added-only", is_flag=True, help="Write the inferred events without the measured ones.")
@click.option("--motion-csv", type=PATH, help="Write the velocities, in px/s, per window and region.")
@options.seed
def upsample_temporal(**arguments: Any) -> None:
    """Add events along the scene's motion.

    Every input event is kept. '--motion global --process hawkes' is the 2022 paper's method.

    \b
    Example:
      evsr upsample-temporal sample_data/shapes.aedat --rate 4 -o out/dense.aedat4
    """
    from evsr.cli.running import run_command

    run_command(**arguments)
