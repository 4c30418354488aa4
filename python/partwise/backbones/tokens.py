"""What a network gives."""

from dataclasses import dataclass
from typing import Self

from partwise._util.arrays import Floats


@dataclass(frozen=True, eq=False)
class Tokens:
    cells: Floats
    """Rows x columns x channels, over the whole image."""
    summary: Floats
    """The class token, or else the mean of the cells."""

    @classmethod
    def of(cls, cells: Floats) -> Self:
        return cls(cells, cells.mean(axis=(0, 1)))
