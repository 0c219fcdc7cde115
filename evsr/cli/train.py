from typing import Any

import click

from evsr.choices import TRAINABLE_METHODS
from evsr.cli import options
from evsr.cli.values import choice
from evsr.errors import UsageError


@click.command(cls=options.Reader)
@options.inputs
@options.output("The model file, for 'upscale-spatial --model'.")
@click.option("--method", type=choice(TRAINABLE_METHODS), help="Default: learned.")
@options.scale("The scale to train for. Default: 2.")
@options.seed
def train(inputs: tuple[str, ...], output: str, reading: dict[str, Any], **settings: Any) -> None:
    """Fit an upscaling model to your own recordings.

    Each is shrunk by the scale, and the model learns to restore it.

    \b
    Example:
      evsr train sample_data/shapes.aedat --method ssr -o out/mine.npz
    """
    from evsr import api
    from evsr.cli.inputs import read_each
    from evsr.jobs.plan import find_files
    from evsr.runtime.atomic import refuse_overlap

    if output in ("", "-"):
        raise UsageError("a model is a file; give -o a name, such as mine.npz")
    refuse_overlap((name for name, _ in find_files(inputs)), [output])
    api.train(read_each(inputs, reading), output, **options.given(settings))
