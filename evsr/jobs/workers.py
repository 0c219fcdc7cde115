"""Running jobs in this process, in a pool of processes, or on a Dask cluster."""

import multiprocessing
import os
import signal
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from multiprocessing.connection import Connection, wait
from typing import Any, NoReturn

from evsr.errors import DataError, NotARecordingError, UsageError, collect_notices, describe
from evsr.jobs.job import Job, run
from evsr.runtime import atomic
from evsr.runtime.threads import set_threads

_CONNECT_S = 10


@dataclass(frozen=True)
class Outcome:
    """Metrics for a finished job, an error for a failed one, and neither for a file that is no recording."""

    metrics: dict[str, Any] | None = None
    error: str | None = None
    notices: list[str] = field(default_factory=list)


def attempt(job: Job, threads: int) -> Outcome:
    set_threads(threads)
    try:
        with collect_notices() as notices:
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
        yield from ((number, attempt(job, threads)) for number, job in enumerate(jobs))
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
                outcome = _killed(jobs[number])
            yield number, outcome


def _start_worker(threads: int) -> Any:
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    context.Process(target=_serve, args=(theirs, threads), daemon=True).start()
    theirs.close()
    return ours


def _serve(parent: Connection, threads: int) -> NoReturn:
    """Run jobs until told to stop or the parent is gone, and leave nothing unfinished behind."""

    def stop(*_: object) -> NoReturn:
        atomic.abandon()
        os._exit(0)

    signal.signal(signal.SIGINT, stop)
    signal.signal(signal.SIGTERM, stop)
    with suppress(EOFError, OSError):
        while True:
            parent.send(attempt(parent.recv(), threads))
    stop()


def _killed(job: Job) -> Outcome:
    return Outcome(error=f"{job.source}: its worker was killed, perhaps for memory; try it alone")


def on_cluster(jobs: Sequence[Job], address: str, threads: int) -> Iterator[tuple[int, Outcome]]:
    """The same on an existing Dask cluster, whose workers have evsr and see the same files."""
    try:
        import distributed
    except ImportError:
        raise UsageError("--scheduler needs Dask; install evsr with its extra, evsr[cluster]") from None
    try:
        client = distributed.Client(address, timeout=_CONNECT_S)
    except (OSError, ValueError) as error:
        raise DataError(f"{address}: no Dask scheduler answers ({error}); check the address") from None
    with client:
        futures = client.map(attempt, [_absolute(job) for job in jobs], threads=threads, pure=False)
        numbers = {future.key: number for number, future in enumerate(futures)}
        ending = distributed.as_completed(futures, with_results=True, raise_errors=False)
        del futures  # Dask would recompute a finished job that is still wanted when its worker dies.
        for future, result in ending:
            number = numbers[future.key]
            if future.status == "finished":
                yield number, result
            elif future.status == "error" and not isinstance(result[1], distributed.KilledWorker):
                yield number, Outcome(error=f"{jobs[number].source}: {result[1]!r}; is evsr on every worker?")
            else:
                yield number, _killed(jobs[number])
            future.release()


def _absolute(job: Job) -> Job:
    model = job.options.get("model")
    options = {**job.options, "model": os.path.abspath(model)} if model else job.options
    return replace(
        job, source=os.path.abspath(job.source), target=os.path.abspath(job.target), options=options
    )
