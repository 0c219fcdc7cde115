"""A whole data set: every recording tried, finished ones kept, and each failure named."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

from evsr.errors import log, notice
from evsr.jobs import sizes, workers
from evsr.jobs.job import Execution, Job
from evsr.jobs.journal import Journal, recipe_of
from evsr.jobs.single import run
from evsr.runtime.atomic import sweeping
from evsr.runtime.threads import cores

_REPEATS_SHOWN = 3


def run_dataset(
    jobs: Sequence[Job],
    journal: Journal,
    skipped: Sequence[str],
    execution: Execution,
    advance: Callable[[int], object],
) -> list[dict[str, Any]]:
    """Return each recording's metrics, or its `input` and `error`, in the order of `jobs`."""
    journal.open()
    recipes = [recipe_of(job) for job in jobs]
    others = list(skipped)
    notices = _Notices()
    with sweeping(Path(job.target).resolve() for job in jobs), _runner(execution) as runner:
        known = journal.extents(jobs, recipes) if execution.resume else {}
        extents = {} if "sensor" in jobs[0].reading else sizes.extents(jobs, known, runner)
        jobs = sizes.with_shared_sizes(jobs, extents)
        rows = [
            journal.finished(*pair) if execution.resume else None for pair in zip(jobs, recipes, strict=True)
        ]
        todo = [number for number, row in enumerate(rows) if row is None]
        advance(len(jobs) - len(todo))
        for position, outcome in runner(run, [jobs[number] for number in todo]):
            number, job = todo[position], jobs[todo[position]]
            notices.tell(outcome.notices)
            if outcome.result is not None:
                metrics = {
                    **outcome.result,
                    "input": job.source,
                    "output": job.target,
                    "notices": outcome.notices,
                }
                journal.record(job, recipes[number], extents.get(number), metrics)
                rows[number] = metrics
            elif outcome.error is not None:
                log.error(outcome.error)
                rows[number] = {"input": job.source, "error": outcome.error}
            else:
                others.append(job.source)
            advance(1)
    notices.finish()
    results = [row for row in rows if row is not None]
    failed, kept = sum("error" in row for row in results), len(jobs) - len(todo)
    summary = f"{len(results) - failed - kept:,} written, {kept:,} already done, {failed:,} failed"
    examples = f" ({', '.join(sorted(others)[:3])}{', ...' * (len(others) > 3)})" if others else ""
    notice(f"{summary}, {len(others):,} skipped as not recordings{examples}")
    return results


def _runner(execution: Execution) -> AbstractContextManager[workers.Runner]:
    if execution.scheduler is None:
        return nullcontext(workers.on_this_machine(execution.processes or cores(), execution.threads))
    from evsr.jobs.cluster import on_cluster

    return on_cluster(execution.scheduler, execution.threads or 1)


class _Notices:
    """Ten thousand files that each say the same would bury the failures, so repeats are counted instead."""

    def __init__(self) -> None:
        self._kinds: Counter[str] = Counter()

    def tell(self, lines: list[str]) -> None:
        for line in lines:
            kind = re.sub(r"\d[\d,.]*", "N", line.partition(": ")[2] or line)
            self._kinds[kind] += 1
            if self._kinds[kind] <= _REPEATS_SHOWN:
                notice(line)

    def finish(self) -> None:
        for kind, count in self._kinds.items():
            if count > _REPEATS_SHOWN:
                notice(f"{count - _REPEATS_SHOWN:,} more files: {kind} (--metrics lists each)")
