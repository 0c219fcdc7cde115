"""Running jobs in this process or in a pool of processes."""

import multiprocessing
import os
import signal
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any, NoReturn

from evsr.errors import NotARecordingError, collect_notices, describe
from evsr.jobs import journal
from evsr.jobs.job import Job, run
from evsr.runtime import atomic
from evsr.runtime.atomic import Owner
from evsr.runtime.threads import set_threads


@dataclass(frozen=True)
class Outcome:
    """Metrics for a finished job, an error for a failed one, and neither for a file that is no recording."""

    metrics: dict[str, Any] | None = None
    error: str | None = None
    notices: list[str] = field(default_factory=list)


def attempt(job: Job, threads: int, owner: Owner) -> Outcome:
    def claim(partial: Path) -> None:
        if job.claim_in is not None:
            journal.claim(job.claim_in, job, partial)

    set_threads(threads)
    try:
        with atomic.on_behalf_of(owner, claim), collect_notices() as notices:
            return Outcome(run(job), notices=notices)
    except NotARecordingError:
        return Outcome()
    except Exception as error:
        line = describe(error)
        return Outcome(error=line if job.source in line else f"{job.source}: {line}")


def on_this_machine(jobs: Sequence[Job], processes: int, threads: int) -> Iterator[tuple[int, Outcome]]:
    """Yield each job's index and outcome as it ends. A job whose worker dies gets one more try.

    The standard pools cannot do that: one dying worker breaks them, or hangs them.
    """
    if processes == 1:
        yield from ((number, attempt(job, threads, Owner.here())) for number, job in enumerate(jobs))
        return
    waiting = deque(range(len(jobs)))
    idle: list[Any] = []
    busy: dict[Any, int] = {}
    retried = set()
    while waiting or busy:
        while waiting and len(busy) < processes:
            worker = idle.pop() if idle else _start_worker(threads)
            busy[worker] = waiting.popleft()
            with suppress(OSError):  # Its death shows when we listen.
                worker.send(jobs[busy[worker]])
        ready: list[Any] = wait(busy)
        for worker in ready:
            number = busy.pop(worker)
            try:
                outcome = worker.recv()
                idle.append(worker)
            except (EOFError, OSError):
                if number not in retried:
                    retried.add(number)
                    waiting.append(number)
                    continue
                outcome = killed(jobs[number])
            yield number, outcome


def _start_worker(threads: int) -> Any:
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    context.Process(target=_serve, args=(theirs, threads, Owner.here()), daemon=True).start()
    theirs.close()
    return ours


def _serve(parent: Connection, threads: int, owner: Owner) -> NoReturn:
    """Run jobs until told to stop or the parent is gone, and leave nothing unfinished behind."""

    def stop(*_: object) -> NoReturn:
        atomic.abandon()
        os._exit(0)

    signal.signal(signal.SIGINT, stop)
    signal.signal(signal.SIGTERM, stop)
    with suppress(EOFError, OSError):
        while True:
            parent.send(attempt(parent.recv(), threads, owner))
    stop()


def killed(job: Job) -> Outcome:
    return Outcome(error=f"{job.source}: its worker was killed, perhaps for memory; try it alone")
