"""The kernel stage: an SVM and a box regression over the linear stage's proposals."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from partwise import _core
from partwise.arrays import Array, Floats
from partwise.detection.training.examples import Examples, Scene
from partwise.detection.training.proposals import THINNING, Proposals, Proposer
from partwise.detection.training.terms import plan_terms
from partwise.learning.mining import ExampleKernel, fit_with_mining
from partwise.learning.svm import FOLDS
from partwise.learning.terms import TermPlan, fit_projections
from partwise.models.types import KernelModel, Projection, Quantised, StarModel, View
from partwise.runtime import map_in_order

_POSITIVE_OVERLAP = 0.62

_NEGATIVE_OVERLAP = 0.35
_MOVABLE_OVERLAP = 0.5
_COST = 1.0
_RIDGE = 1.0
_MOST_POSITIVES = 1500
_MOST_MOVABLE = 1500
_PCA_EXAMPLES = 1500
_HEADROOM = 1.25


@dataclass(frozen=True, eq=False)
class KernelFit:
    model: KernelModel
    floor: float
    proposals: Proposals
    """Those that a search finds."""
    outputs: Array
    """For each, the margin and four moves from a machine that did not see its image."""


def fit_kernel_stage(
    examples: Examples, fold_models: list[StarModel], rng: np.random.Generator
) -> KernelFit:
    proposer = Proposer(examples, fold_models)
    plans = plan_terms(fold_models[0])
    views = tuple(plan.view for plan in plans if plan.view)
    seed = int(rng.integers(2**32))
    projections, scales = _fit_coding(plans, _sample_descriptions(examples, proposer, views), seed)
    proposals = _gather(examples, proposer, views, projections, scales)
    examples.release()

    coded = Quantised(proposals.vectors, scales)
    machine = ExampleKernel(coded, [projection.term for projection in projections])
    folds = np.array([scene.fold for scene in examples.scenes])[proposals.scenes]
    positives = rng.permutation(np.flatnonzero(proposals.overlaps >= _POSITIVE_OVERLAP))
    negatives = rng.permutation(np.flatnonzero(proposals.overlaps < _NEGATIVE_OVERLAP))
    members, margin_weights = fit_with_mining(
        machine, positives[:_MOST_POSITIVES], negatives, folds, _COST
    )
    movable, move_weights = _fit_moves(machine, proposals, folds, rng)

    used = np.union1d(members, movable)
    weights = np.zeros((FOLDS + 1, 5, len(used)), np.float32)
    weights[:, 0, np.searchsorted(used, members)] = margin_weights
    weights[:, 1:, np.searchsorted(used, movable)] = move_weights
    searched = np.flatnonzero(proposals.searched & (proposals.scenes < len(examples.originals)))
    outputs = machine.predict(searched, used, weights[:FOLDS].reshape(5 * FOLDS, -1))
    outputs = outputs.reshape(len(searched), FOLDS, 5)[np.arange(len(searched)), folds[searched]]

    needed = weights[FOLDS].any(axis=0)
    support = used[needed]
    boxes = [
        examples.scenes[scene].in_source(box[None])
        for scene, box in zip(proposals.scenes[support], proposals.boxes[support], strict=True)
    ]
    model = KernelModel(
        THINNING,
        views,
        projections,
        Quantised(coded.codes[support], coded.scales),
        weights[FOLDS][:, needed],
        weights[FOLDS].sum(axis=1),
        proposals.scenes[support].astype(np.int32),
        np.array(boxes, np.float32).reshape(-1, 4),
        tuple(scene.source.name for scene in examples.scenes),
    )
    return KernelFit(
        model,
        proposer.floor,
        replace(proposals, vectors=proposals.vectors[:, :0])[searched],
        outputs,
    )


def _sample_descriptions(examples: Examples, proposer: Proposer, views: tuple[View, ...]) -> Floats:
    """About as many on objects as off them."""
    scenes = examples.with_objects[:100]
    share = 1 + _PCA_EXAMPLES // (2 * len(scenes))

    def sample(scene: Scene, pyramid: _core.Pyramid) -> Floats:
        found = proposer.propose(scene, pyramid, views)
        near, far = (np.flatnonzero(m) for m in (found.overlaps >= 0.5, found.overlaps < 0.5))
        return found.vectors[np.concatenate([g[:: 1 + len(g) // (share + 1)] for g in (near, far)])]

    return np.concatenate(list(examples.map(sample, scenes, "principal components")))


def _fit_coding(
    plans: list[TermPlan], sample: Floats, seed: int
) -> tuple[tuple[Projection, ...], Floats]:
    """The scales are set now, so that all the other proposals can be kept in bytes."""
    projections = fit_projections(plans, sample, seed)
    vectors = _core.Projector(projections)(sample)
    return projections, _HEADROOM * Quantised.of(vectors, shared_along=0).scales


def _gather(
    examples: Examples,
    proposer: Proposer,
    views: tuple[View, ...],
    projections: tuple[Projection, ...],
    scales: Floats,
) -> Proposals:
    project = _core.Projector(projections)

    def gather(scene: Scene, pyramid: _core.Pyramid) -> Proposals:
        found = proposer.propose(scene, pyramid, views)
        codes = np.clip(np.rint(project(found.vectors) / scales), -127, 127)
        return replace(found, vectors=codes.astype(np.int8))

    return Proposals.join(list(examples.map(gather, examples.scenes, "kernel examples")))


def _fit_moves(
    machine: ExampleKernel, proposals: Proposals, folds: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Kernel ridge regression, for the same folds."""
    movable = rng.permutation(np.flatnonzero(proposals.overlaps >= _MOVABLE_OVERLAP))
    movable = movable[:_MOST_MOVABLE]
    gram = machine.gram(movable) + 1
    gram[np.diag_indices_from(gram)] += _RIDGE
    targets = proposals.moves[movable].astype(np.float32)

    def without(fold: int) -> Array:
        kept, weights = folds[movable] != fold, np.zeros((4, len(movable)))
        if kept.any():
            weights[:, kept] = cho_solve(
                cho_factor(gram[kept][:, kept].T, overwrite_a=True, check_finite=False),
                targets[kept],
            ).T
        return weights

    return movable, np.array(list(map_in_order(without, range(FOLDS + 1))))
