import json

import click
from click import Option

from evsr.choices import EVALUATED_METHODS, MOTIONS, TESTS, Motion, Test
from evsr.cli import options
from evsr.cli.command import Reader
from evsr.cli.tables import aligned
from evsr.cli.values import PATH, choice
from evsr.errors import DataError, describe, log
from evsr.jobs.reading import Reading
from evsr.metrics.results import Evaluation


@click.command(
    cls=Reader,
    params=[
        options.INPUTS,
        Option(
            ["--test", "tests"], type=choice(TESTS), multiple=True, help="Default: all that the methods take."
        ),
        Option(
            ["--method", "methods"],
            type=choice(EVALUATED_METHODS),
            multiple=True,
            help="A --method of upscale-spatial, or a --process of upsample-temporal.",
        ),
        Option(["--model", "models"], type=PATH, multiple=True, help="A model from 'evsr train'."),
        Option(["--motion"], type=choice(MOTIONS), help="For the methods that take refill."),
        options.SEED,
        options.JSON,
    ],
)
@click.pass_context
def evaluate(
    context: click.Context,
    inputs: tuple[str, ...],
    tests: tuple[Test, ...],
    methods: tuple[str, ...],
    models: tuple[str, ...],
    motion: Motion | None,
    seed: int,
    as_json: bool,
    reading: Reading,
) -> None:
    """Check whether a method helps on your recordings.

    Each is degraded and restored, and the result is scored against what was taken away, beside copying
    events. --test, --method and --model may each be given several times.

    \b
    restore  halve the sensor, and upscale by 2 at gain 1
    finer    keep every third pixel, and upscale by 3
    refill   keep a quarter of the events, and up-sample by 4

    \b
    Example:
      evsr evaluate sample_data/shapes.aedat --test restore --method learned --method bicubic
    """
    from evsr import api
    from evsr.cli import progress
    from evsr.datasets.evaluation import Trials
    from evsr.datasets.finding import find_recordings
    from evsr.jobs.notices import counted_notices

    trials = Trials(tests, methods, models, motion, seed)
    names, failed = find_recordings(inputs, reading.get("format")), 0
    with counted_notices(), progress.bar(len(names), "files") as advance:
        for name in names:
            try:
                trials.add(api.read(name, **reading))
            except (DataError, OSError) as error:
                log.error(describe(error))
                failed += 1
            advance(1)
    if failed < len(names):
        results = trials.results()
        click.echo(
            json.dumps(results)
            if as_json
            else "\n\n".join(map(_plain, results, results.values(), strict=True))
        )
    context.exit(int(failed > 0))


def _plain(test: str, result: Evaluation) -> str:
    title = f"{test}: {result['metric']}, {'higher' if result['higher_is_better'] else 'lower'} is better"
    rows = [(row["file"], *row["scores"].values()) for row in result["recordings"]]
    means = result["mean"]
    return f"{title}\n{aligned([('recording', *means), *rows, ('mean', *means.values())], 3)}"
