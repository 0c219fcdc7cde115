import click
from click import Option

from evsr.choices import VIEWS, View
from evsr.cli import options
from evsr.cli.command import Reader
from evsr.cli.values import DURATION, REGION, choice
from evsr.jobs.reading import Reading


@click.command(
    cls=Reader,
    params=[
        options.INPUTS,
        options.output(
            "A .png, .pdf or .svg; an animated .gif or .mp4; or numbered frames, such as %04d.png."
        ),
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
        Option(["--zoom"], type=REGION, help="Mark this region, and show it enlarged in a second row."),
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
    zoom: tuple[int, int, int, int] | None,
    labels: tuple[str, ...],
    reading: Reading,
) -> None:
    """Draw recordings as a picture or an animation.

    Several are shown side by side, at the same size and times.
    --crop and --zoom are in the first one's pixels.

    \b
    Example:
      evsr render sample_data/shapes.aedat -o out/shapes.png
    """
    from evsr import api
    from evsr.cli.inputs import read_all
    from evsr.runtime.atomic import refuse_overlap

    refuse_overlap(inputs, [output])
    api.render(
        read_all(inputs, reading),
        output,
        view=view,
        window_us=window_us,
        labels=labels or None,
        fps=fps,
        zoom=zoom,
    )
