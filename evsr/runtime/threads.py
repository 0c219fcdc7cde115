"""Threads for pipelines. They change when work is done, never its result or order."""

import atexit
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from contextvars import copy_context
from functools import cache, partial
from queue import Empty, Queue, ShutDown, SimpleQueue
from threading import Thread
from typing import Any

from evsr.errors import UsageError

# Each thread holds work in memory; four keep every command within its stated bound.
_MOST_BY_DEFAULT = 4
_WAITING_ITEMS = 8

_chosen: int | None = None


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def set_threads(count: int | None) -> None:
    """Set how many threads pipelines may use. None, the default, is one per core, up to 4."""
    global _chosen
    if count is not None and count < 1:
        raise UsageError(f"threads must be at least 1, not {count}")
    _chosen = count


def thread_count() -> int:
    return _chosen or min(cores(), _MOST_BY_DEFAULT)


class _ThreadPool:
    """The threads that all stages share. The caller is one of them: it works whenever it would wait.

    With more busy threads than cores, the kernel's scheduler leaves a quarter of the time unused.
    """

    def __init__(self, threads: int) -> None:
        self._tasks: SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None] = SimpleQueue()
        self._threads = [Thread(target=self._work, daemon=True) for _ in range(threads - 1)]
        for thread in self._threads:
            thread.start()
        atexit.register(self._shut_down)

    def submit[B](self, task: Callable[[], B]) -> Future[B]:
        future: Future[B] = Future()
        self._tasks.put((future, partial(copy_context().run, task)))
        return future

    def result[B](self, future: Future[B]) -> B:
        with suppress(Empty):
            while not future.done() and (job := self._tasks.get_nowait()):
                _run(*job)
        return future.result()

    def _work(self) -> None:
        while job := self._tasks.get():
            _run(*job)
            del job  # Or an idle thread would keep its last result alive.

    def _shut_down(self) -> None:
        """A kernel must not still be running while the interpreter is torn down."""
        for _ in self._threads:
            self._tasks.put(None)
        for thread in self._threads:
            thread.join()


def _run[B](future: Future[B], task: Callable[[], B]) -> None:
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(task())
        except BaseException as error:
            future.set_exception(error)
            if not isinstance(error, Exception):
                raise


@cache
def _pool(threads: int, process: int) -> _ThreadPool:
    """A forked process has none of its parent's threads, so it gets a pool of its own."""
    return _ThreadPool(threads)


def ordered_map[A, B](function: Callable[[A], B], items: Iterable[A], *, live: bool = False) -> Iterator[B]:
    """Like `map`, on threads, with at most one item more in flight than there are threads.

    `function` should spend its time without the GIL, a millisecond or more per item. If `items` raises,
    the results before that point are still delivered first. A `live` result must not wait for later items,
    so those are worked on one by one.
    """
    threads = thread_count()
    if threads == 1 or live:
        yield from map(function, items)
        return
    pool = _pool(threads, os.getpid())
    pending: deque[Future[B]] = deque()
    source = iter(items)
    failure: Exception | None = None
    try:
        while True:
            try:
                pending.append(pool.submit(partial(function, next(source))))
            except StopIteration:
                break
            except Exception as error:
                failure = error
                break
            if len(pending) > threads:
                yield pool.result(pending.popleft())
        while pending:
            yield pool.result(pending.popleft())
    finally:
        for future in pending:
            future.cancel()
    if failure is not None:
        raise failure


def with_pauses[A](items: Iterable[A], pause: A, seconds: float, clock: Callable[[], float]) -> Iterator[A]:
    """The items, and `pause` wherever the next is not there after `seconds` on `clock`.

    A thread of its own waits for them. It ends at the first item that is no longer wanted.
    """
    arrivals: Queue[tuple[A] | BaseException | None] = Queue(_WAITING_ITEMS)

    def fetch() -> None:
        with suppress(ShutDown):
            try:
                for item in items:
                    arrivals.put((item,))
                arrivals.put(None)
            except BaseException as error:
                arrivals.put(error)

    Thread(target=copy_context().run, args=(fetch,), daemon=True).start()
    deadline: float | None = None
    try:
        while True:
            try:
                arrival = arrivals.get(timeout=None if deadline is None else max(deadline - clock(), 0.001))
            except Empty:
                if deadline is not None and clock() >= deadline:
                    deadline = None
                    yield pause
                continue
            if arrival is None:
                return
            if isinstance(arrival, BaseException):
                raise arrival
            yield arrival[0]
            deadline = clock() + seconds
    finally:
        arrivals.shutdown(immediate=True)
