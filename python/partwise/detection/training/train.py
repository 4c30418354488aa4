"""The steps of training, in order."""

import zlib
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from partwise.data.boxes import is_usable
from partwise.data.dataset import Dataset, require_classes
from partwise.data.images import image_size
from partwise.detection.training.decision import decide
from partwise.detection.training.examples import Examples, make_close_ups, make_scenes
from partwise.detection.training.images import Size, TrainingSet, prepare
from partwise.detection.training.kernel_stage import fit_kernel_stage
from partwise.detection.training.latent import LatentTrainer
from partwise.detection.training.options import Options
from partwise.detection.training.rotation import turn_upright
from partwise.detection.training.shapes import blank_model, with_part_levels
from partwise.errors import PartwiseError, as_list, counted, listing, warn
from partwise.models.types import ClassModel
from partwise.spreading import spread

_LEAST_BOXES = 5
_KEPT_RANKS = 5000


def train_classes(
    data: Dataset, classes: Sequence[str] | None, options: Options
) -> list[ClassModel]:
    given = [] if classes is None else [classes] if isinstance(classes, str) else classes
    names = list(map(str, as_list("classes", given)))
    require_classes(data.source, names, data.classes)
    sizes = [image_size(sample.image) for sample in data]
    labels = _trainable(data, sizes, list(dict.fromkeys(names)))
    # BLAS rounds differently on different numbers of threads.
    with threadpool_limits(1, "blas"):
        return list(spread(train_class, prepare(data, sizes, labels, options), labels))


def train_class(data: TrainingSet, label: str) -> ClassModel:
    options, seed = data.options, data.options.random_state
    rng = np.random.default_rng(
        None if seed is None else [seed, zlib.crc32(label.encode(errors="replace"))]
    )
    scenes = make_scenes(data.images, label, rng)
    turned = turn_upright(scenes, options.rotations, rng) if options.rotations > 1 else scenes
    blank = blank_model(
        np.concatenate([scene.truth.objects for scene in turned]),
        len(data.embedding.basis) if data.embedding else 0,
    )
    close_ups = make_close_ups(scenes, len(turned), rng)
    examples = Examples(label, turned + close_ups, with_part_levels(blank), options.memory_mb)
    linear = LatentTrainer(examples, blank, options.mirror, rng)
    linear.train()
    star, fold_models = linear.model(), linear.fold_models()
    del linear  # Its windows are no small part of the memory.
    kernel = fit_kernel_stage(examples, fold_models, rng)
    decision = decide(kernel, scenes, options.rotations)
    ranking = decision.ranking
    return ClassModel(
        label,
        replace(star, features=replace(star.features, shrink=data.shrink), floor=kernel.floor),
        decision.suppression,
        decision.slope,
        decision.intercept,
        decision.threshold,
        replace(kernel.model, support_boxes=kernel.model.support_boxes * 2**data.shrink),
        ranking.score(decision.threshold),
        options.rotations,
        data.stretch,
        data.reading,
        data.embedding,
        data.fingerprints,
        np.column_stack([ranking.scores, ranking.hits])[:_KEPT_RANKS].astype(np.float32),
        data.point_size,
    )


def _trainable(data: Dataset, sizes: list[Size], asked: list[str]) -> list[str]:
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
    scarce = [f"{label!r} ({count})" for label, count in counts.items() if count < _LEAST_BOXES]
    if len(scarce) == len(counts) or (scarce and asked):
        of = f" of {listing(scarce)}" if scarce else ""
        raise PartwiseError(
            f"{data.source}: has too few usable boxes{of}; "
            f"a class needs at least {_LEAST_BOXES}, and does well with a few dozen"
            + (". If the objects are marked by dots, give --point-size PX" if skipped else "")
        )
    if skipped:
        warn(
            f"skipped {counted(len(skipped), 'box')} without area (single points, lines, or "
            f"outside the image) in {listing(dict.fromkeys(skipped), 3)}; "
            "--point-size PX makes boxes of points"
        )
    if scarce:
        warn(f"left out {listing(scarce)}: a class needs at least {_LEAST_BOXES} boxes")
    return [label for label, count in counts.items() if count >= _LEAST_BOXES]
