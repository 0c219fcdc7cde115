import json

import click
from click import Argument, Option

from evsr.cli import options
from evsr.cli.command import Reader
from evsr.cli.values import DURATION, PATH
from evsr.errors import DataError, UsageError
from evsr.jobs.reading import Reading


@click.command(
    cls=Reader,
    params=[
        Argument(["reference"], type=PATH),
        Argument(["candidate"], type=PATH),
        Option(
            ["--bin", "bin_us"], type=DURATION, default="500us", help="The rate curves' bin. Default: 500us."
        ),
        Option(["--plot"], type=PATH, help="Draw the two rate curves in this picture."),
        Option(["--max", "most"], type=float, metavar="PERCENT", help="Exit with 1 above this."),
        options.JSON,
    ],
)
def dfrf(
    reference: str,
    candidate: str,
    bin_us: int,
    plot: str | None,
    most: float | None,
    as_json: bool,
    reading: Reading,
) -> None:
    """Print how far two rate curves differ, in percent.

    DFRF = RMS(candidate - reference) / mean(reference), where each curve is divided by its event total.

    \b
    Example:
      evsr dfrf sample_data/shapes.aedat sample_data/shapes.h5
    """
    from evsr import api
    from evsr.cli.inputs import read_all
    from evsr.runtime.atomic import refuse_overlap

    if most is not None and not most >= 0:
        raise UsageError(f"--max must be 0 or more, not {most}")
    refuse_overlap([reference, candidate], [plot])
    first, second = read_all((reference, candidate), reading)
    percent = api.dfrf(first, second, bin_us=bin_us, plot=plot)
    click.echo(json.dumps({"dfrf_percent": percent, "bin_us": bin_us}) if as_json else f"{percent:.4f}")
    if most is not None and percent > most:
        raise DataError(f"{candidate}: DFRF is {percent:.4f}%, above --max {most:g}; --plot shows where")
