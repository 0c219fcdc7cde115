"""What every writing command does with its options: one job, or one for each recording in a data set."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import click

from evsr.cli import progress
from evsr.cli.options import given
from evsr.errors import DataError, UsageError
from evsr.jobs.job import Job, check, check_reading, run
from evsr.runtime.atomic import atomic, refuse_overlap


def run_command(
    inputs: tuple[str, ...], reading: dict[str, Any], writing: dict[str, Any], **options: Any
) -> None:
    context = click.get_current_context()
    output, metrics, motion_csv = writing["output"], writing["metrics"], options.pop("motion_csv", None)
    if "" in (*inputs, output, metrics, motion_csv) or motion_csv == "-":
        raise UsageError("a file name is empty, or '-' where a file is needed; check the command's variables")
    job = Job(
        str(context.command.name),
        inputs[0],
        output,
        given(options),
        reading,
        writing["to"],
        writing["compression"],
        measure=metrics is not None,
        motion_csv=motion_csv,
    )
    several = len(inputs) > 1 or os.path.isdir(inputs[0]) or writing["scheduler"] is not None
    to_folder = several or output.endswith(("/", os.sep)) or (output != "-" and os.path.isdir(output))
    refuse_overlap([*inputs, job.options.get("model")], [None if to_folder else output, metrics, motion_csv])
    job = _checked(job, to_folder)
    with _metrics_file(metrics) as rows:
        rows += _run_dataset(job, inputs, writing) if to_folder else [run(job, progress.watched)]
    if any("error" in row for row in rows):
        context.exit(1)


def _checked(job: Job, to_folder: bool) -> Job:
    if to_folder and job.motion_csv:
        raise UsageError("--motion-csv describes one recording; give one input, and a file for -o")
    if job.command == "count-map":
        word = (job.format or "").lower().removeprefix(".")
        if job.compression or (word and not to_folder and not job.target.lower().endswith(f".{word}")):
            raise UsageError("a count map's format is its extension; --to serves folders only")
        job = replace(job, format=word or "npy")
    example = "output.aedat4" if job.command != "count-map" else f"output.{job.format}"
    check(replace(job, target=example) if to_folder else job)
    return job


def _run_dataset(template: Job, inputs: tuple[str, ...], writing: dict[str, Any]) -> list[dict[str, Any]]:
    from evsr.jobs.dataset import run_dataset
    from evsr.jobs.plan import plan

    check_reading(template)
    jobs, skipped = plan(template, inputs, template.target)
    refuse_overlap([name for job in jobs for name in (job.source, job.target)], [writing["metrics"]])
    rows = []
    if jobs:
        with progress.bar(len(jobs), "files") as advance:
            rows = run_dataset(
                jobs,
                template.target,
                skipped,
                resume=writing["resume"],
                processes=writing["jobs"],
                threads=writing["threads"],
                scheduler=writing["scheduler"],
                advance=advance,
            )
    if not rows:
        raise DataError(f"{inputs[0]}: found no recordings; check the path, or name their format with --from")
    return rows


@contextmanager
def _metrics_file(name: str | None) -> Iterator[list[dict[str, Any]]]:
    """Claim the file before the work, so that a bad name is refused early, and fill it afterwards."""
    rows: list[dict[str, Any]] = []
    if name in (None, "-"):
        yield rows
        for row in rows if name else ():
            click.echo(json.dumps(row))
    else:
        with atomic(str(name)) as path:
            yield rows
            path.write_text("".join(json.dumps(row) + "\n" for row in rows))
