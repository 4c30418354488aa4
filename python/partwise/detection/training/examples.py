"""The training images of one class."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
from PIL.Image import Resampling

from partwise import _core
from partwise.arrays import Array, Frame
from partwise.data.boxes import areas, clipped, overlaps
from partwise.data.images import read_pixels, to_picture
from partwise.data.photos import number_in_order
from partwise.detection.evaluation import Truth
from partwise.detection.training.images import TrainingImage
from partwise.learning.svm import FOLDS
from partwise.models.types import StarModel
from partwise.progress import track
from partwise.runtime import map_in_order

Result = TypeVar("Result")
_MOST_CLOSE_UPS = 800


@dataclass(frozen=True, eq=False)
class Scene:
    """One image, as training sees it for one class."""

    index: int
    source: TrainingImage
    size: tuple[int, int]
    truth: Truth
    fold: int = 0
    crop: tuple[float, float, float, float] | None = None
    """For a close-up: the part of the image that is enlarged to `size`."""
    angle: float = 0.0
    """The image is turned until objects that lean by so many degrees stand upright."""

    def frame(self) -> Frame:
        image, supplied = self.source.image, self.source.supplied
        if self.angle:
            return _core.turn(read_pixels(image), self.angle).transpose(1, 2, 0)
        if self.crop is None:
            pixels = read_pixels(image)
            return pixels if supplied is None else (pixels, supplied())
        pixels = np.asarray(to_picture(image).resize(self.size, Resampling.BICUBIC, self.crop))
        if supplied is None:
            return pixels
        # A network sees every image at one size, so more pixels give it no finer map.
        return pixels, _cut_out(supplied(), np.divide(self.crop, self.size * 2))

    def in_source(self, boxes: Array) -> Array:
        """The same boxes in the image as it was before it was cut or turned."""
        if self.crop is None:
            return _core.turn_back(boxes, *self.source.size, self.angle)
        x1, y1, x2, _ = self.crop
        return boxes * (x2 - x1) / self.size[0] + [x1, y1, x1, y1]

    def nearest_objects(self, boxes: Array) -> tuple[Array, Array]:
        """For each box, as clipped to the image: its greatest overlap, and that object's index."""
        shared = overlaps(clipped(boxes, self.size), self.truth.objects)
        if not shared.size:
            return np.zeros(len(boxes)), np.zeros(len(boxes), int)
        return shared.max(axis=1), shared.argmax(axis=1)

    def is_doubtful(self, boxes: Array) -> Array:
        """Whether each box may show one of the ignored objects."""
        truth = self.truth
        if not truth.ignored.any():
            return np.zeros(len(boxes), bool)
        shared = overlaps(clipped(boxes, self.size), truth.boxes, truth.crowd)
        return shared[:, truth.ignored].max(axis=1) > 0.3


def _cut_out(cells: Array, shares: Array) -> Array:
    down, across = (
        np.linspace(first * count, end * count, 2 * count + 1)[1::2].astype(int)
        for first, end, count in zip(shares[1::-1], shares[:1:-1], cells.shape, strict=False)
    )
    return np.ascontiguousarray(cells[down][:, across])


def make_scenes(
    images: Sequence[TrainingImage], label: str, rng: np.random.Generator
) -> list[Scene]:
    """In random order. Photos with and without the class are each dealt evenly among the folds."""
    scenes = []
    for image in images:
        truth = Truth.of(image.sample, label)
        usable = image.usable[image.sample.labels == label]
        truth = Truth(
            clipped(truth.boxes, image.size)[usable], truth.ignored[usable], truth.crowd[usable]
        )
        scenes.append(Scene(0, image, image.size, truth))
    scenes = [scenes[i] for i in rng.permutation(len(scenes))]
    scenes.sort(key=lambda scene: len(scene.truth.objects) == 0)
    folds = number_in_order([scene.source.photo for scene in scenes]) % FOLDS
    return [replace(scene, index=i, fold=int(folds[i])) for i, scene in enumerate(scenes)]


def make_close_ups(scenes: list[Scene], first_index: int, rng: np.random.Generator) -> list[Scene]:
    """Enlarged crops, as background only.

    A photo with more pixels than the training images shows specks and textures at sizes that no
    search of those images reaches, and some of them look like the object. The more alike in
    size the objects are, the more a model leans on size, and the more close-ups it needs.
    """
    small, large = np.quantile(areas(np.vstack([s.truth.objects for s in scenes])), [0.1, 0.9])
    share = np.clip(8 * small / large, 0.8, 4)
    close_ups = []
    for index in range(min(math.ceil(share * len(scenes)), _MOST_CLOSE_UPS)):
        scene, zoom = scenes[index % len(scenes)], rng.uniform(3, 4)
        size = np.array(scene.size)
        corner = rng.uniform(size=2) * (size - size / zoom) * 0.999
        boxes = clipped((scene.truth.boxes - np.tile(corner, 2)) * zoom, scene.size)
        truth = Truth(boxes, np.ones(len(boxes), bool), scene.truth.crowd)
        x1, y1, x2, y2 = np.hstack([corner, corner + size / zoom]).tolist()
        close_ups.append(
            replace(scene, index=first_index + index, truth=truth, crop=(x1, y1, x2, y2))
        )
    return close_ups


def _working_mb(geometry: StarModel, scenes: int) -> float:
    """All that training needs beside cached pyramids, as measured with some room."""
    fixed = 500 if geometry.features.supplied else 240
    windows = 1.3 * geometry.features.channels * (1 + len(geometry.components))
    return fixed + windows + 0.02 * scenes


class Examples:
    """Scenes with their pyramids, of which as many are kept as fit in the budget."""

    def __init__(
        self, label: str, scenes: list[Scene], geometry: StarModel, memory_mb: int
    ) -> None:
        self.label = label
        self.scenes = scenes
        self.originals = [scene for scene in scenes if scene.crop is None]
        self.with_objects = [scene for scene in scenes if len(scene.truth.objects)]
        self._geometry = _core.StarSearch(geometry)
        self._pyramids: dict[int, _core.Pyramid] = {}
        self._bytes_left = (memory_mb - _working_mb(geometry, len(scenes))) * 2**20

    def map(
        self, work: Callable[[Scene, _core.Pyramid], Result], scenes: Sequence[Scene], step: str
    ) -> Iterator[Result]:
        def run(scene: Scene) -> tuple[Scene, _core.Pyramid, Result]:
            pyramid = self._pyramids.get(scene.index) or self._geometry.pyramid(scene.frame())
            return scene, pyramid, work(scene, pyramid)

        _core.release_freed_memory()
        results = track(map_in_order(run, scenes), f"{self.label}: {step}", len(scenes))
        for scene, pyramid, result in results:
            if scene.index not in self._pyramids and pyramid.nbytes <= self._bytes_left:
                self._pyramids[scene.index] = pyramid
                self._bytes_left -= pyramid.nbytes
            yield result

    def release(self) -> None:
        self._pyramids.clear()
        _core.release_freed_memory()
