"""What every writing command does with its options: one job, or one for each recording in a data set."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import click

from evsr.cli import progress
from evsr.errors import UsageError
from evsr.formats import table
from evsr.formats.writing import is_pipe
from evsr.jobs import outputs
from evsr.jobs.job import Execution, Job
from evsr.jobs.single import check, check_reading, run, run_on
from evsr.runtime.atomic import atomic, refuse_overlap


def run_job(job: Job, inputs: Sequence[str], metrics: str | None, execution: Execution) -> bool:
    """Run `job` or, if its target is a folder, one like it for each recording. Return whether none failed."""
    target, side_files = job.target, job.side_files.values()
    _check_names(job, inputs, metrics)
    several = len(inputs) > 1 or table.is_dataset(inputs[0]) or execution.scheduler is not None
    to_folder = several or job.output.in_parts or _names_a_folder(target)
    if execution.companions and not to_folder:
        raise UsageError("--companions completes an output folder; give a folder as the input and for -o")
    refuse_overlap(
        [*inputs, *job.output.other_inputs(job)], [None if to_folder else target, metrics, *side_files]
    )
    if to_folder and side_files:
        option = next(iter(job.side_files)).replace("_", "-")
        raise UsageError(f"--{option} describes one recording; give one input, and a file for -o")
    if several and os.path.isfile(job.options.get("labels", "")):
        raise UsageError(
            "a file of labels is for one recording; leave --labels out to use each NAME_labels.csv"
        )
    check(job, to_folder)
    with _metrics_file(metrics) as rows:
        if job.output.in_parts and not several and is_pipe(job.source):
            rows.append(run(_from_pipe(job), progress.watched))
        elif to_folder:
            rows += _run_dataset(job, inputs, metrics, execution)
        else:
            rows.append(run(job, progress.watched))
    return not any("error" in row for row in rows)


def run_joined(job: Job, inputs: Sequence[str], metrics: str | None) -> None:
    """Run a job whose function takes all the inputs together."""
    from evsr.cli.inputs import read_many
    from evsr.datasets.finding import find_recordings

    _check_names(job, inputs, metrics)
    if _names_a_folder(job.target):
        raise UsageError(f"{job.target}: the result is one recording; give -o a file's name")
    job.output.check(job, False)
    check_reading(job)
    names = find_recordings(inputs, job.reading.get("format"))
    refuse_overlap(names, [job.target, metrics])
    writing = replace(job, function=outputs.unchanged, options={})
    with _metrics_file(metrics) as rows, read_many(names, job.reading) as streams:
        row = run_on(writing, lambda: progress.watched(job.function(streams, **job.options)))
        rows.append(row | {"parameters": row["steps"][-1]})


def _check_names(job: Job, inputs: Sequence[str], metrics: str | None) -> None:
    side_files = job.side_files.values()
    if "" in (*inputs, job.target, metrics, *side_files) or "-" in side_files:
        raise UsageError("a file name is empty, or '-' where a file is needed; check the command's variables")


def _names_a_folder(target: str) -> bool:
    return target.endswith(("/", os.sep)) or table.is_dataset(target)


def _from_pipe(job: Job) -> Job:
    """A pipe has no name or layout for its parts to keep."""
    from evsr.jobs.journal import Journal
    from evsr.jobs.plan import check_folder

    check_folder([], job.target)
    journal = Journal(job.target)
    journal.open()
    target = os.path.join(job.target, "clip_*" + table.ending_for(str(job.format or "aedat4")))
    return replace(job, target=target, folder=job.target, earlier_parts=journal.parts_of(target))


def _run_dataset(
    template: Job, inputs: Sequence[str], metrics: str | None, execution: Execution
) -> list[dict[str, Any]]:
    from evsr.datasets.finding import none_found
    from evsr.jobs.dataset import run_dataset
    from evsr.jobs.journal import Journal
    from evsr.jobs.plan import Plan, check_folder

    check_reading(template)
    check_folder(inputs, template.target)
    plan = Plan(template, inputs, Journal(template.target), metrics)
    rows = []
    if plan.jobs:
        with progress.bar(len(plan.jobs), "files") as advance:
            rows = run_dataset(plan, execution, advance)
    if not rows:
        raise none_found(inputs[0])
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
