"""The reduced cells that screens work on."""

from collections.abc import Sequence

import numpy as np

from partwise._util.arrays import Array, Floats
from partwise.models.types import SCREEN_CHANNELS

_STEPS = 64
"""The core multiplies by whole numbers of these, up to 127."""


class Reduction:
    """To the eight channels that some filters care for most (Song et al., 2012)."""

    def __init__(self, cells: Array, filters: Sequence[Array]) -> None:
        channels = cells.shape[1]
        self._mean, covariance = cells.mean(axis=0), np.cov(cells.T) + 1e-4 * np.eye(channels)
        root = np.linalg.cholesky(covariance)
        stacked = np.vstack([weights.reshape(-1, channels) for weights in filters]) @ root
        axes = np.linalg.eigh(stacked.T @ stacked)[1].T[-SCREEN_CHANNELS:] @ np.linalg.inv(root)
        # Each has a deviation of 1 so far, and must fit into 0..1.
        axes *= np.minimum(0.12, 127 / _STEPS / np.abs(axes).max(axis=1, keepdims=True))
        self._axes = axes = np.rint(axes * _STEPS) / _STEPS
        self._back = covariance @ axes.T @ np.linalg.pinv(axes @ covariance @ axes.T)

    @property
    def basis(self) -> Floats:
        return np.column_stack([self._axes, 0.5 - self._axes @ self._mean]).astype(np.float32)

    def filter(self, weights: Array) -> Array:
        """The filter on reduced cells whose responses follow those of `weights` best."""
        return weights @ self._back

    def responses(self, screen: Array, windows: Array) -> Array:
        """Each row of `windows` holds the unreduced cells of one."""
        cells = windows.reshape(len(windows), -1, len(self._mean))
        reduced = np.clip((cells - self._mean) @ self._axes.T + 0.5, 0, 1)
        return reduced.reshape(len(windows), -1) @ screen.ravel()
