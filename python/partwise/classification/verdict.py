"""Why a classifier gave an image its label."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple


class Match(NamedTuple):
    """A training image, and how alike the kernel finds it."""

    image: str
    label: Any
    similarity: float
    number: int
    """Its place among the training images."""


@dataclass(frozen=True)
class Verdict:
    """Why an image got its label. A classifier's `explain` gives these."""

    label: Any
    margin: float
    terms: dict[str, float] = field(default_factory=dict)
    """They sum to the margin."""
    objects: dict[str, float] = field(default_factory=dict)
    """With an object bank: how far each object draws the image to the label, the most first."""
    matches: list[Match] = field(default_factory=list)
