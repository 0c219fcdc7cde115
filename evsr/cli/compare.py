import json

import click
from click import Argument

from evsr.cli import options
from evsr.cli.command import Reader
from evsr.cli.tables import cell
from evsr.cli.values import PATH
from evsr.jobs.reading import Reading


@click.command(
    cls=Reader, params=[Argument(["truth"], type=PATH), Argument(["candidate"], type=PATH), options.JSON]
)
@click.pass_context
def compare(context: click.Context, truth: str, candidate: str, as_json: bool, reading: Reading) -> None:
    """Measure how far a recording is from the truth.

    Prints event counts, DFRF, count-map RMSE, the van Rossum error (0 for the truth, 1 for an empty
    stream) and cosine, and the RMSE of Li, Feng et al. (ICCV 2021).

    Of two folders, the recordings with the same path are compared, whatever their extensions.

    \b
    Example:
      evsr compare sample_data/shapes.aedat sample_data/shapes.h5
    """
    from evsr import api
    from evsr.cli import pairs
    from evsr.cli.inputs import read_all
    from evsr.metrics.scales import at_other_scales

    if pairs.are_folders(truth, candidate):
        rows = pairs.measure(
            truth, candidate, reading, lambda names: api.compare(*read_all(names, reading, at_other_scales))
        )
        pairs.show(rows, ("truth", "candidate"), as_json)
        context.exit(int(any(row.figures is None for row in rows)))
    figures = api.compare(*read_all((truth, candidate), reading, at_other_scales))
    if as_json:
        click.echo(json.dumps(figures))
        return
    for name, value in figures.items():
        click.echo(f"{name:20}{cell(value, 4)}")
