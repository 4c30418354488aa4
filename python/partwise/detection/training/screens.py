"""Screens: cheap stand-ins for the rigid filters, by which the search rejects most windows early.

All cells are reduced to the eight channels that the filters care for most (Song et al., 2012). A
screen is a filter on those. It leaves out what differs between mirror images, so one serves both.
"""

from collections.abc import Sequence

import numpy as np

from partwise._util.arrays import Array, Floats
from partwise.detection.training.options import LatentOptions
from partwise.models.types import SCREEN_CHANNELS, Component, Rigid, mirror_cells
from partwise.parts.windows import Windows

_STEPS = 64
"""The core multiplies by whole numbers of these, up to 127."""


def with_screens(
    filters: Sequence[Component],
    windows: Sequence[Windows],
    mirror: bool,
    hog: bool,
    options: LatentOptions,
) -> tuple[Floats, list[Rigid]]:
    """The basis, and the `filters` with screens that pass the best of their `windows`."""
    channels = filters[0].root.shape[2]
    some = [
        Windows.join(
            [
                part[np.arange(0, len(part), 1 + len(part) // 200)]
                for part in (own[own.positive], own[~own.positive])
            ]
        )
        for own in windows
    ]
    sample: Array = np.vstack([own.cells.reshape(-1, channels)[::7] for own in some]) / np.float32(
        127
    )
    mean, covariance = sample.mean(axis=0), np.cov(sample.T) + 1e-4 * np.eye(channels)
    shared = [(f.root + mirror_cells(f.root, hog)) / 2 if mirror else f.root for f in filters]
    root = np.linalg.cholesky(covariance)
    stacked = np.vstack([weights.reshape(-1, channels) for weights in shared]) @ root
    axes = np.linalg.eigh(stacked.T @ stacked)[1].T[-SCREEN_CHANNELS:] @ np.linalg.inv(root)
    # Each has a deviation of 1 so far, and must fit into 0..1.
    axes *= np.minimum(0.12, 127 / _STEPS / np.abs(axes).max(axis=1, keepdims=True))
    axes = np.rint(axes * _STEPS) / _STEPS
    back = covariance @ axes.T @ np.linalg.pinv(axes @ covariance @ axes.T)
    screened = []
    for rigid, weights, own in zip(filters, shared, some, strict=True):
        screen, cells = weights @ back, own.cells.reshape(len(own), -1, channels) / np.float32(127)
        responses = (
            np.clip((cells - mean) @ axes.T + 0.5, 0, 1).reshape(len(own), -1) @ screen.ravel()
        )
        offset = np.quantile(
            cells.reshape(len(own), -1) @ rigid.root.ravel() - responses, options.screened
        )
        objects = responses[own.positive]
        # A few objects say little of the next one, so their spread counts for more.
        spread = max(objects.std(), 0.2) * (options.gate_deviations + 8 / len(objects))
        gate = objects.mean() - spread
        screened.append(
            Rigid(rigid.root, rigid.bias, screen.astype(np.float32), float(offset), float(gate))
        )
    return np.column_stack([axes, 0.5 - axes @ mean]).astype(np.float32), screened
