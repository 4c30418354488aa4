"""What the user may choose about detection."""

import math
from dataclasses import dataclass, fields
from typing import Any, Self

from partwise.errors import listing, require_flag, require_number


@dataclass(frozen=True)
class DetectOptions:
    """`Detector.detect` explains them."""

    threshold: float | None = None
    min_size: float | None = None
    max_size: float | None = None
    overlap: float | None = None
    exhaustive: bool = False
    regress_boxes: bool = True

    def __post_init__(self) -> None:
        limits = {"threshold": 1, "min_size": math.inf, "max_size": math.inf, "overlap": 1}
        for name, limit in limits.items():
            if (value := getattr(self, name)) is not None:
                require_number(name, value, 0, limit)
        require_flag("exhaustive", self.exhaustive)
        require_flag("regress_boxes", self.regress_boxes)

    @classmethod
    def of(cls, options: dict[str, Any]) -> Self:
        """From keyword arguments that were passed on. `channels` is not among them."""
        known = [field.name for field in fields(cls)]
        if unknown := sorted(options.keys() - {*known, "channels"}):
            raise TypeError(
                f"there is no option {unknown[0]!r}; there are {listing(known)}, channels"
            )
        return cls(**{name: value for name, value in options.items() if name in known})
