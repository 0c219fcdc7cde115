from click import Option

import evsr
from evsr.choices import TIME_UNITS
from evsr.cli.command import Writer
from evsr.cli.values import DURATION, PATH, choice
from evsr.jobs.clips import ClipFiles

split = Writer(
    "split",
    function=lambda: evsr.split,
    output=ClipFiles(),
    options=[
        Option(["--every", "every_us"], type=DURATION, help="Cut into clips of this length."),
        Option(
            ["--labels"],
            type=PATH,
            help="A table of class, start and end, or a folder of them. Default: each NAME_labels.csv.",
        ),
        Option(["--label-unit"], type=choice(TIME_UNITS), help="For a table whose header does not say."),
    ],
    help="""Cut recordings into clips, in one pass.

    Clips go to the folder -o, with labels into a folder for each class. Labels are on the recording's own
    clock. Timestamps are kept; with --zero-time they count from each clip's start.

    \b
    Example:
      evsr split sample_data/shapes.aedat4 --every 250ms -o out/slices
    """,
)
