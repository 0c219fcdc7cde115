"""The kinds of command: they read recordings, and perhaps write an output for each, or one for all."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Concatenate

import click

from evsr.cli import options as shared
from evsr.jobs.job import Execution, Job, Output

if TYPE_CHECKING:
    from evsr.datasets.splitting import Clips
    from evsr.events import Stream
    from evsr.maps.counting import CountMaps


class _Sectioned(click.Command):
    """A command with titled groups of shared options after its own."""

    sections: tuple[tuple[str, Sequence[click.Option]], ...]

    def __init__(
        self,
        name: str,
        params: Sequence[click.Parameter],
        help: str | None,
        callback: Callable[..., None] | None = None,
    ) -> None:
        self.own = [param for param in params if isinstance(param, click.Option)]
        others = [option for _, group in self.sections for option in group]
        super().__init__(name, callback=callback, params=[*params, *others], help=help)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        own = [*self.own, *filter(None, [self.get_help_option(ctx)])]
        for title, group in (("Options", own), *self.sections):
            with formatter.section(title):
                formatter.write_dl([row for option in group if (row := option.get_help_record(ctx))])


class Reader(_Sectioned):
    """For `click.command(cls=...)`. The function receives the options of `evsr.read` as one, `reading`."""

    sections = (("Reading", [*shared.READING, shared.THREADS]),)

    def invoke(self, ctx: click.Context) -> Any:
        ctx.params["reading"] = _take(ctx, shared.READING)
        del ctx.params["threads"]
        return super().invoke(ctx)


class Writer(_Sectioned):
    """A command that applies an API function to each input, alone, over a folder or on a cluster.

    `options` are the function's keywords; one that the user leaves out keeps the function's default.
    `function` fetches it only when the command runs, because `--help` must not load numpy.
    """

    sections: tuple[tuple[str, Sequence[click.Option]], ...] = (
        ("Writing", shared.WRITING),
        *Reader.sections,
        ("Several inputs, or a folder", shared.DATASETS),
    )

    def __init__[Result: (Stream, CountMaps, Clips)](
        self,
        name: str,
        *,
        function: Callable[[], Callable[Concatenate[Stream, ...], Result]],
        output: Output[Result],
        options: Sequence[click.Option] = (),
        help: str,
    ) -> None:
        super().__init__(name, [shared.INPUTS, *options], help)
        self.function: Callable[[], Callable[..., object]] = function
        self.output: Output[Any] = output

    def invoke(self, ctx: click.Context) -> None:
        from evsr.cli.running import run_job

        values = ctx.params
        execution = Execution(
            values["resume"], values["jobs"], values["threads"], values["scheduler"], values["companions"]
        )
        ctx.exit(0 if run_job(self._job(ctx), values["inputs"], values["metrics"], execution) else 1)

    def _job(self, ctx: click.Context) -> Job:
        values, options, reading = ctx.params, _take(ctx, self.own), _take(ctx, shared.READING)
        options |= {name: reading.pop(name) for name in self.output.takes_over if name in reading}
        side_files = {name: options.pop(name) for name in self.output.side_files if name in options}
        return Job(
            command=str(self.name),
            function=self.function(),
            options=options,
            output=self.output,
            source=values["inputs"][0],
            reading=reading,
            target=values["output"],
            format=values["to"],
            compression=values["compression"],
            side_files=side_files,
            measure=values["metrics"] is not None,
        )


class Pipeline(Writer):
    """A command that can stand between a camera and a consumer."""

    sections = (*Writer.sections, ("Live", [shared.LAG]))

    def _job(self, ctx: click.Context) -> Job:
        job = super()._job(ctx)
        return replace(job, reading=job.reading | _take(ctx, [shared.LAG]))


class Joiner(Writer):
    """A command whose function makes one output of all its inputs."""

    sections = Writer.sections[:-1]

    def invoke(self, ctx: click.Context) -> None:
        from evsr.cli.running import run_joined

        run_joined(self._job(ctx), ctx.params["inputs"], ctx.params["metrics"])


def _take(ctx: click.Context, options: Sequence[click.Option]) -> Any:
    """Leave out what the user did not set, so that defaults stand once, in the API."""
    values = {option.name: ctx.params.pop(str(option.name)) for option in options}
    return {name: value for name, value in values.items() if value is not None and value is not False}
