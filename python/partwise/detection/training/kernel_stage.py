"""The kernel stage: an SVM and a box regression over the linear stage's proposals."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from partwise import _core
from partwise._util.arrays import Array, Floats
from partwise._util.threads import map_in_order
from partwise.detection.training.examples import Examples, TrainingImage
from partwise.detection.training.options import KernelStageOptions, TrainingOptions
from partwise.detection.training.proposals import Proposals, Proposer
from partwise.detection.training.terms import detector_terms
from partwise.learning.mining import ExampleKernel, fit_with_mining
from partwise.learning.svm import FOLDS
from partwise.models.types import KernelModel, Quantised, StarModel
from partwise.parts.terms import fit_projections


@dataclass(frozen=True, eq=False)
class KernelFit:
    model: KernelModel
    min_margin: float
    proposals: Proposals
    """Those that a search finds."""
    outputs: Array
    """For each, the margin and four box offsets from a machine that did not see its image."""


def fit_kernel_stage(
    examples: Examples,
    fold_models: list[StarModel],
    settings: TrainingOptions,
    shrink: int,
    rng: np.random.Generator,
) -> KernelFit:
    """The training images are `shrink` octaves smaller than the user's."""
    terms, options = detector_terms(fold_models[0]), settings.kernel
    proposer = Proposer(examples, fold_models, [term.view for term in terms], settings)
    sample = _sample_descriptions(examples, proposer, options.most_examples)
    projections = fit_projections(terms, sample, int(rng.integers(2**32)))
    project = _core.Projector(projections)
    # The scales are set now, so that all the other proposals can be kept in bytes.
    scales = options.headroom * Quantised.of(project(sample), shared_along=0).scales
    del sample

    def gather(image: TrainingImage, pyramid: _core.Pyramid) -> Proposals:
        found = proposer.propose(image, pyramid)
        codes = np.clip(np.rint(project(found.vectors) / scales), -127, 127)
        return replace(found, vectors=codes.astype(np.int8))

    proposals = Proposals.join(list(examples.map(gather, examples.images, "kernel examples")))
    examples.release()

    machine = ExampleKernel(Quantised(proposals.vectors, scales), projections)
    folds = np.array([image.fold for image in examples.images])[proposals.images]
    positives = rng.permutation(np.flatnonzero(proposals.overlaps >= options.positive_iou))
    negatives = rng.permutation(np.flatnonzero(proposals.overlaps < options.negative_iou))
    members, margin_weights = fit_with_mining(
        machine, positives[: options.most_examples], negatives, folds, options.cost, options.mining
    )
    near, offset_weights = _fit_offsets(machine, proposals, folds, options, rng)

    # Without each fold and then with all, x the five outputs, x examples.
    used = np.union1d(members, near)
    weights = np.zeros((FOLDS + 1, 5, len(used)), np.float32)
    weights[:, 0, np.searchsorted(used, members)] = margin_weights
    weights[:, 1:, np.searchsorted(used, near)] = offset_weights
    searched = np.flatnonzero(proposals.searched & (proposals.images < len(examples.originals)))
    outputs = machine.predict(searched, used, weights[:FOLDS].reshape(5 * FOLDS, -1))
    outputs = outputs.reshape(len(searched), FOLDS, 5)[np.arange(len(searched)), folds[searched]]

    model, support = machine.model(used, weights[FOLDS])
    owners = proposals.images[support]
    boxes = [
        examples.images[owners[i]].in_source(proposals.boxes[[own]])
        for i, own in enumerate(support)
    ]
    model = replace(
        model,
        pre_nms_iou=options.pre_nms_iou,
        support_images=owners.astype(np.int32),
        support_boxes=np.array(boxes, np.float32).reshape(-1, 4) * 2**shrink,
        image_names=tuple(image.source.name for image in examples.images),
    )
    without_vectors = replace(proposals, vectors=proposals.vectors[:, :0])
    return KernelFit(model, proposer.min_margin, without_vectors[searched], outputs)


def _sample_descriptions(examples: Examples, proposer: Proposer, count: int) -> Floats:
    """About as many on objects as off them."""
    images = examples.with_objects[:100]
    quota = 2 + count // (2 * len(images))

    def sample(image: TrainingImage, pyramid: _core.Pyramid) -> Floats:
        found = proposer.propose(image, pyramid)
        near, far = (np.flatnonzero(m) for m in (found.overlaps >= 0.5, found.overlaps < 0.5))
        return found.vectors[np.concatenate([g[:: 1 + len(g) // quota] for g in (near, far)])]

    return np.concatenate(list(examples.map(sample, images, "principal components")))


def _fit_offsets(
    machine: ExampleKernel,
    proposals: Proposals,
    folds: Array,
    options: KernelStageOptions,
    rng: np.random.Generator,
) -> tuple[Array, Array]:
    """Kernel ridge regression, for the same folds."""
    near = rng.permutation(np.flatnonzero(proposals.overlaps >= options.regression_iou))
    near = near[: options.most_examples]
    gram, targets = machine.gram(near) + 1, proposals.offsets[near].astype(np.float32)
    gram[np.diag_indices_from(gram)] += options.ridge

    def without(fold: int) -> Array:
        kept, weights = folds[near] != fold, np.zeros((4, len(near)))
        if kept.any():
            factor = cho_factor(gram[kept][:, kept].T, overwrite_a=True, check_finite=False)
            weights[:, kept] = cho_solve(factor, targets[kept]).T
        return weights

    return near, np.array(list(map_in_order(without, range(FOLDS + 1))))
