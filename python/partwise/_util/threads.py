"""Threads, and what they share."""

import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property
from typing import Any

from partwise import _core
from partwise.errors import require_whole


def set_threads(count: int | None) -> None:
    """Use `count` threads from now on. None restores the default: all that the process may use."""
    if count is not None:
        require_whole("threads", count, 1, 1024)
    _core.set_thread_count(count or 0)


def map_in_order[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[Result]:
    """`map` with one item on each thread. It reads only a few items ahead."""
    threads = _core.thread_count()
    if threads == 1:
        yield from map(function, items)
        return
    pool = ThreadPoolExecutor(threads, initializer=_core.set_this_thread_serial, initargs=(True,))
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # Ctrl-C does not wait for work in hand.


def map_batched[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item]
) -> list[Result]:
    """The same for items so quick that handing them over singly would cost more than they do."""
    size = min(32, 1 + len(items) // (4 * _core.thread_count()))
    if len(items) == 1:
        return [function(items[0])]
    results = map_in_order(lambda batch: [function(item) for item in batch], batched(items, size))
    return list(itertools.chain.from_iterable(results))


def batched[Item](items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    return map(list, itertools.batched(items, size, strict=False))


class PicklesWithoutCaches:
    """For classes whose cached properties hold objects of the core, which cannot be pickled."""

    def __getstate__(self) -> dict[str, Any]:
        state: Any = super().__getstate__()
        cached = {n for n in state if isinstance(getattr(type(self), n, None), cached_property)}
        return {name: value for name, value in state.items() if name not in cached}
