from typing import Any

import click

from evsr.choices import MAP_METHODS
from evsr.cli import options
from evsr.cli.values import DURATION, choice


@click.command("count-map", cls=options.Writer)
@options.inputs
@click.option("--window", "window_us", type=DURATION, help="One map per window. Default: one for everything.")
@options.scale("Enlarge the maps; counts then sum to scale² times the events.")
@click.option("--method", type=choice(MAP_METHODS), help="How to enlarge them.")
@options.model
def count_map(**arguments: Any) -> None:
    """Count each pixel's OFF and ON events.

    The output is .npy, shaped (windows, 2, height, width) with OFF first; .h5, with that as /counts and
    the windows' edges as /t_edges_us; or a .png picture.

    \b
    Example:
      evsr count-map sample_data/shapes.aedat --window 50ms -o out/counts.npy
    """
    from evsr.cli.running import run_command

    run_command(**arguments)
