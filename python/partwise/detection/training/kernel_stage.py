"""The kernel stage: one machine over the linear stage's proposals, for all of a family's classes.

An SVM tells the family's objects from background. Kernel ridge regression on its objects gives the
four box offsets, and for each class a value near 1 on that class and near 0 on the others. The
margin of a class is the SVM's, less `class_gap` times what that value lacks of 1. So a rare class
borrows what an object looks like, and every output is a dot product with one row of the kernel.
"""

from dataclasses import dataclass, replace

import numpy as np

from partwise import _core
from partwise._util.arrays import Array, Floats
from partwise._util.progress import step
from partwise.detection.training.examples import Examples, TrainingImage, balanced_order
from partwise.detection.training.options import KernelStageOptions, TrainingOptions
from partwise.detection.training.proposals import Proposals, Proposer
from partwise.detection.training.symmetry import validation_error
from partwise.detection.training.terms import detector_terms
from partwise.learning.mining import ExampleKernel, fit_with_mining
from partwise.learning.regression import fit_ridge
from partwise.learning.svm import FOLDS, WITHOUT_EACH_FOLD
from partwise.models.types import KernelModel, Quantised, StarModel
from partwise.parts.terms import fit_projections

_AHEAD = (np.arange(FOLDS) - np.arange(FOLDS)[:, None] - 1) % FOLDS
_LESSER = [count > _AHEAD for count in (1, 2)]
"""For the learning curve, each fold is judged by one and by two of the other four."""


@dataclass(frozen=True, eq=False)
class KernelFit:
    model: KernelModel
    proposals: Proposals
    """Those that a search finds."""
    outputs: Array
    """For each, the margins and four box offsets from a machine that did not see its image."""
    with_less: list[Array]
    """The same from machines that saw a quarter and a half as many, if they were asked for."""
    side_matters: bool
    """Whether mirror images, which the linear stage takes for the same, turn out not to be."""


class KernelTrainer:
    """It keeps each image's proposals, so that another `fit` searches only new images."""

    def __init__(
        self,
        examples: Examples,
        star: StarModel,
        fold_models: list[StarModel],
        settings: TrainingOptions,
        rng: np.random.Generator,
    ) -> None:
        terms, options = detector_terms(star), settings.kernel
        self._star, self._settings = star, settings
        self._proposer = Proposer(fold_models, [term.view for term in terms], settings)
        sample = _sample_descriptions(examples, self._proposer, options.most_examples, rng)
        self._projections = fit_projections(terms, sample, int(rng.integers(2**32)))
        self._project = _core.Projector(self._projections)
        # The scales are set now, so that all the other proposals can be kept in bytes.
        self._scales = options.headroom * Quantised.of(self._project(sample), shared_along=0).scales
        self._by_image: dict[TrainingImage, Proposals] = {}

    def fit(
        self, examples: Examples, classes: int, rng: np.random.Generator, quick: bool = False
    ) -> KernelFit:
        """`quick` leaves out the learning curve and the check of mirror images."""
        proposals = self._gather(examples)
        examples.release()
        machine = ExampleKernel(Quantised(proposals.vectors, self._scales), self._projections)
        return _fit_machine(
            machine, proposals, examples, self._star, classes, self._settings, rng, quick
        )

    @step(0.2)
    def _gather(self, examples: Examples) -> Proposals:
        def propose(image: TrainingImage, pyramid: _core.Pyramid) -> Proposals:
            return self._proposer.propose(image, pyramid, self._encode)

        given, known = examples.given, self._by_image
        new = [image for image in examples.images if given[image.index] not in known]
        for image, own in zip(new, examples.map(propose, new, "kernel examples"), strict=True):
            known[given[image.index]] = own
        counts = np.array([len(known[image]) for image in given])
        joined = Proposals.join([known[image] for image in given])
        # Slices of the joined arrays take no memory of their own.
        spans = map(slice, counts.cumsum() - counts, counts.cumsum(), strict=True)
        self._by_image = {image: joined[span] for image, span in zip(given, spans, strict=True)}
        return replace(joined, images=np.arange(len(given), dtype=np.int32).repeat(counts))

    def _encode(self, descriptions: Floats) -> Array:
        codes = np.rint(self._project(descriptions) / self._scales)
        return np.clip(codes, -127, 127).astype(np.int8)


