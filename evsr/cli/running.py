"""What every writing command does with its options: one job, or one for each recording in a data set."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import click

from evsr.cli import progress
from evsr.errors import DataError, UsageError
from evsr.jobs.job import Execution, Job
from evsr.jobs.single import check, check_reading, run
from evsr.runtime.atomic import atomic, refuse_overlap


def run_job(job: Job, inputs: Sequence[str], metrics: str | None, execution: Execution) -> bool:
    """Run `job` or, if its target is a folder, one like it for each recording. Return whether none failed."""
    target, side_files = job.target, job.side_files.values()
    if "" in (*inputs, target, metrics, *side_files) or "-" in side_files:
        raise UsageError("a file name is empty, or '-' where a file is needed; check the command's variables")
    several = len(inputs) > 1 or os.path.isdir(inputs[0]) or execution.scheduler is not None
    to_folder = several or target.endswith(("/", os.sep)) or (target != "-" and os.path.isdir(target))
    refuse_overlap([*inputs, job.options.get("model")], [None if to_folder else target, metrics, *side_files])
    if to_folder and side_files:
        option = next(iter(job.side_files)).replace("_", "-")
        raise UsageError(f"--{option} describes one recording; give one input, and a file for -o")
    check(job, to_folder)
    with _metrics_file(metrics) as rows:
        rows += _run_dataset(job, inputs, metrics, execution) if to_folder else [run(job, progress.watched)]
    return not any("error" in row for row in rows)


def _run_dataset(
    template: Job, inputs: Sequence[str], metrics: str | None, execution: Execution
) -> list[dict[str, Any]]:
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
