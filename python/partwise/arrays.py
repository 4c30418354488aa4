"""Names for the array types."""

from typing import Any

import numpy as np

Array = np.ndarray[Any, np.dtype[Any]]
Floats = np.ndarray[Any, np.dtype[np.float32]]
Frame = Array | tuple[Array, Array]
"""An image for the core: its pixels, or those and a supplied feature map."""


def require_indices(name: str, indices: Array, shape: tuple[int, ...], count: int) -> None:
    """For arrays from a file."""
    whole = indices.dtype.kind in "iu" and indices.shape == shape
    if not whole or not ((indices >= 0) & (indices < count)).all():
        raise ValueError(f"{name} must be {shape} whole numbers from 0 to {count - 1}")
