"""A whole data set: every recording tried, finished ones kept, and each failure named."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from evsr.errors import log, notice
from evsr.jobs import cluster, workers
from evsr.jobs.job import Execution, Job
from evsr.jobs.journal import Journal, recipe_of
from evsr.runtime.atomic import sweeping
from evsr.runtime.threads import cores

_REPEATS_SHOWN = 3


def run_dataset(
    jobs: Sequence[Job],
    journal: Journal,
    skipped: Sequence[str],
    execution: Execution,
    advance: Callable[[], object],
) -> list[dict[str, Any]]:
    """Return each recording's metrics, or its `input` and `error`, in the order of `jobs`."""
    journal.open()
    recipes = [recipe_of(job) for job in jobs]
    rows = [journal.finished(*pair) if execution.resume else None for pair in zip(jobs, recipes, strict=True)]
    todo = [number for number, row in enumerate(rows) if row is None]
    for _ in range(len(jobs) - len(todo)):
        advance()
    others = list(skipped)
    notices = _Notices()
    for position, outcome in _outcomes([jobs[number] for number in todo], execution):
        number, job = todo[position], jobs[todo[position]]
        notices.tell(outcome.notices)
        if outcome.metrics is not None:
            metrics = {
                **outcome.metrics,
                "input": job.source,
                "output": job.target,
                "notices": outcome.notices,
            }
            journal.record(job, recipes[number], metrics)
            rows[number] = metrics
        elif outcome.error is not None:
            log.error(outcome.error)
            rows[number] = {"input": job.source, "error": outcome.error}
        else:
            others.append(job.source)
        advance()
    notices.finish()
    results = [row for row in rows if row is not None]
    failed, kept = sum("error" in row for row in results), len(jobs) - len(todo)
    summary = f"{len(results) - failed - kept:,} written, {kept:,} already done, {failed:,} failed"
    examples = f" ({', '.join(sorted(others)[:3])}{', ...' * (len(others) > 3)})" if others else ""
    notice(f"{summary}, {len(others):,} skipped as not recordings{examples}")
    return results


def _outcomes(jobs: list[Job], execution: Execution) -> Iterator[tuple[int, workers.Outcome]]:
    with sweeping(Path(job.target).resolve() for job in jobs):
        if execution.scheduler is not None:
            yield from cluster.on_cluster(jobs, execution.scheduler, execution.threads or 1)
        else:
            processes = max(1, min(execution.processes or cores(), len(jobs)))
            threads = execution.threads or max(1, cores() // processes)
            yield from workers.on_this_machine(jobs, processes, threads)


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
