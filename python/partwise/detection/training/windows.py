"""The linear stage's examples for one component, and its SVM."""

from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from partwise import _core
from partwise.arrays import Array, Floats
from partwise.detection.training.examples import Scene
from partwise.detection.training.parts import RESTING_COST
from partwise.models.types import Component, Part

_COST = 0.01
_POSITIVE_COST = _COST * 2.0
_DISPLACEMENT_SCALE = 0.1
_LEAST_COST = 0.005
_TOLERANCE = 0.02
_BIAS_FEATURE = 3.0
_RESTING = np.array([1, 0, 1, 0, 1], np.float32) * RESTING_COST


@dataclass(frozen=True, eq=False)
class Windows:
    cells: Array
    displacements: Floats
    positive: Array
    folds: Array
    keys: Array
    """Equal for the same window of the same image."""
    multipliers: Floats

    @classmethod
    def read(
        cls, found: _core.Candidates, pyramid: _core.Pyramid, positive: bool, scene: Scene
    ) -> Self:
        count = len(found)
        return cls(
            *found.window_features(pyramid),
            np.full(count, positive),
            np.full(count, scene.fold, np.int8),
            np.array([hash((scene.index, *box)) for box in found.boxes.tolist()], np.int64),
            np.zeros(count, np.float32),
        )

    @classmethod
    def join(cls, groups: "list[Windows]") -> Self:
        groups = [group for group in groups if len(group)] or groups[:1]
        return cls(*(np.concatenate([getattr(g, f.name) for g in groups]) for f in fields(cls)))

    def __len__(self) -> int:
        return len(self.positive)

    def __getitem__(self, chosen: Array) -> Self:
        return type(self)(*(getattr(self, field.name)[chosen] for field in fields(self)))


@dataclass(frozen=True, eq=False)
class Fit:
    component: Component
    margins: Floats
    multipliers: Floats


def fit_component(shape: Component, windows: Windows, importance: Array | float = 1.0) -> Fit:
    """New weights, deformation costs and bias for a component of the same shape.

    `importance` multiplies the windows' costs; 0 leaves one out.
    """
    costs = np.where(windows.positive, _POSITIVE_COST, _COST) * importance
    if not shape.parts:
        costs = 3 * costs  # A root alone has few weights, and needs less holding back.
    resting = np.tile(_RESTING, len(shape.parts))
    weights, changes, bias, margins, multipliers = _core.fit_linear_svm(
        windows.cells,
        windows.displacements * np.float32(-_DISPLACEMENT_SCALE),
        -(windows.displacements @ resting),
        np.where(windows.positive, 1, -1),
        costs,
        windows.multipliers,
        _TOLERANCE,
        _BIAS_FEATURE,
    )
    root, *filters = _split(weights, shape)
    parts = []
    for part, cells, (ax, bx, ay, by, scale) in zip(
        shape.parts,
        filters,
        (resting + _DISPLACEMENT_SCALE * changes).reshape(-1, 5).tolist(),
        strict=True,
    ):
        deformation = (max(ax, _LEAST_COST), bx, max(ay, _LEAST_COST), by)
        parts.append(
            Part(cells, part.anchor, deformation, part.octaves_down, max(scale, _LEAST_COST))
        )
    return Fit(replace(shape, root=root, parts=tuple(parts), bias=bias), margins, multipliers)


def _split(weights: Floats, shape: Component) -> list[Floats]:
    filters = [shape.root, *(part.weights for part in shape.parts)]
    pieces = np.split(weights, np.cumsum([f.size for f in filters])[:-1])
    return [piece.reshape(f.shape) for piece, f in zip(pieces, filters, strict=True)]
