"""Whether HOG adds anything to a backbone, by validation."""

from collections.abc import Sequence

import numpy as np

from partwise import _core
from partwise._util.arrays import Array
from partwise._util.threads import map_in_order
from partwise.data.boxes import clipped, sides
from partwise.detection.training.examples import TrainingImage
from partwise.detection.training.options import BackboneOptions
from partwise.detection.training.symmetry import validation_error
from partwise.features import HOG_CHANNELS
from partwise.learning.bandwidths import fit_term
from partwise.models.types import CROP_CHANNELS, FeatureSpec

_GRID, _ZOOM = 8, 1.3


def hog_helps(
    images: Sequence[TrainingImage],
    features: FeatureSpec,
    options: BackboneOptions,
    rng: np.random.Generator,
) -> bool:
    """A kernel machine says how well boxes fit an object, and its class, with HOG and without."""
    images = [image for image in images if len(image.truth.objects)][: options.trial_boxes // 6]
    if len({image.fold for image in images}) < 3:
        return True
    count, seed = min(options.trial_boxes // len(images), 30), int(rng.integers(2**32))

    def cut(index: int) -> tuple[Array, ...]:
        image, own = images[index], np.random.default_rng([seed, index])
        offsets = own.normal(0, 1, (count, 4)) * own.uniform(0, 0.3, (count, 1))
        boxes = _core.apply_offsets(
            own.choice(image.truth.objects, count), offsets, np.zeros(count, bool)
        )
        boxes = clipped(boxes, image.size)
        boxes = boxes[(sides(boxes) > 0).all(axis=1)]
        crops = _core.edge_crops(image.frame(), boxes, _GRID, _ZOOM)
        overlaps, nearest = image.nearest_objects(boxes)
        labels = image.truth.labels[~image.truth.ignored][nearest]
        return crops, overlaps, labels, np.full(len(boxes), image.fold)

    crops, overlaps, labels, folds = map(
        np.concatenate, zip(*map_in_order(cut, range(len(images))), strict=True)
    )
    by_class = overlaps[:, None] * (labels[:, None] == np.unique(labels))
    cells = crops.reshape(len(crops), _GRID**2, -1)

    def gram(first: int, channels: int) -> Array:
        rows = cells[..., first : first + channels].reshape(len(cells), -1).astype(np.float32)
        rows -= rows.mean(axis=0)
        return _core.StructureKernel([fit_term(rows, "rbf", 1, rng, sharpness=1)], rows)(rows)

    network, hog = gram(CROP_CHANNELS, features.backbone_channels), gram(0, HOG_CHANNELS)
    # The errors of the classes are far larger, and would hide those of the overlaps.
    return any(
        validation_error(network, targets, folds)
        > options.hog_gain * validation_error(network + hog, targets, folds)
        for targets in (overlaps[:, None], by_class)[: 1 + (by_class.shape[1] > 1)]
    )
