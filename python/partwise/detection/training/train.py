"""The steps of training, in order."""

import zlib
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from partwise.data.dataset import Dataset, require_classes
from partwise.data.images import read_pixels
from partwise.detection.training.decision import decide
from partwise.detection.training.examples import Examples, is_usable, make_close_ups, make_scenes
from partwise.detection.training.kernel_stage import fit_kernel_stage
from partwise.detection.training.latent import LatentTrainer
from partwise.detection.training.options import Options
from partwise.detection.training.rotation import turn_upright
from partwise.detection.training.shapes import blank_model, with_part_levels
from partwise.errors import PartwiseError, counted, listing, warn
from partwise.models.types import ClassModel
from partwise.progress import track
from partwise.runtime import map_in_order

_LEAST_BOXES = 5
Sizes = list[tuple[int, int]]


def train_classes(
    data: Dataset, classes: Sequence[str] | None, options: Options
) -> list[ClassModel]:
    names = (
        [classes]
        if isinstance(classes, str)
        else [str(name) for name in (() if classes is None else classes)]
    )
    require_classes(data.source, names, data.classes)
    sizes = _checked_sizes(data)
    labels = _trainable(data, sizes, list(dict.fromkeys(names)))
    # BLAS rounds differently on different numbers of threads.
    with threadpool_limits(1, "blas"):
        return [train_class(data, sizes, label, options) for label in labels]


def train_class(data: Dataset, sizes: Sizes, label: str, options: Options) -> ClassModel:
    seed = options.random_state
    rng = np.random.default_rng(
        None if seed is None else [seed, zlib.crc32(label.encode(errors="replace"))]
    )
    scenes = make_scenes(data.samples, sizes, label, rng)
    turned = turn_upright(scenes, options.rotations, rng) if options.rotations > 1 else scenes
    blank = blank_model(np.concatenate([scene.truth.objects for scene in turned]))
    close_ups = make_close_ups(scenes, len(turned), rng)
    examples = Examples(label, turned + close_ups, with_part_levels(blank), options.memory_mb)
    linear = LatentTrainer(examples, blank, options.mirror, rng)
    linear.train()
    kernel = fit_kernel_stage(examples, linear.fold_models(), rng)
    decision = decide(kernel, scenes, options.rotations)
    return ClassModel(
        label,
        replace(linear.model(), floor=kernel.floor),
        decision.suppression,
        decision.slope,
        decision.intercept,
        decision.threshold,
        kernel.model,
        decision.validation,
        options.rotations,
    )


def _checked_sizes(data: Dataset) -> Sizes:
    """Decodes every image, so that a damaged one is reported before the long work."""
    shapes = map_in_order(lambda sample: read_pixels(sample.image).shape, data)
    return [(shape[1], shape[0]) for shape in track(shapes, "checking images", len(data))]


def _trainable(data: Dataset, sizes: Sizes, asked: list[str]) -> list[str]:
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
        )
    if skipped:
        warn(
            f"skipped {counted(len(skipped), 'box')} without area (single points, lines, or "
            f"outside the image) in {listing(dict.fromkeys(skipped), 3)}"
        )
    if scarce:
        warn(f"left out {listing(scarce)}: a class needs at least {_LEAST_BOXES} boxes")
    return [label for label, count in counts.items() if count >= _LEAST_BOXES]
