"""Base kernels whose gamma is taken from the data."""

import numpy as np

from partwise._util.arrays import Array
from partwise.learning.reduction import typical_square_distance
from partwise.models.types import KernelTerm

BASE_KERNELS = ("rbf", "polynomial", "linear")


def fit_term(
    rows: Array, base: str, weight: float, rng: np.random.Generator, sharpness: float = 2.0
) -> KernelTerm:
    """An RBF is exp(-sharpness d^2 / typical d^2). A polynomial's gamma is 1 / mean |F|^2."""
    gamma = 1.0
    if base == "rbf":
        gamma = sharpness / typical_square_distance(rows, rng)
    elif base == "polynomial":
        gamma = 1 / max(float(np.square(rows).sum(axis=1).mean()), 1e-12)
    return KernelTerm(rows.shape[1], base, gamma, float(weight))
