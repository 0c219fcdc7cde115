"""The options that commands share, each defined once."""

import click
from click import Option

from evsr.choices import COMPRESSIONS, DISORDERS, POLARITIES, TIME_UNITS
from evsr.cli.values import DURATION, PATH, REAL, REGION, SIZE, TIME, choice, expanded


def _flag(name: str, text: str) -> Option:
    return Option([name], is_flag=True, help=text)


def output(text: str) -> Option:
    return Option(["-o", "--output"], type=PATH, required=True, help=text)


def _set_threads(_: click.Context, __: click.Parameter, count: int | None) -> int | None:
    if count is not None:
        from evsr.runtime.threads import set_threads

        set_threads(count)
    return count


READING = [
    Option(["--from", "format"], metavar="FORMAT", help="The input's format, if content cannot tell."),
    Option(["--sensor"], type=SIZE, help="The input's size, where the file has none or a wrong one."),
    _flag("--round-coordinates", "Round fractional x and y to the nearest pixel."),
    Option(["--start", "start_us"], type=TIME, help="Begin this long after the first event."),
    Option(["--stop", "stop_us"], type=TIME, help="End just before this long after the first event."),
    _flag("--absolute-time", "Count --start, --stop and window grids from the clock's own zero."),
    _flag("--zero-time", "Count time from --start or the first event."),
    Option(["--stream"], metavar="NAME", help="Which camera, dataset path or array to read."),
    Option(["--columns"], metavar="ORDER", help="A table's column order, such as x,y,p,t."),
    Option(["--time-unit"], type=choice(TIME_UNITS), help="A table's time unit."),
    Option(
        ["--disorder"],
        type=choice(DISORDERS),
        help="Reorder late strays (default), sort all on disk, or join parts where the clock restarts.",
    ),
    _flag("--salvage", "Keep what a damaged file still holds."),
    _flag("--flip-x", "Mirror left and right."),
    _flag("--flip-y", "Mirror top and bottom."),
    _flag("--transpose", "Swap x and y, after any flips."),
    _flag("--invert-polarity", "Swap ON and OFF."),
    Option(["--crop"], type=REGION, help="Keep this region, which becomes the sensor."),
    Option(["--polarity"], type=choice(POLARITIES), help="Keep one polarity."),
    _flag("--drop-hot-pixels", "Drop pixels that fire far more than their neighbours."),
    Option(["--denoise", "denoise_us"], type=DURATION, help="Drop events with no neighbour this recently."),
    Option(
        ["--chunk-size"],
        type=int,
        metavar="EVENTS",
        help="Decode this many at a time; never changes the result.",
    ),
]
LAG = Option(
    ["--lag", "lag_us"], type=DURATION, help="For a live input: hold back at most this much recording time."
)
THREADS = Option(
    ["--threads"],
    type=click.IntRange(1, 256),
    metavar="N",
    callback=_set_threads,
    help="Default: one per core, up to 4; never changes the result.",
)
WRITING = [
    output("A file, - for stdout, tcp://:PORT, or a folder for several inputs."),
    Option(
        ["--to"], metavar="FORMAT", help="The output's format, if not its extension's; see 'evsr formats'."
    ),
    Option(
        ["--compression"],
        type=choice(COMPRESSIONS),
        help="For AEDAT 4 (default: lz4), .bag and .mcap (default: none).",
    ),
    Option(["--metrics"], type=PATH, help="Write counts, parameters and time as JSON, one line per input."),
]
DATASETS = [
    Option(
        ["-j", "--jobs"],
        type=click.IntRange(1, 1024),
        metavar="N",
        help="Files at a time. Default: one per core.",
    ),
    Option(
        ["--resume/--no-resume"], default=True, help="Keep outputs finished with the same options (default)."
    ),
    _flag("--companions", "Map boxes, calib.txt and label times to the output folder, and copy other files."),
    Option(["--scheduler"], metavar="ADDRESS", help="Run on this Dask cluster."),
]


INPUTS = click.Argument(["inputs"], metavar="INPUT...", type=PATH, nargs=-1, required=True, callback=expanded)
JSON = Option(["--json", "as_json"], is_flag=True, help="Print JSON.")
SEED = Option(["--seed"], type=int, default=0, metavar="N", help="For the random numbers. Default: 0.")
MODEL = Option(["--model"], type=PATH, help="From 'evsr train', instead of the shipped one.")
TARGET_SIZE = Option(["--size"], type=SIZE, help="The output's size, in place of --scale.")


def scale(text: str) -> Option:
    return Option(["--scale"], type=REAL, metavar="1..8", help=text)


def whole_scale(text: str, default: int | None = None) -> Option:
    return Option(["--scale"], type=int, default=default, metavar="2..8", help=text)
