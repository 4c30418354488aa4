"""Cutoffs: the partial margins below which a window is not worth its remaining parts."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from partwise._util.arrays import Array
from partwise.models.types import Component


def with_cutoffs(component: Component, cutoffs: Iterable[float]) -> Component:
    pairs = zip(component.parts, cutoffs, strict=True)
    return replace(component, parts=tuple(replace(part, cutoff=float(c)) for part, c in pairs))


def partial_margins(component: Component, cells: Array, displacements: Array) -> Array:
    """Windows x filters: the margin after the root, and after each part in turn."""
    filters = [component.root, *(part.weights for part in component.parts)]
    blocks = np.split(cells, np.cumsum([f.size for f in filters])[:-1], axis=1)
    gains = np.column_stack([s @ f.ravel() / 127 for s, f in zip(blocks, filters, strict=True)])
    costs = np.array([(*part.deformation, part.scale_cost) for part in component.parts])
    gains[:, 1:] -= (displacements.reshape(len(cells), -1, 5) * costs).sum(axis=2)
    return component.bias + gains.cumsum(axis=1)


def cutoffs_for(partial: Array, margin: float, deviations: float) -> Array:
    """For the windows that are to reach `margin`, from the `partial` margins of a sample.

    A window's partial margins and its final one are close to jointly normal. Each cutoff lies some
    deviations below the partial margin expected of a window that ends at `margin`. Windows that end
    higher pass with more room.
    """
    mean, covariance = partial.mean(axis=0), np.cov(partial.T)
    slopes = covariance[-1] / max(covariance[-1, -1], 1e-12)
    spreads = np.sqrt(np.maximum(np.diag(covariance) - slopes * covariance[-1], 0))
    expected = mean + slopes * (margin - mean[-1])
    return (expected - deviations * spreads)[:-1]


def pruned_at(component: Component, partial: Array, margin: float, deviations: float) -> Component:
    return with_cutoffs(component, cutoffs_for(partial, margin, deviations))
