"""The options that commands share, each defined once, and the command classes that carry them."""

from collections.abc import Callable
from typing import Any

import click
from click import Option

from evsr.choices import DISORDERS, TIME_UNITS
from evsr.cli.values import DURATION, PATH, REGION, SIZE, choice


def _flag(name: str, text: str) -> Option:
    return Option([name], is_flag=True, help=text)


def _set_threads(_: click.Context, __: click.Parameter, count: int | None) -> int | None:
    if count is not None:
        from evsr.runtime.threads import set_threads

        set_threads(count)
    return count


_READING = [
    Option(["--from", "format"], metavar="FORMAT", help="The input's format, if content cannot tell."),
    Option(["--sensor"], type=SIZE, help="The input's size, where the file has none or a wrong one."),
    Option(["--start", "start_us"], type=DURATION, help="Begin this long after the first event."),
    Option(["--stop", "stop_us"], type=DURATION, help="End just before this long after the first event."),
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
    Option(["--polarity"], type=choice(("on", "off")), help="Keep one polarity."),
    _flag("--drop-hot-pixels", "Drop pixels that fire far more than their neighbours."),
    Option(["--denoise", "denoise_us"], type=DURATION, help="Drop events with no neighbour this recently."),
    Option(
        ["--chunk-size"],
        type=int,
        metavar="EVENTS",
        help="Decode this many at a time; never changes the result.",
    ),
]
_THREADS = Option(
    ["--threads"],
    type=click.IntRange(1, 256),
    metavar="N",
    callback=_set_threads,
    help="Default: one per core, up to 4; never changes the result.",
)
_WRITING = [
    Option(
        ["-o", "--output"],
        type=PATH,
        required=True,
        help="A file, - for stdout, or a folder for several inputs.",
    ),
    Option(
        ["--to"], metavar="FORMAT", help="The output's format, if not its extension's; see 'evsr formats'."
    ),
    Option(["--compression"], type=choice(("lz4", "zstd", "none")), help="For AEDAT 4. Default: lz4."),
    Option(["--metrics"], type=PATH, help="Write counts, parameters and time as JSON, one line per input."),
]
_DATASETS = [
    Option(
        ["-j", "--jobs"],
        type=click.IntRange(1, 1024),
        metavar="N",
        help="Files at a time. Default: one per core.",
    ),
    Option(
        ["--resume/--no-resume"], default=True, help="Keep outputs finished with the same options (default)."
    ),
    Option(["--scheduler"], metavar="ADDRESS", help="Run on this Dask cluster."),
]


class Reader(click.Command):
    """A command that reads recordings. It receives the options of `evsr.read` as one dict, `reading`."""

    sections: tuple[tuple[str, list[Option]], ...] = (("Reading", [*_READING, _THREADS]),)

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self._own = [param for param in self.params if isinstance(param, Option)]
        self.params += [option for _, options in self.sections for option in options]

    def invoke(self, ctx: click.Context) -> Any:
        ctx.params["reading"] = given(_take(ctx, _READING))
        self._gather(ctx)
        return super().invoke(ctx)

    def _gather(self, ctx: click.Context) -> None:
        del ctx.params["threads"]

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        own = [*self._own, *filter(None, [self.get_help_option(ctx)])]
        for title, options in (("Options", own), *self.sections):
            with formatter.section(title):
                formatter.write_dl([row for option in options if (row := option.get_help_record(ctx))])


class Writer(Reader):
    """A command that also writes one output per input. Those options arrive as one dict, `writing`."""

    sections = (("Writing", _WRITING), *Reader.sections, ("Several inputs, or a folder", _DATASETS))

    def _gather(self, ctx: click.Context) -> None:
        ctx.params["writing"] = _take(ctx, [*_WRITING, *_DATASETS, _THREADS])


def _take(ctx: click.Context, options: list[Option]) -> dict[str, Any]:
    return {str(option.name): ctx.params.pop(str(option.name)) for option in options}


def given(values: dict[str, Any]) -> dict[str, Any]:
    """Leave out what the user did not set, so that defaults stand once, in the API."""
    return {name: value for name, value in values.items() if value is not None and value is not False}


inputs = click.argument("inputs", metavar="INPUT...", type=PATH, nargs=-1, required=True)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
seed = click.option("--seed", type=int, metavar="N", help="For the random numbers. Default: 0.")
model = click.option("--model", type=PATH, help="From 'evsr train', instead of the shipped one.")


def scale(text: str) -> Callable[..., Any]:
    return click.option("--scale", type=int, metavar="2..8", help=text)


def output(text: str) -> Callable[..., Any]:
    return click.option("-o", "--output", type=PATH, required=True, help=text)
