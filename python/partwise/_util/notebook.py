"""Lets the lower layers show themselves in a notebook without importing the reports."""

from collections.abc import Callable
from typing import Any, ClassVar


class ShownInNotebooks:
    render: ClassVar[Callable[[Any], str | None]]
    """Set by the package, when it is imported."""

    def _repr_html_(self) -> str | None:
        return ShownInNotebooks.render(self)
