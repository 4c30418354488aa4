"""Names for the array types, and small helpers for arrays."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

Array = np.ndarray[Any, np.dtype[Any]]
Size = tuple[int, int]
"""Width and height."""
Floats = np.ndarray[Any, np.dtype[np.float32]]
Frame = Array | tuple[Array, *tuple[list[Array], ...]]
"""An image for the core: its pixels, or those and the backbone maps of each rotation."""


def require_indices(name: str, indices: Array, shape: tuple[int, ...], count: int) -> None:
    """For arrays from a file."""
    whole = indices.dtype.kind in "iu" and indices.shape == shape
    if not whole or not ((indices >= 0) & (indices < count)).all():
        raise ValueError(f"{name} must be {shape} whole numbers from 0 to {count - 1}")


class Columns:
    """For dataclasses whose fields are arrays of one length."""

    @classmethod
    def join(cls, groups: Sequence[Self]) -> Self:
        filled = [
            vars(group).values() for group in [own for own in groups if len(own)] or groups[:1]
        ]
        return cls(*map(np.concatenate, zip(*filled, strict=True)))

    def __len__(self) -> int:
        return len(next(iter(vars(self).values())))

    def __getitem__(self, chosen: Array | slice) -> Self:
        return type(self)(*(column[chosen] for column in vars(self).values()))
