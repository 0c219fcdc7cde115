from click import Option

import evsr
from evsr.choices import MAP_METHODS
from evsr.cli import options
from evsr.cli.command import Writer
from evsr.cli.values import DURATION, choice
from evsr.jobs import outputs

count_map = Writer(
    "count-map",
    function=lambda: evsr.count_map,
    output=outputs.Maps(),
    options=[
        Option(
            ["--window", "window_us"], type=DURATION, help="One map per window. Default: one for everything."
        ),
        options.whole_scale("Enlarge the maps; counts then sum to scale^2 times the events."),
        Option(["--method"], type=choice(MAP_METHODS), help="How to enlarge them."),
        options.MODEL,
    ],
    help="""Count each pixel's OFF and ON events.

    The output is .npy, shaped (windows, 2, height, width) with OFF first; .h5, with that as /counts and
    the windows' edges as /t_edges_us; or a .png picture.

    \b
    Example:
      evsr count-map sample_data/shapes.aedat --window 50ms -o out/counts.npy
    """,
)
