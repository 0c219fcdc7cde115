from evsr.cli.command import Pipeline
from evsr.jobs import outputs

convert = Pipeline(
    "convert",
    function=lambda: outputs.unchanged,
    output=outputs.SameEvents(),
    help="""Write recordings in another format, exactly.

    \b
    Examples:
      evsr convert sample_data/shapes.aedat -o out/shapes.h5
      evsr convert sample_data/shapes.aedat4 --stop 1ms --to csv -o -
    """,
)
