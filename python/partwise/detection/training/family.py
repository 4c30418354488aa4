"""The steps of training one family, in order."""

import zlib
from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from partwise.detection.training.augmentation import at_usual_cost, make_close_ups, make_copies
from partwise.detection.training.calibration import Calibrated, Calibrator, Found, needs_colour
from partwise.detection.training.edges import tighten
from partwise.detection.training.examples import Examples, TrainingImage, training_images
from partwise.detection.training.images import TrainingSet
from partwise.detection.training.kernel_stage import KernelFit, KernelTrainer
from partwise.detection.training.latent import LatentTrainer
from partwise.detection.training.need_for_hog import hog_helps
from partwise.detection.training.regions import cut_into_regions
from partwise.detection.training.rotation import rotate_upright
from partwise.detection.training.scarcity import for_objects
from partwise.detection.training.symmetry import Symmetry
from partwise.errors import listing
from partwise.models.types import Family, StarModel
from partwise.parts.initialisation import with_part_levels


@dataclass(frozen=True)
class Plan:
    """What one family is to be."""

    names: list[str]
    rival_overlaps: list[float]
    symmetry: Symmetry


class FamilyTrainer:
    """After `train`, it holds what `update` needs."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan

    def train(self, given: TrainingSet) -> Calibrated:
        data = self._with_own_options(given)
        plan, options, rng = self._plan, data.options, self._generator(data)
        self._blank, self._images, searched = self._lay_out(data, rng)
        copies = self._copies(data, searched, rng)
        self._altered = [*copies, *self._close_ups(data)]
        examples = self._examples(data, searched)
        linear = LatentTrainer(examples, self._blank, plan.symmetry.mirror, options, rng)
        linear.train()
        self._star, fold_models = linear.finish(options.kernel)
        del linear  # Its windows are no small part of the memory.
        self._kernel = KernelTrainer(examples, self._star, fold_models, options, rng)
        fit = self._kernel.fit(examples, len(plan.names), rng)
        if not options.warm_start:
            del self._kernel
        if fit.side_matters and options.mirror is None:
            self._plan = replace(plan, symmetry=replace(plan.symmetry, mirror=False))
            return self.train(given)
        calibrator = Calibrator(fit, self._images, plan.names, options)
        if (options.rotations or 1) > 1 or not data.backbone:
            level = replace(options.copies, lean=0)
            turns = plan.symmetry.quarter_turns
            copies = make_copies(self._images, self._blank, turns, 1, level, rng)
        found, self._edges = tighten(
            calibrator,
            calibrator.choose_rules(),
            [*self._images, *copies],
            plan.symmetry.mirror,
            options.edges,
            rng,
        )
        return self._result(data, examples, fit, calibrator, found)

    def update(self, data: TrainingSet, changed: Collection[int]) -> Calibrated:
        """With the same filters and edge head. Only the images with those numbers are searched."""
        data, names, rng = self._with_own_options(data), self._plan.names, self._generator(data)

        def among(images: list[TrainingImage], wanted: bool) -> list[TrainingImage]:
            return [one for one in images if (one.region.source.number in changed) == wanted]

        unit = self._blank.features.unit(self._blank.first_level)
        regions = cut_into_regions(data.images, names, unit, data.options.images, changed)
        new = training_images(regions, names, rng, self._images)
        self._images = [*among(self._images, False), *new]
        altered = [*self._copies(data, self._images, rng), *self._close_ups(data)]
        fresh = at_usual_cost(among(altered, True), altered, data.options.copies)
        self._altered = [*among(self._altered, False), *fresh]
        examples = self._examples(data, self._images)
        fit = self._kernel.fit(examples, len(names), rng, quick=True)
        calibrator = Calibrator(fit, self._images, names, data.options)
        found = calibrator.choose_rules()
        if self._edges:
            found = self._edges.out_of_fold(found, self._images)
        return self._result(data, examples, fit, calibrator, found)

    def _with_own_options(self, data: TrainingSet) -> TrainingSet:
        count = sum(len(image.truth(self._plan.names).objects) for image in data.images)
        return replace(data, options=for_objects(data.options, count, bool(data.backbone)))

    def _generator(self, data: TrainingSet) -> np.random.Generator:
        seed, salt = data.options.seed, zlib.crc32(self._plan.names[0].encode(errors="replace"))
        return np.random.default_rng(None if seed is None else [seed, salt])

    def _lay_out(
        self, data: TrainingSet, rng: np.random.Generator
    ) -> tuple[StarModel, list[TrainingImage], list[TrainingImage]]:
        """The blank model, the images in their folds, and the same at each angle of the search."""
        options, names, turns = data.options, self._plan.names, self._plan.symmetry.quarter_turns
        truths = [(image.truth(names), image.size) for image in data.images]
        upright = data.blank_model(truths, turns)
        unit = upright.features.unit(upright.first_level)
        regions = cut_into_regions(data.images, names, unit, options.images)
        searched = images = training_images(regions, names, rng)
        hog = not data.backbone or hog_helps(images, upright.features, options.network, rng)
        if (rotations := options.rotations or 1) > 1:
            searched = rotate_upright(images, rotations, options.alignment, rng)
            truths = [(image.truth, image.size) for image in searched]
        return data.blank_model(truths, turns, hog), images, searched

    def _copies(
        self, data: TrainingSet, searched: list[TrainingImage], rng: np.random.Generator
    ) -> list[TrainingImage]:
        # A leaning copy's boxes are too rough for the edge head. With a backbone, copies are too
        # dear to make two kinds.
        options = replace(data.options.copies, lean=0) if data.backbone else data.options.copies
        turns, rotations = self._plan.symmetry.quarter_turns, data.options.rotations or 1
        return make_copies(searched, self._blank, turns, rotations, options, rng)

    def _close_ups(self, data: TrainingSet) -> list[TrainingImage]:
        return make_close_ups(self._images, self._blank, data.options.copies, data.options.seed)

    def _examples(self, data: TrainingSet, searched: list[TrainingImage]) -> Examples:
        title, geometry = listing(self._plan.names, 2), with_part_levels(self._blank, rigid=True)
        return Examples(title, searched, self._altered, geometry, data.options)

    def _result(
        self,
        data: TrainingSet,
        examples: Examples,
        fit: KernelFit,
        calibrator: Calibrator,
        found: Found,
    ) -> Calibrated:
        family = Family(
            classes=calibrator.classes(found, self._plan.rival_overlaps),
            star=self._star,
            kernel=fit.model,
            rotations=data.options.rotations or 1,
            embedding=data.backbone.embedding if data.backbone else None,
            edges=self._edges.head if self._edges else None,
            quarter_turns=self._plan.symmetry.quarter_turns,
            needs_colour=data.in_colour and needs_colour(fit, examples),
        )
        return Calibrated(data.for_originals(family), found)
