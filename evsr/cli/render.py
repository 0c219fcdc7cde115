from typing import Any

import click

from evsr.choices import VIEWS
from evsr.cli import options
from evsr.cli.values import DURATION, choice


@click.command(cls=options.Reader)
@options.inputs
@options.output("A .png picture, or an animated .gif or .mp4.")
@click.option("--view", type=choice(VIEWS), help="Frames (default), or events in x, y and time.")
@click.option("--window", "window_us", type=DURATION, help="The time in one frame. Default: suits the scene.")
@click.option("--fps", type=float, metavar="N", help="Frames per second of an animation.")
@click.option("--label", "labels", multiple=True, help="A title, once per input. Default: the file names.")
def render(
    inputs: tuple[str, ...], output: str, labels: tuple[str, ...], reading: dict[str, Any], **settings: Any
) -> None:
    """Draw recordings as a picture or an animation.

    Several are shown side by side, at the same size and times.

    \b
    Example:
      evsr render sample_data/shapes.aedat -o out/shapes.png
    """
    from evsr import api
    from evsr.cli.inputs import read_all
    from evsr.runtime.atomic import refuse_overlap

    refuse_overlap(inputs, [output])
    api.render(read_all(inputs, reading), output, labels=labels or None, **options.given(settings))
