"""Tasks on other processes or machines, through whichever joblib back end the caller has chosen."""

import os
import pickle
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from pathlib import Path
from typing import Any

from partwise import _core
from partwise._util.system import on_one_thread
from partwise._util.threads import batched
from partwise.errors import PartwiseError, needing_extra

_SECONDS_TO_CONNECT = 10
_TASKS_FOR_A_WORKER = 8
"""At a time, for a back end that cannot stream its results."""
_in_task = ContextVar("in_task", default=False)


def is_distributing() -> bool:
    """Whether the caller is within `joblib.parallel_config`, with Dask or several processes."""
    # Nobody has chosen a back end without importing joblib, which takes a tenth of a second.
    if "joblib" not in sys.modules or _in_task.get():
        return False
    from joblib.parallel import effective_n_jobs, get_active_backend

    backend, _ = get_active_backend()
    if type(backend).__name__ == "DaskDistributedBackend":
        return True
    return not getattr(backend, "uses_threads", False) and effective_n_jobs(None) > 1


def distribute[Shared, Item, Result](
    function: Callable[[Shared, Item], Result], shared: Shared, items: Iterable[Item]
) -> Iterator[Result]:
    """`function(shared, item)` for each item, in order."""
    if not is_distributing():
        return (function(shared, item) for item in items)
    from joblib import Parallel, delayed
    from joblib.parallel import effective_n_jobs, get_active_backend

    # Bytes travel within their task. joblib would leave arrays on one worker, to die with it.
    packed = pickle.dumps((function, shared))
    tasks = (delayed(_run)(packed, pickle.dumps(item)) for item in items)
    if get_active_backend()[0].supports_return_generator:
        return Parallel(return_as="generator", batch_size=1)(tasks)

    def in_rounds() -> Iterator[Result]:
        with Parallel(batch_size=1) as parallel:
            for some in batched(tasks, _TASKS_FOR_A_WORKER * effective_n_jobs(None)):
                yield from parallel(some)

    return in_rounds()


@contextmanager
def dask_cluster(address: str) -> Iterator[None]:
    """Within the block, tasks go to the workers of a running scheduler."""
    with needing_extra("dask", "--scheduler"):
        from distributed import Client
    from joblib import parallel_config

    try:
        client = Client(address, timeout=_SECONDS_TO_CONNECT)
        client.wait_for_workers(1, _SECONDS_TO_CONNECT)
    except (OSError, ValueError) as error:
        raise PartwiseError(
            f"{address}: no Dask scheduler with a worker answered ({error}); "
            "start `dask scheduler` and `dask worker`, or leave --scheduler out"
        ) from None
    with client, parallel_config(backend="dask"):
        yield


def portable(image: Any) -> Any:
    """A worker has another working folder."""
    return Path(image).absolute() if isinstance(image, str | os.PathLike) else image


def _run(packed: bytes, item: bytes) -> Any:
    """On one thread: the back end runs as many tasks at once as the worker has cores."""

    token, was_serial = _in_task.set(True), _core.set_this_thread_serial(True)
    try:
        function, shared = _unpacked(packed)
        with on_one_thread():
            return function(shared, pickle.loads(item))
    finally:
        _core.set_this_thread_serial(was_serial)
        _in_task.reset(token)


@lru_cache(1)
def _unpacked(packed: bytes) -> Any:
    return pickle.loads(packed)
