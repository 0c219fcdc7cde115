from typing import Any

import click

from evsr.cli import options


@click.command(cls=options.Writer)
@options.inputs
@options.scale("Divide each side by this. Default: 2.")
def downscale(**arguments: Any) -> None:
    """Merge pixels, keeping every event.

    Coordinates are floored and the size is rounded up. 'upscale-spatial --gain 1' is the way back.

    \b
    Example:
      evsr downscale sample_data/shapes.aedat -o out/half.h5
    """
    from evsr.cli.running import run_command

    run_command(**arguments)
