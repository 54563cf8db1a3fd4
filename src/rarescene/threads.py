"""Work spread over this machine's cores.

Every piece of work runs on one thread, and pieces run side by side. That wastes less than splitting
each piece among threads does, and a result cannot depend on how many there are.
"""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from typing import TypeVar

from rarescene.errors import RaresceneError

T = TypeVar("T")
R = TypeVar("R")

_share: ContextVar[int | None] = ContextVar("share", default=None)


def thread_count() -> int:
    """The number that RARESCENE_THREADS gives, or else that of the cores this process may use."""
    if share := _share.get():
        return share
    if chosen := os.environ.get("RARESCENE_THREADS"):
        if not chosen.strip().isdecimal() or int(chosen) < 1:
            raise RaresceneError(f"RARESCENE_THREADS is '{chosen}'. Give a whole number from 1.")
        return int(chosen)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@contextmanager
def limited_to(threads: int) -> Iterator[None]:
    """Within the block, the calling thread spreads its work over this many."""
    token = _share.set(threads)
    try:
        yield
    finally:
        _share.reset(token)


def side_by_side(work: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """`map`, on threads that all callers share. `work` must not call this itself."""
    threads = thread_count()
    if threads == 1 or len(items) == 1:
        return [work(item) for item in items]
    pool = _shared_pool(threads, os.getpid())
    futures = [pool.submit(work, item) for item in items]
    try:
        wait(futures, return_when=FIRST_EXCEPTION)  # wakes once, and not for every item
        return [future.result() for future in futures]
    finally:
        for future in futures:
            future.cancel()


@cache
def _shared_pool(threads: int, process: int) -> ThreadPoolExecutor:
    """One for each process, since threads do not survive a fork."""
    return ThreadPoolExecutor(threads, thread_name_prefix="rarescene-work")


@contextmanager
def ahead(work: Callable[[T], R], items: Iterable[T], threads: int = 1) -> Iterator[Iterator[R]]:
    """Yield `map(work, items)`, run on other threads, each of which is one item ahead.

    Leaving the block waits for those threads, so that files are not closed under them.
    """
    pool = ThreadPoolExecutor(threads, thread_name_prefix="rarescene-ahead")

    def results() -> Iterator[R]:
        pending: deque[Future[R]] = deque()
        for item in items:
            pending.append(pool.submit(copy_context().run, work, item))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()

    try:
        yield results()
    finally:
        pool.shutdown(cancel_futures=True)
