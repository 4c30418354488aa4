"""One bar on standard error for the whole of a long job, or a line now and then if that is piped.

The job is the span from 0 to 1. Each `step` takes a fraction of the span around it, and `track`
moves through that.
"""

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

Show = Callable[[str, float, str], None]
_SECONDS_BETWEEN_LINES = 30.0


@dataclass
class _Meter:
    show: Show
    done: float = 0.0
    end: float = 1.0
    span: float = 1.0
    """These two are of the innermost step."""
    start: float = field(default_factory=time.monotonic)

    def move(self, done: float, activity: str) -> None:
        self.done, spent = max(self.done, done), time.monotonic() - self.start
        left = spent * (1 / self.done - 1) if self.done and spent > 2 else None
        self.show(activity, self.done, "" if left is None else f"about {_duration(left)} left")


_meter: ContextVar[_Meter | None] = ContextVar("meter", default=None)


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


@contextmanager
def showing_progress(wanted: bool = True) -> Iterator[None]:
    """The block is one job, unless it lies within another."""
    if not wanted or _meter.get() is not None:
        yield
        return
    with _display() as show:
        token = _meter.set(_Meter(show))
        try:
            yield
        finally:
            _meter.reset(token)


@contextmanager
def _display() -> Iterator[Show]:
    if not sys.stderr.isatty() and "ipykernel" not in sys.modules:
        yield _lines()
        return
    from rich import progress
    from rich.console import Console

    with progress.Progress(
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TextColumn("{task.description}", markup=False),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task("", total=1, visible=False)
        yield lambda activity, done, left: bar.update(
            task, completed=done, description=f"{left:18} {activity}", visible=True
        )


def _lines() -> Show:
    last = time.monotonic()

    def show(activity: str, done: float, left: str) -> None:
        nonlocal last
        if time.monotonic() - last >= _SECONDS_BETWEEN_LINES:
            last, figures = time.monotonic(), filter(None, [f"{done:.0%} done" * (done > 0), left])
            print(", ".join([activity, *figures]), file=sys.stderr, flush=True)

    return show


@contextmanager
def step(fraction: float) -> Iterator[None]:
    """A block or a function that takes this fraction of the step around it."""
    if (meter := _meter.get()) is None:
        yield
        return
    outer = meter.end, meter.span
    meter.span *= fraction
    meter.end = min(meter.done + meter.span, meter.end)
    try:
        yield
    finally:
        meter.done, (meter.end, meter.span) = meter.end, outer


def track[Item](
    items: Iterable[Item], activity: str, total: int | None, fraction: float = 1.0
) -> Iterator[Item]:
    """The items take `fraction` of what is left of the step. Without a `total` they are counted."""
    if (meter := _meter.get()) is None:
        yield from items
        return
    start, length = meter.done, fraction * (meter.end - meter.done)
    activity = "".join(filter(str.isprintable, activity))  # It may hold a user's names.
    meter.move(start, activity)
    for count, item in enumerate(items, 1):
        yield item
        if total:
            meter.move(start + length * min(count / total, 1), activity)
        else:
            meter.move(start, f"{activity}: {count}")
