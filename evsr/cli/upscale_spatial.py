from typing import Any

import click

from evsr.choices import METHODS
from evsr.cli import options
from evsr.cli.values import DURATION, KERNEL, choice


@click.command("upscale-spatial", cls=options.Writer)
@options.inputs
@options.scale("Multiply each side by this. Default: 2.")
@click.option(
    "--gain", type=float, metavar="G", help="Output events per input event, up to 256. Default: scale²."
)
@click.option("--method", type=choice(METHODS), help="Default: learned. The others are the 2019 paper's.")
@options.model
@click.option("--window", "window_us", type=DURATION, help="The paper's time window. Default: 50ms.")
@click.option("--bin", "bin_us", type=DURATION, help="The bin of the paper's rate functions. Default: 500us.")
@click.option("--kernel", type=KERNEL, help="The paper's 3×3 rate filter. Default: 0,1,0,1,12,1,0,1,0.")
@options.seed
def upscale_spatial(**arguments: Any) -> None:
    """Estimate what a sensor with more pixels would record.

    \b
    Examples:
      evsr upscale-spatial sample_data/shapes.aedat --scale 3 -o out/x3.h5
      evsr upscale-spatial sample_data/shapes.aedat --method ssr -o out/paper.h5 --metrics -
    """
    from evsr.cli.running import run_command

    run_command(**arguments)
