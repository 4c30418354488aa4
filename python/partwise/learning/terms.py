"""Kernel terms, with bases and bandwidths taken from the data."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from partwise import _core
from partwise.arrays import Array, Floats
from partwise.learning.reduction import typical_square_distance, whitened_axes
from partwise.models.types import FeatureSpec, KernelTerm, Projection, Quantised, View
from partwise.runtime import map_in_order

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


@dataclass(frozen=True)
class TermPlan:
    name: str
    length: int
    """Values that it reads from a description, right after those of the term before."""
    size: int
    """The most values to keep of them."""
    weight: float
    sharpness: float = 2.0
    base: str = "rbf"
    whitening: float = 0.4
    view: View | None = None


def view_plan(
    name: str,
    shape: Array,
    cells: float,
    size: int,
    weight: float,
    sharpness: float = 2.0,
    **view: Any,
) -> TermPlan:
    """A term over about `cells` cells, in a grid with the proportions of `shape`."""
    columns, rows = (
        np.maximum(np.rint(np.sqrt(cells * shape / shape[::-1])), 1).astype(int).tolist()
    )
    grid = View((columns, rows), **view)
    return TermPlan(name, grid.length, size, weight, sharpness, view=grid)


def supplied_plans(features: FeatureSpec, shape: Array) -> list[TermPlan]:
    """A backbone's channels, over the object and a little of its surroundings."""
    if not features.supplied:
        return []
    channels = {"first_channel": features.hog_channels, "channels": features.supplied}
    plan = view_plan(
        "backbone", shape, cells=36, size=128, weight=6.0, sharpness=1.0, zoom=1.2, **channels
    )
    return [replace(plan, whitening=0.2)]


def layout_plans(parts: int, weight: float) -> list[TermPlan]:
    return [TermPlan(f"layout {index + 1}", 3, 3, weight, sharpness=1.0) for index in range(parts)]


def fit_projections(
    plans: list[TermPlan], descriptions: Floats, seed: int
) -> tuple[Projection, ...]:
    starts = np.cumsum([0, *(plan.length for plan in plans)]).tolist()

    def fit(index: int) -> Projection:
        plan, rng = plans[index], np.random.default_rng([seed, index])
        rows = descriptions[:, starts[index] : starts[index + 1]]
        axes = (
            np.eye(plan.length)
            if plan.length <= plan.size
            else whitened_axes(rows, plan.size, plan.whitening, rng)
        )
        basis = Quantised.of(axes, shared_along=1)
        reduced = _core.dot_products(rows, basis.values())
        if plan.base == "linear":  # To about 1 on its diagonal, like the others.
            basis = Quantised(
                basis.codes, basis.scales / (length := np.sqrt(reduced.var(axis=0).sum() + 1e-12))
            )
            reduced = reduced / length
        centre = reduced.mean(axis=0)
        term = fit_term(reduced - centre, plan.base, plan.weight, rng, plan.sharpness)
        return Projection(plan.name, starts[index], basis, centre, term)

    return tuple(map_in_order(fit, [i for i, plan in enumerate(plans) if plan.weight > 0]))
