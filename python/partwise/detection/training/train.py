"""The steps of training, in order."""

import zlib
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from partwise._util.clusters import distribute
from partwise.data.boxes import is_usable
from partwise.data.dataset import Dataset, require_classes
from partwise.detection.training.calibration import calibrate
from partwise.detection.training.examples import Examples, make_close_ups, training_images
from partwise.detection.training.images import Size, TrainingSet, prepare
from partwise.detection.training.kernel_stage import fit_kernel_stage
from partwise.detection.training.latent import LatentTrainer
from partwise.detection.training.options import TrainingOptions
from partwise.detection.training.rotation import rotate_upright
from partwise.detection.training.shapes import blank_model
from partwise.errors import PartwiseError, as_list, counted, listing, warn
from partwise.images.pixels import image_size
from partwise.models.types import ClassModel
from partwise.parts.initialisation import with_part_levels


def train_classes(
    data: Dataset, classes: Sequence[str] | None, options: TrainingOptions
) -> list[ClassModel]:
    given = [] if classes is None else [classes] if isinstance(classes, str) else classes
    names = list(map(str, as_list("classes", given)))
    require_classes(data.source, names, data.classes)
    sizes = [image_size(sample.image) for sample in data]
    labels = _trainable(data, sizes, list(dict.fromkeys(names)), options.images.least_boxes)
    # BLAS rounds differently on different numbers of threads.
    with threadpool_limits(1, "blas"):
        return list(distribute(train_class, prepare(data, sizes, labels, options), labels))


def train_class(data: TrainingSet, label: str) -> ClassModel:
    options, salt = data.options, zlib.crc32(label.encode(errors="replace"))
    rng = np.random.default_rng(None if options.seed is None else [options.seed, salt])
    searched = images = training_images(data.images, label, rng)
    if options.rotations > 1:
        searched = rotate_upright(images, options.rotations, options.alignment, rng)
    objects = np.concatenate([image.truth.objects for image in searched])
    blank = blank_model(objects, options.shapes, len(data.embedding.basis) if data.embedding else 0)
    close_ups = make_close_ups(images, len(searched), options.images.most_close_ups, rng)
    examples = Examples(label, searched + close_ups, with_part_levels(blank), options.memory_mb)
    linear = LatentTrainer(examples, blank, options, rng)
    linear.train()
    star, fold_models = linear.model(), linear.fold_models()
    del linear  # Its windows are no small part of the memory.
    kernel = fit_kernel_stage(examples, fold_models, options, data.shrink, rng)
    calibration = calibrate(kernel, images, options)
    features, ranking = replace(star.features, shrink=data.shrink), calibration.ranking
    ranks = np.column_stack([ranking.scores, ranking.hits]).astype(np.float32)
    return ClassModel(
        name=label,
        star=replace(star, features=features, min_margin=kernel.min_margin),
        suppression=calibration.suppression,
        slope=calibration.slope,
        intercept=calibration.intercept,
        threshold=calibration.threshold,
        kernel=kernel.model,
        validation=ranking.score(calibration.threshold),
        rotations=options.rotations,
        stretch=data.stretch,
        reading=data.reading,
        embedding=data.embedding,
        trained_on=data.fingerprints,
        validation_ranking=ranks[: options.calibration.kept_ranks],
        point_size=data.point_size,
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
