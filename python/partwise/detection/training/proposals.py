"""What the linear stage hands to the kernel stage, gathered over the training images."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from partwise import _core
from partwise._util.arrays import Array, Columns, Floats
from partwise.detection.training.examples import TrainingImage
from partwise.detection.training.options import TrainingOptions
from partwise.models.types import StarModel, View

_BATCH = 256


@dataclass(frozen=True, eq=False)
class Proposals(Columns):
    vectors: Array
    boxes: Array
    mirrored: Array
    components: Array
    rigid: Array
    images: Array
    overlaps: Array
    """With the nearest object; NaN where an ignored object may be in the box."""
    objects: Array
    """That object's index in its image, or -1."""
    labels: Array
    offsets: Array
    """That take the box onto it."""
    searched: Array
    """False for the windows that were placed knowingly, on an object or a rejected box."""


class Proposer:
    """Searches each image with filters that were fitted without it, as a new image would be."""

    def __init__(
        self,
        fold_models: list[StarModel],
        views: list[View],
        options: TrainingOptions,
    ) -> None:
        self._mirrored = np.array([component.mirrored for component in fold_models[0].components])
        self._views, self._options, self._latent = views, options.kernel, options.latent
        self._min_margin = fold_models[0].min_margin
        self._searches = [_core.StarSearch(model) for model in fold_models]

    def propose(
        self,
        image: TrainingImage,
        pyramid: _core.Pyramid,
        encode: Callable[[Floats], Array],
        quota: int | None = None,
    ) -> Proposals:
        """`quota` is the most to take on objects, and off them."""
        search, latent = self._searches[image.fold], self._latent
        objects = image.truth[~image.truth.ignored]
        found = search.search(pyramid, self._min_margin, self._options.pre_nms_iou)
        if image.close_up:
            found = found.take(np.arange(min(len(found), self._options.per_close_up)))
        if quota:
            on = image.nearest_objects(found.boxes)[0] >= latent.match_iou
            groups = np.flatnonzero(on), np.flatnonzero(~on)
            found = found.take(np.concatenate([own[:: 1 + len(own) // quota] for own in groups]))
        chosen = np.vstack([objects.boxes, image.rejected])[:quota]
        placed = search.match(pyramid, chosen, latent.match_iou, latent.overlap_reward)
        placed = placed.take(np.flatnonzero(np.isfinite(placed.margins))[:quota])

        def describe(group: _core.Candidates) -> Proposals:
            boxes, mirrored = group.boxes, self._mirrored[group.components]
            overlaps, nearest = image.nearest_objects(boxes)
            unclear = image.is_doubtful(boxes) & (overlaps < latent.match_iou)
            batches = np.array_split(np.arange(len(group)), 1 + len(group) // _BATCH)
            return Proposals(
                vectors=np.vstack(
                    [encode(group.take(own).describe(pyramid, self._views)) for own in batches]
                ),
                boxes=boxes,
                mirrored=mirrored,
                components=group.components,
                rigid=group.rigid,
                images=np.full(len(boxes), image.index, np.int32),
                overlaps=np.where(unclear, np.nan, overlaps),
                objects=nearest,
                labels=np.append(objects.labels, -1)[nearest],
                offsets=_core.box_offsets(
                    boxes, objects.boxes[nearest] if len(objects) else boxes, mirrored
                ),
                searched=np.full(len(boxes), group is found),
            )

        return Proposals.join([describe(found), describe(placed)])
