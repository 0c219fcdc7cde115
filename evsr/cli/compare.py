import json
from typing import Any

import click

from evsr.cli import options
from evsr.cli.values import PATH


@click.command(cls=options.Reader)
@click.argument("truth", type=PATH)
@click.argument("candidate", type=PATH)
@options.as_json
def compare(truth: str, candidate: str, as_json: bool, reading: dict[str, Any]) -> None:
    """Measure how far a recording is from the truth.

    Prints event counts, DFRF, count-map RMSE, the van Rossum error (0 for the truth, 1 for an empty
    stream) and cosine, and the RMSE of Li, Feng et al. (ICCV 2021).

    \b
    Example:
      evsr compare sample_data/shapes.aedat sample_data/shapes.h5
    """
    from evsr import api
    from evsr.cli.inputs import read_all

    figures = api.compare(*read_all((truth, candidate), reading))
    if as_json:
        click.echo(json.dumps(figures))
        return
    for name, value in figures.items():
        text = "undefined" if value is None else f"{value:.4f}" if isinstance(value, float) else value
        click.echo(f"{name:20}{text}")
