import click
from click import Option

from evsr.choices import TRAINABLE_METHODS, TrainableMethod
from evsr.cli import options
from evsr.cli.command import Reader
from evsr.cli.values import choice
from evsr.errors import UsageError
from evsr.jobs.reading import Reading


@click.command(
    cls=Reader,
    params=[
        options.INPUTS,
        options.output("The model file, for 'upscale-spatial --model'."),
        Option(["--method"], type=choice(TRAINABLE_METHODS), default="learned", help="Default: learned."),
        options.whole_scale("The scale to train for. Default: 2.", 2),
        options.SEED,
    ],
)
def train(
    inputs: tuple[str, ...], output: str, method: TrainableMethod, scale: int, seed: int, reading: Reading
) -> None:
    """Fit an upscaling model to your own recordings.

    Each is made coarser, and the model learns what the finer pixels saw.

    \b
    Example:
      evsr train sample_data/shapes.aedat -o out/mine.npz
    """
    from evsr import api
    from evsr.cli.inputs import read_each
    from evsr.datasets.finding import find_files
    from evsr.runtime.atomic import refuse_overlap

    if output in ("", "-"):
        raise UsageError("a model is a file; give -o a name, such as mine.npz")
    refuse_overlap((name for name, _ in find_files(inputs)), [output])
    api.train(read_each(inputs, reading), output, method=method, scale=scale, seed=seed)
