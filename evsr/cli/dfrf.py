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
        Option(["--plot"], type=PATH, help="Draw the two rate curves in this .png, .pdf or .svg."),
        Option(["--max", "most"], type=float, metavar="PERCENT", help="Exit with 1 above this."),
        options.JSON,
    ],
)
@click.pass_context
def dfrf(
    context: click.Context,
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
    Of two folders, the recordings with the same path are compared, whatever their extensions.

    \b
    Example:
      evsr dfrf sample_data/shapes.aedat sample_data/shapes.h5
    """
    from evsr import api
    from evsr.cli import pairs
    from evsr.cli.inputs import read_all
    from evsr.runtime.atomic import refuse_overlap

    if most is not None and not most >= 0:
        raise UsageError(f"--max must be 0 or more, not {most}")
    if pairs.are_folders(reference, candidate):
        if plot is not None:
            raise UsageError("--plot draws one pair of recordings; name two files")
        rows = pairs.measure(
            reference,
            candidate,
            reading,
            lambda names: {"dfrf_percent": api.dfrf(*read_all(names, reading), bin_us=bin_us)},
        )
        pairs.show(rows, ("reference", "candidate"), as_json, bin_us=bin_us)
        percents = {row.files[1]: row.figures["dfrf_percent"] for row in rows if row.figures}
        if most is not None and (above := [name for name in percents if percents[name] > most]):
            raise DataError(
                f"{above[0]}: DFRF is above --max {most:g}, as in {len(above):,} of {len(rows):,} pairs"
            )
        context.exit(int(len(percents) < len(rows)))
    refuse_overlap([reference, candidate], [plot])
    first, second = read_all((reference, candidate), reading)
    percent = api.dfrf(first, second, bin_us=bin_us, plot=plot)
    click.echo(json.dumps({"dfrf_percent": percent, "bin_us": bin_us}) if as_json else f"{percent:.4f}")
    if most is not None and percent > most:
        raise DataError(f"{candidate}: DFRF is {percent:.4f}%, above --max {most:g}; --plot shows where")
