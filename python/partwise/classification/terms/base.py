"""A term of a classifier's kernel, in its two states.

In training it is a `GramTerm`: its values between the training inputs, or their landmarks. The
machines give it coefficients, which make it a `FittedTerm`: what a model file holds, and what
compares new inputs.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from partwise._util.arrays import Array, Floats
from partwise._util.threads import PicklesWithoutCaches


@dataclass(frozen=True, eq=False)
class Contribution:
    margins: Array
    """Inputs x classes: what the term adds to each margin."""
    similarities: Array | None = None
    """Inputs x training inputs, from a kernel that compares them one by one."""
    by_object: Array | None = None
    """Inputs x classes x objects: the margins, taken apart by an object bank."""


class FittedTerm(PicklesWithoutCaches):
    def contribution(self, inputs: Sequence[Any]) -> Contribution:
        raise NotImplementedError


class GramTerm:
    NAME: ClassVar[str]
    """The fitted term's field in a `GramState`."""
    WEIGHT: ClassVar[float] = 1.0
    gram: Floats

    def rows(self, inputs: Sequence[Any]) -> Floats:
        """Further rows of `gram`, for other inputs."""
        raise NotImplementedError

    def fitted(self, coefficients: Floats) -> FittedTerm:
        """From classes x training inputs of coefficients for the values in `gram`."""
        raise NotImplementedError
