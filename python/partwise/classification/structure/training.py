"""Training one recogniser: the paper's Algorithm 1."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from partwise import _core
from partwise.arrays import Array, Floats
from partwise.classification.structure.cutouts import Cutout, CutoutSearch, blank_star, fit_linear
from partwise.classification.structure.part_weights import ascend
from partwise.classification.structure.recogniser import (
    KernelPlacer,
    Machine,
    Recogniser,
)
from partwise.learning.mining import ExampleKernel, fit_with_mining
from partwise.learning.shares import columns_of
from partwise.learning.svm import FOLDS, ranking_quality
from partwise.learning.terms import (
    TermPlan,
    fit_projections,
    layout_plans,
    supplied_plans,
    view_plan,
)
from partwise.models.types import Projection, Quantised, StarModel, View
from partwise.runtime import map_batched

_PCA_EXAMPLES = 750
_WEIGHT_ROUNDS = 4


@dataclass(frozen=True)
class Settings:
    form: str
    base: str
    parts: int
    scale_radius: int
    placement: str
    part_weights: str
    layout_weight: float
    C: float
    colour: bool
    soft_bins: bool


@dataclass(frozen=True, eq=False)
class _Fit:
    machines: list[Machine]
    """Without each fold, and then with all."""
    margins: Array
    quality: float


def train_recogniser(
    label: int,
    cutouts: Sequence[Cutout],
    signs: Array,
    folds: Array,
    settings: Settings,
    rng: np.random.Generator,
) -> tuple[Recogniser, Array]:
    """Also gives every cut-out's margin out of fold. Those with the sign 0 are not trained on."""
    aspect = np.exp(
        np.mean([np.log(c.aspect) for c, sign in zip(cutouts, signs, strict=True) if sign > 0])
    )
    parts = 0 if settings.form == "root" else settings.parts
    blank = blank_star(
        float(aspect),
        settings.scale_radius if parts else 0,
        settings.colour,
        settings.soft_bins,
        cutouts[0].supplied,
    )
    linear = fit_linear(blank, cutouts, signs, folds, parts)
    searches, pyramids = [CutoutSearch(star) for star in linear.fold_stars], linear.pyramids
    everyone = range(len(cutouts))
    placed = map_batched(lambda i: searches[folds[i]].place(pyramids[i]), everyone)
    if settings.form == "dpm":
        return Recogniser(label, linear.star, None, False), np.concatenate(
            [one.margins for one in placed]
        )

    plans = _plan_terms(linear.star, settings)
    views = tuple(plan.view for plan in plans if plan.view)
    descriptions = np.vstack(
        map_batched(lambda i: placed[i].describe(pyramids[i], views), everyone)
    )
    sample = np.concatenate(
        [rng.permutation(np.flatnonzero(signs == s))[:_PCA_EXAMPLES] for s in (1, -1)]
    )
    projections = fit_projections(plans, descriptions[sample], int(rng.integers(2**32)))
    vectors = _core.Projector(projections)(descriptions)
    solver = _Solver(views, signs, folds, settings.C, rng)
    fit = solver.fit(projections, vectors)
    if settings.part_weights == "learned" and settings.form == "structure" and parts > 1:
        fit = _with_learned_weights(fit, solver, vectors, signs, rng)
    by_kernel = settings.placement == "kernel" and parts > 0
    if by_kernel:
        placers = [
            KernelPlacer(*pair)
            for pair in zip(linear.fold_stars, fit.machines[:FOLDS], strict=True)
        ]
        vectors = np.vstack(
            map_batched(lambda i: placers[folds[i]].vector(placed[i], pyramids[i]), everyone)
        )
        fit = solver.fit(fit.machines[-1].projections, vectors)
    return Recogniser(label, linear.star, fit.machines[-1], by_kernel), fit.margins


def _plan_terms(star: StarModel, settings: Settings) -> list[TermPlan]:
    component = star.components[0]
    count, shape = len(component.parts), np.array(component.root.shape[1::-1])
    plans = [
        *supplied_plans(star.features, shape),
        view_plan("root", shape, shape.prod(), 128, 1.0, 3.0),
    ]
    if settings.colour:
        plans.append(view_plan("colour", shape, 36, 32, 0.3, 1.0, first_channel=32, channels=4))
    for index, part in enumerate(component.parts):
        shape, weight = (
            np.array(part.weights.shape[1::-1]),
            1.0 if settings.form == "max" else 1 / count,
        )
        plans.append(
            view_plan(f"part {index + 1}", shape, 0.4 * shape.prod(), 96, weight, 3.0, part=index)
        )
    plans = [replace(plan, base=settings.base, whitening=0.1) for plan in plans]
    return plans + layout_plans(count, settings.layout_weight * (settings.form == "structure"))


class _Solver:
    def __init__(
        self,
        views: tuple[View, ...],
        signs: Array,
        folds: Array,
        cost: float,
        rng: np.random.Generator,
    ) -> None:
        self._views, self._signs, self._folds, self._cost = views, signs, folds, cost
        self._negatives = rng.permutation(np.flatnonzero(signs < 0))

    def fit(self, projections: tuple[Projection, ...], vectors: Floats) -> _Fit:
        signs, folds = self._signs, self._folds
        coded = Quantised.of(vectors, shared_along=0)
        kernel = ExampleKernel(coded, [projection.term for projection in projections])
        members, weights = fit_with_mining(
            kernel, np.flatnonzero(signs > 0), self._negatives, folds, self._cost
        )
        margins = np.choose(
            folds, kernel.predict(np.arange(len(signs)), members, weights[:FOLDS]).T
        )
        machines = [
            Machine(
                self._views,
                projections,
                Quantised(coded.codes[members[own != 0]], coded.scales),
                own[own != 0],
            )
            for own in weights
        ]
        return _Fit(machines, margins, ranking_quality(margins, signs))


def _with_learned_weights(
    fit: _Fit, solver: _Solver, vectors: Floats, signs: Array, rng: np.random.Generator
) -> _Fit:
    """The weights and the SVM in turn, for as long as validation improves."""
    projections = fit.machines[-1].projections
    parts, spans = [p for p in projections if p.name.startswith("part")], columns_of(projections)
    used = vectors[signs != 0]
    path = ascend(
        [p.term for p in parts], [used[:, spans[p.name]] for p in parts], signs[signs != 0] > 0, rng
    )
    for weights in islice(path, _WEIGHT_ROUNDS):
        changed = {
            p.name: replace(p, term=replace(p.term, weight=float(w)))
            for p, w in zip(parts, weights, strict=True)
        }
        attempt = solver.fit(tuple(changed.get(p.name, p) for p in projections), vectors)
        if attempt.quality <= fit.quality:
            break
        fit = attempt
    return fit
