"""One component of one class: a star model, and the kernel SVM over what it places."""

from dataclasses import dataclass

import numpy as np

from partwise import _core
from partwise.arrays import Array, Floats
from partwise.classification.structure.cutouts import Cutout, CutoutSearch
from partwise.learning.shares import columns_of, summed_by_term, terms_apart
from partwise.models.pruning import partial_margins
from partwise.models.types import Projection, Quantised, StarModel, View
from partwise.runtime import map_batched

_PLACEMENTS = 12
"""Of each part, the best by its filter, among which the kernel chooses."""


@dataclass(frozen=True, eq=False)
class Machine:
    """Its intercept is the sum of its weights."""

    views: tuple[View, ...]
    projections: tuple[Projection, ...]
    support: Quantised
    weights: Floats


@dataclass(frozen=True, eq=False)
class Recogniser:
    label: int
    star: StarModel
    machine: Machine | None
    placed_by_kernel: bool


class KernelPlacer:
    """Equation 29. The kernel is a sum over parts, so each part finds its best place alone."""

    def __init__(self, star: StarModel, machine: Machine) -> None:
        self._component, self._machine = star.components[0], machine
        self._project = _core.Projector(machine.projections)
        spans, support = columns_of(machine.projections), machine.support.values()
        self._parts = []
        for number in range(1, len(self._component.parts) + 1):
            own = [p for p in machine.projections if p.name.endswith(f" {number}")]
            columns = np.r_[np.zeros(0, int), *(spans[p.name] for p in own)]
            self._parts.append(
                (columns, _core.StructureKernel([p.term for p in own], support[:, columns]))
            )

    def vector(self, found: _core.Candidates, pyramid: _core.Pyramid) -> Floats:
        choices = found.alternatives(pyramid)
        gains = np.diff(partial_margins(self._component, *choices.window_features(pyramid)))
        # A part that cannot make a move repeats its place, and so its gain.
        ranked = (np.unique(-own.round(5), return_index=True)[1] for own in gains.T)
        best = np.array([np.resize(own, _PLACEMENTS) for own in ranked])
        vectors = self._project(choices.take(best.ravel()).describe(pyramid, self._machine.views))
        chosen = vectors[0].copy()
        for (columns, kernel), own in zip(self._parts, np.split(vectors, len(best)), strict=True):
            chosen[columns] = own[
                (kernel(own[:, columns]) @ self._machine.weights).argmax(), columns
            ]
        return chosen


class RecogniserRunner:
    def __init__(self, recogniser: Recogniser) -> None:
        self.label = recogniser.label
        self._search = CutoutSearch(recogniser.star)
        self._machine = machine = recogniser.machine
        if machine is not None:
            self._placer = (
                KernelPlacer(recogniser.star, machine) if recogniser.placed_by_kernel else None
            )
            self._project = _core.Projector(machine.projections)
            self._kernel = _core.StructureKernel(
                [p.term for p in machine.projections], machine.support.values(), shorts=True
            )

    def margins(self, cutouts: list[Cutout]) -> Array:
        rows = np.vstack(map_batched(self._read, cutouts))
        if self._machine is None:
            return rows[:, 0]
        vectors = rows if self._placer else self._project(rows)
        weights = self._machine.weights
        return _core.dot_products(self._kernel(vectors), weights[None])[:, 0] + weights.sum()

    def terms(self, cutout: Cutout) -> dict[str, float]:
        """They sum to its margin."""
        rows, machine = np.atleast_2d(self._read(cutout)), self._machine
        if machine is None:
            return {"linear margin": float(rows[0, 0])}
        vectors = rows if self._placer else self._project(rows)
        apart = terms_apart(machine.projections, machine.support, vectors)
        sums = summed_by_term(machine.projections, (values * machine.weights for values in apart))
        return sums | {"bias": float(machine.weights.sum())}

    def _read(self, cutout: Cutout) -> Array:
        pyramid = self._search.pyramid(cutout)
        found = self._search.place(pyramid)
        if self._machine is None:
            return found.margins
        return (
            self._placer.vector(found, pyramid)
            if self._placer
            else found.describe(pyramid, self._machine.views)
        )
