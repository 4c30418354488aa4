"""What Partwise raises and warns with."""

import math
import textwrap
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from numbers import Integral, Real
from typing import Any


class PartwiseError(ValueError):
    """A mistake in what the user gave. The message names the file, the cause and the way out."""


class PartwiseWarning(UserWarning):
    """Something in the user's data that was worked around."""


def warn(message: str) -> None:
    warnings.warn(message, PartwiseWarning, stacklevel=3)


@contextmanager
def needing_extra(extra: str, purpose: str) -> Iterator[None]:
    """Around the import of an optional dependency."""
    try:
        yield
    except ImportError as error:
        raise PartwiseError(
            f'{purpose} needs {error.name}; install it with: pip install "partwise[{extra}]"'
        ) from None


def listing(names: Iterable[object], most: int = 8) -> str:
    """The first few names, for a message."""
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def shown(value: object) -> str:
    """A value for a message, on one short line."""
    text = repr(value)
    return text if len(text) <= 60 and "\n" not in text else f"of the type {type(value).__name__}"


def first_line(error: Exception) -> str:
    """Of another library's error, for a message."""
    return textwrap.shorten(str(error).strip().partition("\n")[0], 300, placeholder=" ...")


def counted(count: int, noun: str) -> str:
    """'1 box', '2 boxes'."""
    return f"{count} {noun}" + ("" if count == 1 else "es" if noun[-1] in "sx" else "s")


def as_list(name: str, items: Any) -> list[Any]:
    if isinstance(items, str) or not isinstance(items, Iterable) or getattr(items, "ndim", 1) == 0:
        raise PartwiseError(f"{name} is {shown(items)}, but must be a list, even for one")
    return list(items)


def require_whole(name: str, value: object, low: int, high: int) -> None:
    if not isinstance(value, (int, Integral)) or not low <= int(value) <= high:
        raise PartwiseError(
            f"{name} is {shown(value)}, but must be a whole number from {low} to {high}"
        )


def require_choice(name: str, value: object, choices: Iterable[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise PartwiseError(f"{name} is {shown(value)}, but must be one of {listing(choices, 30)}")


def require_flag(name: str, value: object) -> None:
    if getattr(value, "ndim", 0) or value not in (False, True):
        raise PartwiseError(f"{name} is {shown(value)}, but must be True or False")


def require_number(name: str, value: object, low: float = 0, high: float = math.inf) -> None:
    if not isinstance(value, (float, Real)) or not low <= float(value) <= high:
        span = f"from {low:g} to {high:g}" if high < math.inf else f"of {low:g} or more"
        raise PartwiseError(f"{name} is {shown(value)}, but must be a number {span}")


def require_positive(name: str, value: object) -> None:
    if not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise PartwiseError(f"{name} is {shown(value)}, but must be a number above 0")
