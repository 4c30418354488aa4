"""What Partwise raises and warns with."""

import math
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from numbers import Integral, Real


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


def counted(count: int, noun: str) -> str:
    """'1 box', '2 boxes'."""
    return f"{count} {noun}" + ("" if count == 1 else "es" if noun[-1] in "sx" else "s")


def require_whole(name: str, value: object, low: int, high: int) -> None:
    if not isinstance(value, (int, Integral)) or not low <= int(value) <= high:
        raise PartwiseError(f"{name} is {value!r}, but must be a whole number from {low} to {high}")


def require_choice(name: str, value: object, choices: Iterable[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise PartwiseError(f"{name} is {value!r}, but must be one of {listing(choices)}")


def require_seed(value: object) -> None:
    if value is not None:
        require_whole("random_state", value, 0, 2**63)


def require_positive(name: str, value: object) -> None:
    if not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise PartwiseError(f"{name} is {value!r}, but must be a number above 0")
