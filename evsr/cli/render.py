import click
from click import Option

from evsr.choices import VIEWS, View
from evsr.cli import options
from evsr.cli.command import Reader
from evsr.cli.values import DURATION, choice
from evsr.jobs.reading import Reading


@click.command(
    cls=Reader,
    params=[
        options.INPUTS,
        options.output("A .png picture, or an animated .gif or .mp4."),
        Option(
            ["--view"],
            type=choice(VIEWS),
            default=VIEWS[0],
            help="Frames (default), or events in x, y and time.",
        ),
        Option(
            ["--window", "window_us"], type=DURATION, help="The time in one frame. Default: suits the scene."
        ),
        Option(
            ["--fps"],
            type=float,
            default=25,
            metavar="N",
            help="Frames per second of an animation. Default: 25.",
        ),
        Option(
            ["--label", "labels"], multiple=True, help="A title, once per input. Default: the file names."
        ),
    ],
)
def render(
    inputs: tuple[str, ...],
    output: str,
    view: View,
    window_us: int | None,
    fps: float,
    labels: tuple[str, ...],
    reading: Reading,
) -> None:
    """Draw recordings as a picture or an animation.

    Several are shown side by side, at the same size and times. --crop is in the first one's pixels.

    \b
    Example:
      evsr render sample_data/shapes.aedat -o out/shapes.png
    """
    from evsr import api
    from evsr.cli.inputs import read_all
    from evsr.runtime.atomic import refuse_overlap

    refuse_overlap(inputs, [output])
    api.render(
        read_all(inputs, reading), output, view=view, window_us=window_us, labels=labels or None, fps=fps
    )
