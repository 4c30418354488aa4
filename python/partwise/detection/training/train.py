"""From a data set to its families: the checks, the plan, and what is kept for a warm start."""

from collections.abc import Sequence

import numpy as np

from partwise._util.arrays import Size
from partwise._util.clusters import distribute, is_distributing
from partwise._util.progress import step, track
from partwise._util.system import on_one_thread
from partwise.data.boxes import areas, is_usable
from partwise.data.dataset import Dataset, require_classes
from partwise.detection.training.calibration import Calibrated, validate
from partwise.detection.training.dots import choose_point_size, dotted_classes, with_point_size
from partwise.detection.training.families import group_classes, rival_overlaps
from partwise.detection.training.family import FamilyTrainer, Plan
from partwise.detection.training.images import TrainingSet, prepare
from partwise.detection.training.options import TrainingOptions
from partwise.detection.training.patches import sample_patches
from partwise.detection.training.symmetry import Symmetry, find_symmetry
from partwise.detection.training.warm_start import Contents, WarmStart
from partwise.errors import PartwiseError, as_list, counted, listing, warn
from partwise.images.pixels import image_size
from partwise.models.types import Family


class Trainer:
    """With the option `warm_start`, each `train` leaves its features and solutions to the next."""

    def __init__(self) -> None:
        self._kept: WarmStart | None = None

    @property
    def growth(self) -> float:
        """The factor by which the data have grown since the filters were trained."""
        return self._kept.growth(self._kept.contents) if self._kept else 1.0

    def train(
        self,
        data: Dataset,
        classes: Sequence[str] | None,
        options: TrainingOptions,
        outgrown: float = 1.5,
    ) -> tuple[list[Family], list[str]]:
        """The families, and their classes in the order that was asked for.

        Filters are trained anew once the data have grown, or changed, by the factor `outgrown`.
        """
        given = [] if classes is None else [classes] if isinstance(classes, str) else classes
        asked = list(map(str, as_list("classes", given)))
        require_classes(data.source, asked, data.classes)
        data = data.in_pieces()
        sizes = [image_size(sample.image) for sample in data]
        data = self._with_sized_dots(data, sizes, asked, options)
        if options.min_size:
            _require_a_box_of(options.min_size, data)
        names = _trainable(data, sizes, list(dict.fromkeys(asked)), options.images.least_boxes)
        # BLAS rounds differently on different numbers of threads.
        with on_one_thread("blas"):
            if options.warm_start:
                prepared, fits = self._warm(data, sizes, names, options, outgrown)
            else:
                self._kept, prepared = None, prepare(data, sizes, names, options)
                fits = _train_families(prepared, plan_families(prepared, names))
        return validate(fits, prepared, _has_background(data, sizes)), names

    def _with_sized_dots(
        self, data: Dataset, sizes: list[Size], asked: list[str], options: TrainingOptions
    ) -> Dataset:
        if not (dotted := dotted_classes(data, asked or list(data.classes))):
            return data
        # Another size would make every box new to a warm start.
        side = options.warm_start and self._kept and self._kept.data.point_size
        with on_one_thread("blas"):
            return with_point_size(data, side or choose_point_size(data, sizes, dotted, options))

    def _warm(
        self,
        data: Dataset,
        sizes: list[Size],
        names: list[str],
        options: TrainingOptions,
        outgrown: float,
    ) -> tuple[TrainingSet, list[Calibrated]]:
        contents = Contents.of(data, names, options)
        kept, self._kept = self._kept, None  # What a failure leaves half done must not be kept.
        changes = kept.changes(contents) if kept and kept.growth(contents) < outgrown else None
        if kept and changes is not None:
            kept.data = kept.data.with_changes(data, sizes, changes, contents.fingerprints)
            kept.contents = contents
            fits = [trainer.update(kept.data, set(changes.values())) for trainer in kept.trainers]
        else:
            del kept
            prepared = prepare(data, sizes, names, options)
            trainers = list(map(FamilyTrainer, plan_families(prepared, names)))
            numbers = {contents.pictures[one.position]: one.number for one in prepared.images}
            kept = WarmStart(contents, prepared, trainers, numbers, contents)
            fits = [step(0.97 / len(trainers))(one.train)(prepared) for one in trainers]
        self._kept = kept
        return kept.data, fits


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


def _train_families(data: TrainingSet, plans: list[Plan]) -> list[Calibrated]:
    # No worker could open a backbone that is not published.
    if is_distributing() and (not data.backbone or data.backbone.embedding.identity.revision):
        return list(track(distribute(_train_family, data, plans), "training", len(plans)))
    return [step(0.97 / len(plans))(_train_family)(data, plan) for plan in plans]


def _train_family(data: TrainingSet, plan: Plan) -> Calibrated:
    return FamilyTrainer(plan).train(data)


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
