"""How many of the linear stage's windows go on to the kernel."""

import numpy as np

from partwise import _core
from partwise._util.arrays import Array
from partwise.detection.training.examples import Examples, TrainingImage
from partwise.detection.training.options import KernelStageOptions
from partwise.models.types import StarModel


def choose_thresholds(
    examples: Examples, fold_models: list[StarModel], positives: Array, options: KernelStageOptions
) -> Array:
    """The margin for each component, and then for its rigid filter; mirror images count as one.

    Each gets a quota of the false alarms, which grows more slowly than its `positives`. With one
    margin for all, the commonest shape would crowd out the rare ones.
    """
    images = examples.originals[:: 1 + len(examples.originals) // 24]
    images = images[: examples.affordable(images, len(images) + 6)]
    searches = [_core.StarSearch(model) for model in fold_models]
    faces = 2 * len(fold_models[0].components) // len(positives)

    def search(image: TrainingImage, pyramid: _core.Pyramid) -> tuple[Array, Array]:
        """The filter and margin of each false alarm, and of each object's best window."""
        most = 3000 + 200 * len(image.truth)
        found = searches[image.fold].search(
            pyramid, options.least_min_margin, options.pre_nms_iou, most=most
        )
        windows = np.array([found.components // faces * 2 + found.rigid, found.margins])
        overlaps, nearest = image.nearest_objects(found.boxes)
        hits = np.flatnonzero(overlaps >= 0.55)
        return windows[:, overlaps < 0.5], windows[
            :, hits[np.unique(nearest[hits], return_index=True)[1]]
        ]

    alarms, objects = map(np.hstack, zip(*examples.map(search, images, "proposals"), strict=True))
    totals = len(images) * np.array([options.per_image, options.rigid_per_image])
    totals[0] += options.per_object * objects.shape[1]
    weights = (positives.reshape(-1, 2) + 1) ** 0.7
    thresholds = []
    for index, quota in enumerate((totals * weights / weights.sum(axis=0)).ravel()):
        ranked = np.append(np.sort(alarms[1, alarms[0] == index])[::-1], options.least_min_margin)
        usual, lowest = ranked[
            np.minimum([quota, options.overdraft * quota], len(ranked) - 1).astype(int)
        ]
        own = objects[1, objects[0] == index]
        needed = np.quantile(own, 0.03) - 0.1 if len(own) else usual
        thresholds.append(np.clip(needed, lowest, usual))
    return np.array(thresholds)
