from typing import Any

import click

from evsr.cli import options


@click.command(cls=options.Writer)
@options.inputs
def convert(**arguments: Any) -> None:
    """Write recordings in another format, exactly.

    \b
    Examples:
      evsr convert sample_data/shapes.aedat -o out/shapes.h5
      evsr convert sample_data/shapes.aedat4 --stop 1ms --to csv -o -
    """
    from evsr.cli.running import run_command

    run_command(**arguments)
