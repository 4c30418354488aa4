"""Threads."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from partwise import _core
from partwise.errors import require_whole

Item = TypeVar("Item")
Result = TypeVar("Result")


def set_threads(count: int | None) -> None:
    """Use `count` threads from now on. None restores the default: all that the process may use."""
    if count is not None:
        require_whole("threads", count, 1, 1024)
    _core.set_thread_count(count or 0)


def map_in_order(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map` with one item on each thread. It reads only a few items ahead."""
    threads = _core.thread_count()
    if threads == 1:
        yield from map(function, items)
        return
    pool = ThreadPoolExecutor(threads, initializer=_core.make_this_thread_serial)
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
