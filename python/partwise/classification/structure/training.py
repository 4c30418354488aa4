"""Training one recogniser: the paper's Algorithm 1."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from partwise import _core
from partwise._util.arrays import Array, Floats
from partwise._util.threads import map_batched
from partwise.classification.structure.cutouts import Cutout, CutoutSearch, blank_star, fit_linear
from partwise.classification.structure.options import StructureOptions
from partwise.classification.structure.part_weights import ascend
from partwise.classification.structure.recogniser import Recogniser
from partwise.learning.mining import ExampleKernel, MiningOptions, fit_with_mining
from partwise.learning.svm import FOLDS, ranking_quality
from partwise.models.types import KernelModel, Projection, Quantised, StarModel
from partwise.parts.contributions import by_projection
from partwise.parts.terms import (
    Term,
    backbone_terms,
    colour_term,
    fit_projections,
    grid,
    layout_terms,
)

_PCA_EXAMPLES = 750
_WEIGHT_ROUNDS = 4


@dataclass(frozen=True, eq=False)
class _Fit:
    kernels: list[KernelModel]
    """Without each fold, and then with all."""
    margins: Array
    """Out of fold."""


def train_recogniser(
    label: int,
    cutouts: Sequence[Cutout],
    signs: Array,
    folds: Array,
    options: StructureOptions,
    rng: np.random.Generator,
) -> tuple[Recogniser, Array]:
    """Also gives every cut-out's margin out of fold. Those with the sign 0 are not trained on."""
    aspect = np.exp(np.log([one.aspect for one in cutouts])[signs > 0].mean())
    parts = 0 if options.form == "root" else options.parts
    blank = blank_star(
        float(aspect), options.scale_radius if parts else 0, options, cutouts[0].backbone_map
    )
    linear = fit_linear(blank, cutouts, signs, folds, parts)
    searches, pyramids = [CutoutSearch(star) for star in linear.fold_stars], linear.pyramids
    everyone = range(len(cutouts))
    placed = map_batched(lambda i: searches[folds[i]].place(pyramids[i]), everyone)
    if options.form == "dpm":
        return Recogniser(label, linear.star, None, False), np.concatenate(
            [p.margins for p in placed]
        )

    terms = _terms(linear.star, options)

    def describe(found: list[_core.Candidates]) -> Floats:
        views = [term.view for term in terms]
        return np.vstack(map_batched(lambda i: found[i].describe(pyramids[i], views), everyone))

    def solve(projections: tuple[Projection, ...], vectors: Floats) -> _Fit:
        machine = ExampleKernel(Quantised.of(vectors, shared_along=0), projections)
        members, weights = fit_with_mining(
            machine, np.flatnonzero(signs > 0), negatives, folds, options.C, MiningOptions()
        )
        margins = machine.predict(np.arange(len(signs)), members, weights[:FOLDS])
        return _Fit(
            [machine.model(members, own[None])[0] for own in weights], np.choose(folds, margins.T)
        )

    descriptions = describe(placed)
    sample = [rng.permutation(np.flatnonzero(signs == s))[:_PCA_EXAMPLES] for s in (1, -1)]
    projections = fit_projections(
        terms, descriptions[np.concatenate(sample)], int(rng.integers(2**32))
    )
    project, negatives = _core.Projector(projections), rng.permutation(np.flatnonzero(signs < 0))
    fit = solve(projections, vectors := project(descriptions))
    if options.part_weights == "learned" and options.form == "structure" and parts > 1:
        fit = _with_learned_weights(fit, solve, vectors, signs, rng)
    if by_kernel := options.placement == "kernel" and parts > 0:
        placers = [_core.KernelPlacer(fit.kernels[k], searches[k].core) for k in range(FOLDS)]
        moved = map_batched(lambda i: placers[folds[i]](placed[i], pyramids[i]), everyone)
        fit = solve(fit.kernels[-1].projections, project(describe(moved)))
    return Recogniser(label, linear.star, fit.kernels[-1], by_kernel), fit.margins


def _terms(star: StarModel, options: StructureOptions) -> list[Term]:
    component = star.components[0]
    count, shape = len(component.parts), np.array(component.root.shape[1::-1])
    terms = backbone_terms(star.features, shape)
    terms.append(Term("root", grid(shape, shape.prod()), weight=1.0, components=128, sharpness=3.0))
    if options.colour:
        terms.append(colour_term(grid(shape, cells=36), weight=0.3))
    for i, part in enumerate(component.parts):
        own, weight = (
            np.array(part.weights.shape[1::-1]),
            1 / (1 if options.form == "max" else count),
        )
        view = grid(own, cells=0.4 * own.prod(), part=i)
        terms.append(Term(f"part {i + 1}", view, weight, components=96, sharpness=3.0))
    terms = [replace(term, base=options.base, whitening=0.1) for term in terms]
    with_layout = options.form == "structure" and options.layout_weight > 0
    return terms + layout_terms(count if with_layout else 0, options.layout_weight)


def _with_learned_weights(
    fit: _Fit,
    solve: Callable[[tuple[Projection, ...], Floats], _Fit],
    vectors: Floats,
    signs: Array,
    rng: np.random.Generator,
) -> _Fit:
    """The weights and the SVM in turn, for as long as validation improves."""
    projections = list(fit.kernels[-1].projections)
    parts = [i for i, p in enumerate(projections) if p.view.kind == "cells" and p.view.part >= 0]
    blocks, positive = by_projection(projections, vectors[signs != 0]), signs[signs != 0] > 0
    path = ascend([projections[i].term for i in parts], [blocks[i] for i in parts], positive, rng)
    for weights in islice(path, _WEIGHT_ROUNDS):
        for i, weight in zip(parts, weights.tolist(), strict=True):
            projections[i] = replace(
                projections[i], term=replace(projections[i].term, weight=weight)
            )
        attempt = solve(tuple(projections), vectors)
        if ranking_quality(attempt.margins, signs) <= ranking_quality(fit.margins, signs):
            break
        fit = attempt
    return fit
