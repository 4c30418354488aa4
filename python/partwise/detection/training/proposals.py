"""What the linear stage hands to the kernel stage, gathered over the training images."""

from dataclasses import dataclass

import numpy as np

from partwise import _core
from partwise._util.arrays import Array, Columns
from partwise.detection.training.examples import Examples, TrainingImage
from partwise.detection.training.options import TrainingOptions
from partwise.models.types import StarModel, View


@dataclass(frozen=True, eq=False)
class Proposals(Columns):
    vectors: Array
    boxes: Array
    mirrored: Array
    images: Array
    overlaps: Array
    """With the nearest object; NaN where an ignored object may be in the box."""
    offsets: Array
    """That take the box onto the nearest object."""
    searched: Array
    """False for the windows that were placed on an object knowingly."""


class Proposer:
    """Searches each image with filters that were fitted without it, as a new image would be."""

    def __init__(
        self,
        examples: Examples,
        fold_models: list[StarModel],
        views: list[View],
        options: TrainingOptions,
    ) -> None:
        self._searches = [_core.StarSearch(model) for model in fold_models]
        self._mirrored = np.array([component.mirrored for component in fold_models[0].components])
        self._views, self._options, self._latent = views, options.kernel, options.latent
        self.min_margin = self._choose_min_margin(examples)

    def propose(self, image: TrainingImage, pyramid: _core.Pyramid) -> Proposals:
        search, objects, latent = self._searches[image.fold], image.truth.objects, self._latent
        found = search.search(pyramid, self.min_margin, self._options.pre_nms_iou)
        if image.crop is not None:
            found = found.take(np.arange(min(len(found), self._options.per_close_up)))
        placed = search.match(pyramid, objects, latent.match_iou, latent.overlap_reward)
        placed = placed.take(np.flatnonzero(np.isfinite(placed.margins)))

        def describe(group: _core.Candidates) -> Proposals:
            boxes, mirrored = group.boxes, self._mirrored[group.components]
            overlaps, nearest = image.nearest_objects(boxes)
            targets = objects[nearest] if len(objects) else boxes
            unclear = image.is_doubtful(boxes) & (overlaps < latent.match_iou)
            return Proposals(
                vectors=group.describe(pyramid, self._views),
                boxes=boxes,
                mirrored=mirrored,
                images=np.full(len(boxes), image.index),
                overlaps=np.where(unclear, np.nan, overlaps),
                offsets=_core.box_offsets(boxes, targets, mirrored),
                searched=np.full(len(boxes), group is found),
            )

        return Proposals.join([describe(found), describe(placed)])

    def _choose_min_margin(self, examples: Examples) -> float:
        """The margin that lets through a number of candidates that the kernel can afford."""
        images, options = examples.originals[:: 1 + len(examples.originals) // 30], self._options

        def margins(image: TrainingImage, pyramid: _core.Pyramid) -> Array:
            search = self._searches[image.fold]
            return search.search(pyramid, options.least_min_margin, options.pre_nms_iou).margins

        ranked = np.sort(np.concatenate(list(examples.map(margins, images, "proposals"))))[::-1]
        wanted = sum(options.per_image + options.per_object * len(i.truth.objects) for i in images)
        return float(ranked[wanted]) if wanted < len(ranked) else options.least_min_margin
