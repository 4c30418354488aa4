"""The linear stage's examples for one component, and its SVM."""

from dataclasses import dataclass, replace

import numpy as np

from partwise import _core
from partwise._util.arrays import Array, Columns, Floats
from partwise.learning.svm import SolverOptions, warn_if_unfinished
from partwise.models.types import Component, Part
from partwise.parts.options import PartOptions


@dataclass(frozen=True, eq=False)
class Windows(Columns):
    cells: Array
    displacements: Floats
    positive: Array
    folds: Array
    keys: Array
    """Equal for the same window of the same image."""
    multipliers: Floats


@dataclass(frozen=True, eq=False)
class Fit:
    component: Component
    margins: Floats
    multipliers: Floats


def fit_component(
    shape: Component, windows: Windows, options: PartOptions, importance: Array | float = 1.0
) -> Fit:
    """New weights, deformation costs and bias for a component of the same shape.

    `importance` multiplies the windows' costs; 0 leaves one out.
    """
    costs = np.where(windows.positive, options.positive_factor, 1) * options.cost * importance
    # For each part: the costs of dx^2, dx, dy^2, dy and the square of the levels moved.
    resting = np.tile(
        np.array([1, 0, 1, 0, 1], np.float32) * options.resting_cost, len(shape.parts)
    )
    svm = _core.fit_linear_svm(
        windows.cells,
        windows.displacements * np.float32(-options.displacement_scale),
        -(windows.displacements @ resting),
        np.where(windows.positive, 1, -1),
        costs if shape.parts else options.root_factor * costs,
        windows.multipliers,
        SolverOptions(options.tolerance, options.bias_feature),
    )
    warn_if_unfinished(svm)
    blanks = [shape.root, *(part.weights for part in shape.parts)]
    pieces = np.split(svm.cell_weights, np.cumsum([blank.size for blank in blanks])[:-1])
    root, *filters = (own.reshape(blank.shape) for own, blank in zip(pieces, blanks, strict=True))
    learned = (
        (resting + options.displacement_scale * svm.extra_weights).astype(float).reshape(-1, 5)
    )
    learned[:, ::2] = np.maximum(learned[:, ::2], options.least_cost)
    parts = tuple(
        Part(cells, part.anchor, tuple(own[:4]), part.octaves_down, scale_cost=own[4])
        for part, cells, own in zip(shape.parts, filters, learned.tolist(), strict=True)
    )
    return Fit(replace(shape, root=root, parts=parts, bias=svm.bias), svm.margins, svm.multipliers)
