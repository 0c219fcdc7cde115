"""Running jobs in this process or in a pool of processes."""

import multiprocessing
import os
import signal
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any, NoReturn

from evsr.errors import NotARecordingError, collect_notices, describe
from evsr.jobs import journal
from evsr.jobs.job import Job
from evsr.runtime import atomic
from evsr.runtime.atomic import Owner
from evsr.runtime.threads import cores, set_threads


@dataclass(frozen=True)
class Outcome:
    """A finished task's result, a failed one's error, and neither for a file that is no recording."""

    result: dict[str, Any] | None = None
    error: str | None = None
    notices: list[str] = field(default_factory=list)


Task = Callable[[Job], dict[str, Any]]
Runner = Callable[[Task, Sequence[Job]], Iterator[tuple[int, Outcome]]]
"""Does a task for each job, and yields the job's index and the outcome as it ends."""


def attempt(job: Job, task: Task, threads: int, owner: Owner) -> Outcome:
    def claim(file: Path) -> None:
        if job.claim_in is not None:
            journal.claim(job.claim_in, job, file)

    set_threads(threads)
    try:
        with atomic.on_behalf_of(owner, claim), collect_notices() as notices:
            return Outcome(task(job), notices=notices)
    except NotARecordingError:
        return Outcome()
    except Exception as error:
        line = describe(error)
        return Outcome(error=line if job.source in line else f"{job.source}: {line}")


def on_this_machine(processes: int, threads: int | None) -> Runner:
    """Its workers start when first needed, and serve every later task."""
    return partial(_in_pool, [], processes, threads)


def _in_pool(
    idle: list[Any], processes: int, threads: int | None, task: Task, jobs: Sequence[Job]
) -> Iterator[tuple[int, Outcome]]:
    """A job whose worker dies gets one more try.

    The standard pools cannot do that: one dying worker breaks them, or hangs them.
    """
    processes = max(1, min(processes, len(jobs)))
    threads = threads or max(1, cores() // processes)
    if processes == 1 and not idle:
        yield from ((number, attempt(job, task, threads, Owner.here())) for number, job in enumerate(jobs))
        return
    waiting = deque(range(len(jobs)))
    busy: dict[Any, int] = {}
    retried = set()
    while waiting or busy:
        while waiting and len(busy) < processes:
            worker = idle.pop() if idle else _start_worker()
            busy[worker] = waiting.popleft()
            with suppress(OSError):  # Its death shows when we listen.
                worker.send((jobs[busy[worker]], task, threads, Owner.here()))
        ready: list[Any] = wait(busy)
        for worker in ready:
            number = busy.pop(worker)
            try:
                outcome = worker.recv()
                idle.append(worker)
            except EOFError, OSError:
                if number not in retried:
                    retried.add(number)
                    waiting.append(number)
                    continue
                outcome = killed(jobs[number])
            yield number, outcome


def _start_worker() -> Any:
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    context.Process(target=_serve, args=(theirs,), daemon=True).start()
    theirs.close()
    return ours


def _serve(parent: Connection) -> NoReturn:
    """Run jobs until told to stop or the parent is gone, and leave nothing unfinished behind."""

    def stop(*_: object) -> NoReturn:
        atomic.abandon()
        os._exit(0)

    signal.signal(signal.SIGINT, stop)
    signal.signal(signal.SIGTERM, stop)
    with suppress(EOFError, OSError):
        while True:
            parent.send(attempt(*parent.recv()))
    stop()


def killed(job: Job) -> Outcome:
    return Outcome(error=f"{job.source}: its worker was killed, perhaps for memory; try it alone")
