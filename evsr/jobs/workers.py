"""Running jobs in this process, in a pool of processes, or on a Dask cluster."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, ProcessPoolExecutor, wait
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn

from evsr import atomic
from evsr.errors import DataError, NotARecordingError, UsageError, collect_notices, describe
from evsr.jobs.job import Job, run
from evsr.parallel import set_threads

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
    """Yield each job's index and outcome as it ends."""
    waiting = deque(enumerate(jobs))
    if processes == 1:
        yield from ((number, attempt(job, threads)) for number, job in waiting)
        return
    while waiting:
        suspects: list[tuple[int, Job]] = []
        yield from _pool(waiting, suspects, processes, threads)
        # A dying worker takes the pool with it. Trying its jobs alone shows which one is to blame.
        for number, job in suspects:
            guilty: list[tuple[int, Job]] = []
            yield from _pool(deque([(number, job)]), guilty, 1, threads)
            if guilty:
                yield number, _killed(job)


def _pool(
    waiting: deque[tuple[int, Job]], lost: list[tuple[int, Job]], processes: int, threads: int
) -> Iterator[tuple[int, Outcome]]:
    """Work through `waiting` until it is empty or a worker dies; the jobs then in flight go to `lost`."""
    running: dict[Future[Outcome], tuple[int, Job]] = {}
    with ProcessPoolExecutor(processes, multiprocessing.get_context("spawn"), _start_worker) as pool:
        try:
            while waiting or running:
                while waiting and len(running) < 2 * processes:
                    future = pool.submit(attempt, waiting[0][1], threads)
                    running[future] = waiting.popleft()
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    outcome = future.result()
                    yield running.pop(future)[0], outcome
        except BrokenExecutor:
            lost.extend(running.values())


def _start_worker() -> None:
    """Leave nothing behind when told to stop, or when the parent is gone."""

    def stop(*_: object) -> NoReturn:
        atomic.abandon()
        os._exit(1)

    def follow_parent() -> None:
        parent = multiprocessing.parent_process()
        assert parent is not None
        parent.join()
        stop()

    signal.signal(signal.SIGINT, stop)
    signal.signal(signal.SIGTERM, stop)
    threading.Thread(target=follow_parent, daemon=True).start()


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
