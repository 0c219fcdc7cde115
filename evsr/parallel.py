"""Threads for pipelines. They change when work is done, never its result or order."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

from evsr.errors import UsageError

A = TypeVar("A")
B = TypeVar("B")

# Each thread holds work in memory; four keep every command within its stated bound.
_MOST_BY_DEFAULT = 4

_chosen: int | None = None


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def set_threads(count: int | None) -> None:
    """Set how many threads each pipeline stage may use. None, the default, is one per core, up to 4."""
    global _chosen
    if count is not None and count < 1:
        raise UsageError(f"threads must be at least 1, not {count}")
    _chosen = count


def thread_count() -> int:
    return _chosen or min(cores(), _MOST_BY_DEFAULT)


def ordered_map(function: Callable[[A], B], items: Iterable[A]) -> Iterator[B]:
    """Like `map`, on threads, with at most one item more in flight than there are threads.

    `function` should spend its time without the GIL, a millisecond or more per item. If `items` raises,
    the results before that point are still delivered first.
    """
    threads = thread_count()
    if threads == 1:
        yield from map(function, items)
        return
    pending: deque[Future[B]] = deque()
    source = iter(items)
    failure: Exception | None = None
    with ThreadPoolExecutor(threads) as pool:
        try:
            while True:
                try:
                    pending.append(pool.submit(copy_context().run, function, next(source)))
                except StopIteration:
                    break
                except Exception as error:
                    failure = error
                    break
                if len(pending) > threads:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            for future in pending:
                future.cancel()
    if failure is not None:
        raise failure
