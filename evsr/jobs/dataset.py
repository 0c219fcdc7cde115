"""A whole data set: every recording tried, finished ones kept, and each failure named."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

from evsr.errors import log, notice
from evsr.jobs import companions, sizes, workers
from evsr.jobs.job import Execution, Job
from evsr.jobs.journal import recipe_of
from evsr.jobs.notices import Notices
from evsr.jobs.plan import Plan
from evsr.jobs.reading import Size
from evsr.jobs.single import run
from evsr.runtime.atomic import sweeping
from evsr.runtime.threads import cores


def run_dataset(plan: Plan, execution: Execution, advance: Callable[[int], object]) -> list[dict[str, Any]]:
    """Return each recording's metrics, or its `input` and `error`, in the plan's order."""
    journal, notices = plan.journal, Notices()
    if execution.companions:
        companions.check(plan)
    journal.open()
    recipes = {job.source: recipe_of(job) for job in plan.jobs}
    with _runner(execution) as runner:
        jobs, extents = _sized(plan, journal.extents([*recipes.values()]) if execution.resume else {}, runner)
        finished = {
            job.source: journal.finished(job, recipes[job.source]) for job in jobs if execution.resume
        }
        rows = {source: row for source, row in finished.items() if row is not None}
        todo, kept = [job for job in jobs if job.source not in rows], len(rows)
        advance(kept)
        with sweeping(Path(job.target).resolve() for job in jobs):
            for number, outcome in runner(run, todo):
                job = todo[number]
                notices.tell(outcome.notices)
                if outcome.result is not None:
                    row = outcome.result | {
                        "input": job.source,
                        "output": job.target,
                        "notices": outcome.notices,
                    }
                    journal.record(job, recipes[job.source], extents.get(job.source), row)
                    rows[job.source] = row
                elif outcome.error is not None:
                    log.error(outcome.error)
                    rows[job.source] = {"input": job.source, "error": outcome.error}
                advance(1)
    notices.finish(" (--metrics lists each)")
    failed = sum("error" in row for row in rows.values())
    others = sorted(name for name in plan.found if name not in rows)
    summary = f"{len(rows) - failed - kept:,} written, {kept:,} already done, {failed:,} failed"
    if jobs and jobs[0].output.in_parts:
        clips = sum(len(row.get("clips", ())) for row in rows.values())
        summary += f" ({clips:,} clip{'s' * (clips != 1)} in all)"
    ordered = [rows[job.source] for job in jobs if job.source in rows]
    if execution.companions and rows:
        notice(summary)
        return ordered + companions.carry(plan, others, rows)
    examples = f" ({', '.join(others[:3])}{', ...' * (len(others) > 3)})" if others else ""
    notice(f"{summary}, {len(others):,} skipped as not recordings{examples}")
    return ordered


def _sized(
    plan: Plan, known: dict[int, Size | None], runner: workers.Runner
) -> tuple[list[Job], dict[str, Size]]:
    """The jobs once every size is settled, and the extent of each input that stores none."""
    extents = {} if "sensor" in plan.jobs[0].reading else sizes.extents(plan.jobs, known, runner)
    sized = sizes.with_shared_sizes(plan.jobs, extents)
    jobs = sizes.in_layouts_that_fit(sized)
    by_source = {plan.jobs[number].source: size for number, size in extents.items()}
    return jobs if jobs == sized else plan.checked(jobs), by_source


def _runner(execution: Execution) -> AbstractContextManager[workers.Runner]:
    if execution.scheduler is None:
        return nullcontext(workers.on_this_machine(execution.processes or cores(), execution.threads))
    from evsr.jobs.cluster import on_cluster

    return on_cluster(execution.scheduler, execution.threads or 1)
