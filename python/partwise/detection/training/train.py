"""The steps of training, in order."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from threadpoolctl import threadpool_limits

from partwise._util.arrays import Size
from partwise._util.clusters import distribute
from partwise.data.boxes import areas, is_usable
from partwise.data.dataset import Dataset, require_classes
from partwise.detection.training.augmentation import make_close_ups, make_copies
from partwise.detection.training.calibration import Calibrated, Calibrator, needs_colour, validate
from partwise.detection.training.edges import tighten
from partwise.detection.training.examples import Examples, TrainingImage, training_images
from partwise.detection.training.families import group_classes, rival_overlaps
from partwise.detection.training.images import TrainingSet, prepare
from partwise.detection.training.kernel_stage import fit_kernel_stage
from partwise.detection.training.latent import LatentTrainer
from partwise.detection.training.need_for_hog import hog_helps
from partwise.detection.training.options import TrainingOptions
from partwise.detection.training.patches import sample_patches
from partwise.detection.training.regions import cut_into_regions
from partwise.detection.training.rotation import rotate_upright
from partwise.detection.training.symmetry import Symmetry, find_symmetry
from partwise.errors import PartwiseError, as_list, counted, listing, warn
from partwise.images.pixels import image_size
from partwise.models.types import Family, StarModel
from partwise.parts.initialisation import with_part_levels


@dataclass(frozen=True)
class Plan:
    """What one family is to be."""

    names: list[str]
    rival_overlaps: list[float]
    symmetry: Symmetry


def train_classes(
    data: Dataset, classes: Sequence[str] | None, options: TrainingOptions
) -> tuple[list[Family], list[str]]:
    """The families, and their classes in the order that was asked for."""
    given = [] if classes is None else [classes] if isinstance(classes, str) else classes
    asked = list(map(str, as_list("classes", given)))
    require_classes(data.source, asked, data.classes)
    sizes = [image_size(sample.image) for sample in data]
    if options.min_size:
        _require_a_box_of(options.min_size, data)
    names = _trainable(data, sizes, list(dict.fromkeys(asked)), options.images.least_boxes)
    # BLAS rounds differently on different numbers of threads.
    with threadpool_limits(1, "blas"):
        prepared = prepare(data, sizes, names, options)
        plans = plan_families(prepared, names)
        if prepared.backbone and not prepared.backbone.embedding.identity.revision:
            fits = [train_family(prepared, plan) for plan in plans]  # No worker could open it.
        else:
            fits = list(distribute(train_family, prepared, plans))
    return validate(fits, prepared, _has_background(data, sizes)), names


def plan_families(data: TrainingSet, names: list[str]) -> list[Plan]:
    options, rng = data.options, np.random.default_rng(data.options.seed)
    # Classes that are not learned still show what a mirror image or a turn would be taken for.
    others = {label for image in data.images for label in image.sample.labels} - set(names)
    patches = sample_patches(data.images, [*names, *sorted(others)], options.families, rng)
    truths = [image.truth(names) for image in data.images]
    limits = rival_overlaps(truths, len(names), options.families) if len(names) > 1 else np.ones(1)
    plans = []
    for members in group_classes(patches, truths, limits, options.families):
        found = find_symmetry(patches, members, options.families, rng)
        mirror = found.mirror if options.mirror is None else bool(options.mirror)
        turns = found.quarter_turns and options.rotations is None
        plans.append(
            Plan([names[i] for i in members], limits[members].tolist(), Symmetry(mirror, turns))
        )
    return plans


def train_family(data: TrainingSet, plan: Plan) -> Calibrated:
    options, salt = data.options, zlib.crc32(plan.names[0].encode(errors="replace"))
    rng = np.random.default_rng(None if options.seed is None else [options.seed, salt])
    rotations, turns = options.rotations or 1, plan.symmetry.quarter_turns
    blank, images, searched = _lay_out(data, plan, rng)
    # A leaning copy's boxes are too rough for the edge head. With a backbone, copies are too dear
    # to make two kinds.
    level = replace(options.copies, lean=0)
    copies = make_copies(
        searched, blank, turns, rotations, level if data.backbone else options.copies, rng
    )
    everything = [*searched, *copies, *make_close_ups(images, blank, options.copies, options.seed)]
    examples = Examples(
        listing(plan.names, 2),
        [replace(image, index=index) for index, image in enumerate(everything)],
        len(searched),
        with_part_levels(blank, rigid=True),
        options,
    )
    linear = LatentTrainer(examples, blank, plan.symmetry.mirror, options, rng)
    linear.train()
    star, fold_models = linear.finish(options.kernel)
    del linear  # Its windows are no small part of the memory.
    kernel = fit_kernel_stage(examples, star, fold_models, len(plan.names), options, rng)
    if kernel.side_matters and options.mirror is None:
        return train_family(data, replace(plan, symmetry=Symmetry(False, turns)))
    calibrator = Calibrator(kernel, images, plan.names, options)
    if rotations > 1 or not data.backbone:
        copies = make_copies(images, blank, turns, 1, level, rng)
    found, edges = tighten(
        calibrator,
        calibrator.choose_rules(),
        [*images, *copies],
        plan.symmetry.mirror,
        options.edges,
        rng,
    )
    family = Family(
        classes=calibrator.classes(found, plan.rival_overlaps),
        star=star,
        kernel=kernel.model,
        rotations=rotations,
        embedding=data.backbone.embedding if data.backbone else None,
        edges=edges,
        quarter_turns=turns,
        needs_colour=data.in_colour and needs_colour(kernel, examples),
    )
    return Calibrated(data.for_originals(family), found)


def _lay_out(
    data: TrainingSet, plan: Plan, rng: np.random.Generator
) -> tuple[StarModel, list[TrainingImage], list[TrainingImage]]:
    """The blank model, the images in their folds, and the same at each angle that is searched."""
    options, turns = data.options, plan.symmetry.quarter_turns
    truths = [(image.truth(plan.names), image.size) for image in data.images]
    blank = data.blank_model(truths, turns)
    unit = blank.features.unit(blank.first_level)
    regions = cut_into_regions(data.images, plan.names, unit, options.images)
    searched = images = training_images(regions, plan.names, rng)
    hog = not data.backbone or hog_helps(images, blank.features, options.network, rng)
    if (rotations := options.rotations or 1) > 1:
        searched = rotate_upright(images, rotations, options.alignment, rng)
        truths = [(image.truth, image.size) for image in searched]
    return data.blank_model(truths, turns, hog), images, searched


def _has_background(data: Dataset, sizes: list[Size]) -> bool:
    filled = [
        areas(sample.boxes).max(initial=0) > 0.8 * width * height
        for sample, (width, height) in zip(data, sizes, strict=True)
    ]
    if cut_out := np.mean(filled) > 0.9:
        warn(
            f"{data.source}: each image is one object with no background, so the model cannot "
            "learn to find objects, nor be validated; train on whole scenes, or train a classifier"
        )
    return not cut_out


def _require_a_box_of(min_size: float, data: Dataset) -> None:
    largest = max((areas(sample.boxes).max(initial=0) for sample in data), default=0) ** 0.5
    if 0 < largest < min_size:
        raise PartwiseError(
            f"min_size is {min_size:g}, but the largest box has {largest:.0f} pixels"
        )


def _trainable(data: Dataset, sizes: list[Size], asked: list[str], least: int) -> list[str]:
    counts = dict.fromkeys(asked or data.classes, 0)
    skipped = []
    for index, (sample, size) in enumerate(zip(data, sizes, strict=True)):
        for label, usable, ignored in zip(
            sample.labels, is_usable(sample.boxes, size), sample.ignored, strict=True
        ):
            if label in counts and not usable:
                skipped.append(sample.name or f"image {index}")
            elif label in counts and not ignored:
                counts[label] += 1
    scarce = [f"{label!r} ({count})" for label, count in counts.items() if count < least]
    if len(scarce) == len(counts) or (scarce and asked):
        of = f" of {listing(scarce)}" if scarce else ""
        raise PartwiseError(
            f"{data.source}: has too few usable boxes{of}; "
            f"a class needs at least {least}, and does well with a few dozen"
            + (". If the objects are marked by dots, give --point-size PX" if skipped else "")
        )
    if skipped:
        warn(
            f"skipped {counted(len(skipped), 'box')} without area (single points, lines, or "
            f"outside the image) in {listing(dict.fromkeys(skipped), 3)}; "
            "--point-size PX makes boxes of points"
        )
    if scarce:
        warn(f"left out {listing(scarce)}: a class needs at least {least} boxes")
    return [label for label, count in counts.items() if count >= least]
