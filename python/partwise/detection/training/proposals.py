"""What the linear stage hands to the kernel stage, gathered over the training images."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from partwise import _core
from partwise.arrays import Array
from partwise.data.boxes import sides
from partwise.detection.training.examples import Examples, Scene
from partwise.detection.training.latent import MATCH_OVERLAP, OVERLAP_REWARD
from partwise.models.types import StarModel, View

THINNING = 0.65
_PER_IMAGE = 40
_PER_CLOSE_UP = 30
_PER_OBJECT = 10
_LOWEST_FLOOR = -1.4


@dataclass(frozen=True, eq=False)
class Proposals:
    vectors: Array
    boxes: Array
    mirrored: Array
    scenes: Array
    overlaps: Array
    """With the nearest object; NaN where an ignored object may be in the box."""
    moves: Array
    """That take the box onto the nearest object, as the kernel stage predicts them."""
    searched: Array
    """False for the windows that were placed on an object knowingly."""

    @classmethod
    def join(cls, groups: "list[Proposals]") -> Self:
        return cls(*(np.concatenate([getattr(g, f.name) for g in groups]) for f in fields(cls)))

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self, chosen: Array) -> Self:
        return type(self)(*(getattr(self, field.name)[chosen] for field in fields(self)))

    def moved(self, moves: Array) -> Array:
        return self.boxes + _flipped(moves, self.mirrored) * np.tile(sides(self.boxes), 2)


class Proposer:
    """Searches each image with filters that were fitted without it, as a new image would be."""

    def __init__(self, examples: Examples, fold_models: list[StarModel]) -> None:
        self._searches = [_core.StarSearch(model) for model in fold_models]
        self._mirrored = np.array([component.mirrored for component in fold_models[0].components])
        self.floor = self._choose_floor(examples)

    def propose(self, scene: Scene, pyramid: _core.Pyramid, views: tuple[View, ...]) -> Proposals:
        search = self._searches[scene.fold]
        found = search.search(pyramid, self.floor, 0.0, THINNING)
        if scene.crop is not None:
            found = found.take(np.arange(min(len(found), _PER_CLOSE_UP)))
        placed = search.match(pyramid, scene.truth.objects, MATCH_OVERLAP, OVERLAP_REWARD)
        placed = placed.take(np.flatnonzero(np.isfinite(placed.margins)))
        return Proposals.join(
            [
                self._describe(group, scene, pyramid, views, group is found)
                for group in (found, placed)
            ]
        )

    def _describe(
        self,
        found: _core.Candidates,
        scene: Scene,
        pyramid: _core.Pyramid,
        views: tuple[View, ...],
        searched: bool,
    ) -> Proposals:
        boxes, mirrored = found.boxes, self._mirrored[found.components]
        overlaps, nearest = scene.nearest_objects(boxes)
        targets = scene.truth.objects[nearest] if len(scene.truth.objects) else boxes
        return Proposals(
            found.describe(pyramid, views),
            boxes,
            mirrored,
            np.full(len(boxes), scene.index),
            np.where(scene.is_doubtful(boxes) & (overlaps < 0.5), np.nan, overlaps),
            _flipped((targets - boxes) / np.tile(sides(boxes), 2), mirrored),
            np.full(len(boxes), searched),
        )

    def _choose_floor(self, examples: Examples) -> float:
        """The margin that lets through a number of candidates that the kernel can afford."""
        scenes = examples.originals[:: 1 + len(examples.originals) // 30]

        def margins(scene: Scene, pyramid: _core.Pyramid) -> Array:
            return self._searches[scene.fold].search(pyramid, _LOWEST_FLOOR, 0.0, THINNING).margins

        ranked = np.sort(np.concatenate(list(examples.map(margins, scenes, "proposals"))))[::-1]
        wanted = sum(_PER_IMAGE + _PER_OBJECT * len(scene.truth.objects) for scene in scenes)
        return float(ranked[wanted]) if wanted < len(ranked) else _LOWEST_FLOOR


def _flipped(moves: Array, mirrored: Array) -> Array:
    return np.where(mirrored[:, None], moves[:, [2, 1, 0, 3]] * [-1, 1, -1, 1], moves)
