"""The command line: the only code that imports click or exits.

Command modules import nothing heavy at the top, so that `--help` stays quick.
"""

import click

from evsr.cli import (
    compare,
    concat,
    convert,
    count_map,
    dfrf,
    downscale,
    evaluate,
    formats,
    info,
    process,
    render,
    split,
    train,
    upsample_temporal,
    upscale_spatial,
)
from evsr.version import __version__


@click.group(
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    commands=[
        compare.compare,
        concat.concat,
        convert.convert,
        count_map.count_map,
        dfrf.dfrf,
        downscale.downscale,
        evaluate.evaluate,
        formats.formats,
        info.info,
        render.render,
        split.split,
        train.train,
        upsample_temporal.upsample_temporal,
        upscale_spatial.upscale_spatial,
    ],
)
@click.version_option(__version__, message="evsr %(version)s")
@click.pass_context
def evsr(context: click.Context) -> None:
    """Convert, enlarge, densify and measure event-camera recordings.

    \b
    Example:
      evsr upscale-spatial sample_data/shapes.aedat -o out/shapes.x2.h5
    """
    process.name_command(context.invoked_subcommand)


def main() -> None:
    process.run(evsr)
