from click import Option

import evsr
from evsr.cli.command import Joiner
from evsr.jobs import outputs

concat = Joiner(
    "concat",
    function=lambda: evsr.concat,
    output=outputs.SameEvents(),
    options=[
        Option(
            ["--end-to-end"], is_flag=True, help="Move each recording to begin 1us after the one before it."
        )
    ],
    help="""Join recordings of one sensor, merged by time.

    A folder stands for its recordings in natural order, so 2 comes before 10. Reading options apply to each.

    \b
    Example:
      evsr concat sample_data/shapes.aedat sample_data/shapes.h5 --end-to-end -o out/twice.aedat4
    """,
)
