"""Running jobs on an existing Dask cluster, whose workers have evsr and see the same files."""

import logging
import os
from asyncio import CancelledError
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any

from evsr.errors import DataError, UsageError, notice
from evsr.jobs.job import Job
from evsr.jobs.workers import Outcome, Runner, Task, attempt, killed
from evsr.runtime.atomic import Owner

_CONNECT_S = 10
_POLL_S = 2


@contextmanager
def on_cluster(address: str, threads: int) -> Iterator[Runner]:
    try:
        import distributed
    except ImportError:
        raise UsageError("--scheduler needs Dask; install evsr with its extra, evsr[cluster]") from None
    for name in ("distributed", "distributed.client"):  # They log a lost connection with a traceback.
        logging.getLogger(name).setLevel(logging.CRITICAL)
    try:
        client = distributed.Client(address, timeout=_CONNECT_S)
    except (OSError, ValueError) as error:
        raise DataError(f"{address}: no Dask scheduler answers ({error}); check the address") from None
    with client:
        yield partial(_submitted, client, address, threads)


def _submitted(
    client: Any, address: str, threads: int, task: Task, jobs: Sequence[Job]
) -> Iterator[tuple[int, Outcome]]:
    if client.status != "running":
        raise _lost(address)
    absolute = [_absolute(job) for job in jobs]
    futures = client.map(attempt, absolute, task=task, threads=threads, owner=Owner.here(), pure=False)
    numbers = {future.key: number for number, future in enumerate(futures)}
    ended: SimpleQueue[Any] = SimpleQueue()
    for future in futures:
        future.add_done_callback(ended.put)
    for _ in futures:
        future = _next_ended(ended, client, address)
        number = numbers[future.key]
        yield number, _outcome(future, jobs[number], address)
        future.release()  # Dask would recompute a finished job that is still wanted when its worker dies.


def _next_ended(ended: SimpleQueue[Any], client: Any, address: str) -> Any:
    """Wait for as long as it takes, since workers may be in a batch queue, but say if there are none."""
    told = False
    while True:
        try:
            return ended.get(timeout=_POLL_S)
        except Empty:
            pass
        try:
            workers = client.sync(client.nthreads, callback_timeout=6 * _CONNECT_S)
        except Exception:
            raise _lost(address) from None
        if not workers and not told:
            told = True
            notice(f"{address}: has no workers; waiting for one ('dask worker {address}' starts it)")


def _outcome(future: Any, job: Job, address: str) -> Outcome:
    from distributed import KilledWorker

    try:
        return future.result()
    except KilledWorker:
        return killed(job)
    except (Exception, CancelledError) as error:
        if future.status != "error":
            raise _lost(address) from None
        return Outcome(error=f"{job.source}: {error!r}; is evsr on every worker?")


def _lost(address: str) -> DataError:
    return DataError(f"{address}: lost the Dask scheduler; restart it, and run this command again to resume")


def _absolute(job: Job) -> Job:
    files = {name: os.path.abspath(job.options[name]) for name in ("model", "labels") if name in job.options}
    return replace(
        job,
        source=os.path.abspath(job.source),
        target=os.path.abspath(job.target),
        options=job.options | files,
        folder=job.folder and os.path.abspath(job.folder),
        claim_in=job.claim_in and os.path.abspath(job.claim_in),
    )