@step(0.12)
def _fit_machine(
    machine: ExampleKernel,
    proposals: Proposals,
    examples: Examples,
    star: StarModel,
    classes: int,
    settings: TrainingOptions,
    rng: np.random.Generator,
    quick: bool,
) -> KernelFit:
    lessons = np.vstack([WITHOUT_EACH_FOLD, *_LESSER * (not quick)])
    options, folds = settings.kernel, np.array([i.fold for i in examples.images])[proposals.images]
    strata = proposals.labels * len(star.components) + proposals.components
    most = int(options.centres * min(classes**0.25, 2))
    near = np.flatnonzero(proposals.overlaps >= options.positive_iou)
    near = near[balanced_order(strata[near], rng)[: most * options.examples_for_a_centre]]
    centres = np.sort(near[:most])
    negatives = rng.permutation(np.flatnonzero(proposals.overlaps < options.negative_iou))
    members, margin_weights = fit_with_mining(
        machine,
        centres,
        negatives[: options.most_negatives],
        folds,
        options.cost,
        options.mining,
        lessons,
    )
    targets = _targets(proposals[near], len(examples.originals), classes, options)

    # Lessons x outputs x examples.
    used = np.sort(members)
    weights = np.zeros((len(lessons), classes + 4, len(used)), np.float32)
    weights[..., np.searchsorted(used, centres)] = fit_ridge(
        machine, near, centres, targets, folds[near], options.ridge, lessons
    )
    weights[:, :classes, np.searchsorted(used, members)] += margin_weights[:, None]
    validating = (proposals.images < len(examples.originals)) | (proposals.overlaps >= 0.5)
    searched = np.flatnonzero(proposals.searched & validating)
    by_fold = np.delete(weights, FOLDS, axis=0).reshape(-1, FOLDS, *weights.shape[1:])
    outputs = np.zeros((len(searched), len(by_fold) * (classes + 4)), np.float32)
    for fold in np.unique(folds[searched]):
        own = folds[searched] == fold
        outputs[own] = machine.predict(searched[own], used, np.vstack([*by_fold[:, fold]]))
    outputs, *with_less = np.hsplit(outputs, len(by_fold))

    model, support = machine.model(used, weights[FOLDS])
    model = _with_sources(
        replace(model, pre_nms_iou=options.pre_nms_iou), proposals[support], examples
    )
    without_vectors = replace(proposals, vectors=proposals.vectors[:, :0])
    chosen = rng.permutation(members)[:1000]
    in_doubt = not quick and proposals.mirrored.any()
    side_matters = in_doubt and _side_matters(
        machine.gram(chosen), proposals[chosen], folds[chosen], classes, settings
    )
    return KernelFit(model, without_vectors[searched], outputs, with_less, bool(side_matters))


def _targets(near: Proposals, originals: int, classes: int, options: KernelStageOptions) -> Array:
    """For proposals on objects: what each class's margin adds to the SVM's, and the box offsets."""
    lacking = (near.labels[:, None] == np.arange(classes)) - 1.0
    real = near.images < originals
    unusual = max(
        1 - (near.rigid & real).sum() / max(int(real.sum()), 1) / options.usual_fraction, 0
    )
    penalties = options.rigid_penalty * unusual * near.rigid[:, None]
    counts = np.bincount(near.labels, minlength=classes) + 1
    bonuses = options.rarity_bonus * np.log(counts.max() / counts)
    return np.hstack([options.class_gap * lacking + bonuses - penalties, near.offsets])


def _with_sources(model: KernelModel, support: Proposals, examples: Examples) -> KernelModel:
    """With the user's image and box that each support vector came from."""
    boxes = np.zeros((len(support), 4), np.float32)
    for index in np.unique(support.images):
        own = support.images == index
        boxes[own] = examples.images[index].in_file(support.boxes[own])
    numbers = np.array([image.region.source.number for image in examples.images], np.int32)
    names = {image.region.source.number: image.region.source.name for image in examples.images}
    return replace(
        model,
        support_images=numbers[support.images],
        support_boxes=boxes,
        image_names=tuple(names[number] for number in sorted(names)),
    )


@step(0.04)
def _sample_descriptions(
    examples: Examples, proposer: Proposer, count: int, rng: np.random.Generator
) -> Floats:
    """About as many on objects as off them."""
    images = [image for image in examples.images if len(image.truth.objects)]
    images = [images[i] for i in rng.permutation(len(images))[:60]]

    def sample(image: TrainingImage, pyramid: _core.Pyramid) -> Floats:
        return proposer.propose(
            image, pyramid, np.asarray, 2 + 2 * count // (5 * len(images))
        ).vectors

    return np.concatenate(list(examples.map(sample, images, "principal components")))


def _side_matters(
    gram: Floats, proposals: Proposals, folds: Array, classes: int, options: TrainingOptions
) -> bool:
    """Only a search shows the mirror images that lie unlabelled in the background."""
    labels = np.where(proposals.overlaps >= options.kernel.positive_iou, proposals.labels, -1)
    targets, same_side = (
        labels[:, None] == np.arange(classes),
        proposals.mirrored[:, None] == proposals.mirrored,
    )
    shared, apart = (validation_error(own, targets, folds) for own in (gram, gram * same_side))
    return shared > options.families.mirror_loss * apart
