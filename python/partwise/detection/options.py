"""What the user may choose about detection."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

from partwise.errors import PartwiseError, listing, require_flag, require_number


@dataclass(frozen=True)
class DetectOptions:
    """`Detector.detect` explains them."""

    threshold: float | Mapping[str, float] | None = None
    min_size: float | None = None
    max_size: float | None = None
    overlap: float | None = None
    exhaustive: bool = False
    regress_boxes: bool = True
    recall: float | None = None

    def __post_init__(self) -> None:
        if isinstance(self.threshold, Mapping):
            for name, value in self.threshold.items():
                require_number(f"the threshold of {name}", value, 0, 1)
        elif self.threshold is not None:
            require_number("threshold", self.threshold, 0, 1)
            if self.recall is not None:
                raise PartwiseError("threshold and recall both set every class's; give only one")
        limits = {"recall": 1, "min_size": math.inf, "max_size": math.inf, "overlap": 1}
        for name, limit in limits.items():
            if (value := getattr(self, name)) is not None:
                require_number(name, value, 0, limit)
        require_flag("exhaustive", self.exhaustive)
        require_flag("regress_boxes", self.regress_boxes)

    @property
    def is_by_class(self) -> bool:
        return self.recall is not None or isinstance(self.threshold, Mapping)

    @classmethod
    def of(cls, options: dict[str, Any]) -> Self:
        """From keyword arguments that were passed on. `channels` is not among them."""
        known = [field.name for field in fields(cls)]
        if unknown := sorted(options.keys() - {*known, "channels"}):
            raise TypeError(
                f"there is no option {unknown[0]!r}; there are {listing(known)}, channels"
            )
        return cls(**{name: value for name, value in options.items() if name in known})
