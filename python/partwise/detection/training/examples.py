"""The training images of one class."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
from PIL.Image import Resampling

from partwise import _core
from partwise._util.arrays import Array, Frame
from partwise._util.progress import track
from partwise._util.threads import map_in_order
from partwise.data.boxes import areas, clipped
from partwise.detection.evaluation import Truth
from partwise.detection.training.images import SourceImage
from partwise.images.photos import number_in_order
from partwise.images.pixels import read_pixels, to_picture
from partwise.learning.svm import FOLDS
from partwise.models.types import StarModel

Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class TrainingImage:
    """One image, as training sees it for one class."""

    index: int
    source: SourceImage
    size: tuple[int, int]
    truth: Truth
    fold: int = 0
    crop: tuple[float, float, float, float] | None = None
    """For a close-up: the part of the image that is enlarged to `size`."""
    angle: float = 0.0
    """The image is rotated until objects that lean by so many degrees stand upright."""

    def frame(self) -> Frame:
        image, backbone_map = self.source.image, self.source.backbone_map
        if self.angle:
            return _core.rotate(read_pixels(image), self.angle).transpose(1, 2, 0)
        if self.crop is None:
            pixels = read_pixels(image)
            return pixels if backbone_map is None else (pixels, backbone_map())
        pixels = np.asarray(to_picture(image).resize(self.size, Resampling.BICUBIC, self.crop))
        if backbone_map is None:
            return pixels
        # A network sees every image at one size, so more pixels give it no finer map.
        return pixels, _cut_out(backbone_map(), np.divide(self.crop, self.size * 2))

    def in_source(self, boxes: Array) -> Array:
        """The same boxes in the image as it was before it was cut or rotated."""
        if self.crop is None:
            return _core.rotate_back(boxes, *self.source.size, self.angle)
        x1, y1, x2, _ = self.crop
        return boxes * (x2 - x1) / self.size[0] + [x1, y1, x1, y1]

    def nearest_objects(self, boxes: Array) -> tuple[Array, Array]:
        """For each box, as clipped to the image: its greatest overlap, and that object's index."""
        return _core.nearest(clipped(boxes, self.size), self.truth.objects)

    def is_doubtful(self, boxes: Array) -> Array:
        """Whether each box may show one of the ignored objects."""
        others, crowd = self.truth.boxes[self.truth.ignored], self.truth.crowd[self.truth.ignored]
        return _core.nearest(clipped(boxes, self.size), others, crowd)[0] > 0.3


def _cut_out(cells: Array, fractions: Array) -> Array:
    down, across = (
        np.linspace(first * count, end * count, 2 * count + 1)[1::2].astype(int)
        for first, end, count in zip(fractions[1::-1], fractions[:1:-1], cells.shape, strict=False)
    )
    return np.ascontiguousarray(cells[down][:, across])


def training_images(
    sources: Sequence[SourceImage], label: str, rng: np.random.Generator
) -> list[TrainingImage]:
    """In random order. Photos with and without the class are each dealt evenly among the folds."""
    images = []
    for source in sources:
        truth = Truth.of(source.sample, label)
        usable = source.usable[source.sample.labels == label]
        truth = Truth(
            clipped(truth.boxes, source.size)[usable], truth.ignored[usable], truth.crowd[usable]
        )
        images.append(TrainingImage(0, source, source.size, truth))
    images = [images[i] for i in rng.permutation(len(images))]
    images.sort(key=lambda image: len(image.truth.objects) == 0)
    folds = number_in_order([image.source.photo for image in images]) % FOLDS
    return [replace(image, index=i, fold=int(folds[i])) for i, image in enumerate(images)]


def make_close_ups(
    images: list[TrainingImage], first_index: int, most: int, rng: np.random.Generator
) -> list[TrainingImage]:
    """Enlarged crops, as background only.

    A photo with more pixels than the training images shows specks and textures at sizes that no
    search of those images reaches, and some of them look like the object. The more alike in
    size the objects are, the more a model leans on size, and the more close-ups it needs.
    """
    small, large = np.quantile(areas(np.vstack([s.truth.objects for s in images])), [0.1, 0.9])
    ratio = np.clip(8 * small / large, 0.8, 4)
    close_ups = []
    for index in range(min(math.ceil(ratio * len(images)), most)):
        image, zoom = images[index % len(images)], rng.uniform(3, 4)
        size = np.array(image.size)
        corner = rng.uniform(size=2) * (size - size / zoom) * 0.999
        boxes = clipped((image.truth.boxes - np.tile(corner, 2)) * zoom, image.size)
        truth = Truth(boxes, np.ones(len(boxes), bool), image.truth.crowd)
        x1, y1, x2, y2 = np.hstack([corner, corner + size / zoom]).tolist()
        close_ups.append(
            replace(image, index=first_index + index, truth=truth, crop=(x1, y1, x2, y2))
        )
    return close_ups


def _working_mb(geometry: StarModel, images: int) -> float:
    """All that training needs beside cached pyramids, as measured with some room."""
    fixed = 500 if geometry.features.backbone_channels else 240
    windows = 1.3 * geometry.features.channels * (1 + len(geometry.components))
    return fixed + windows + 0.02 * images


class Examples:
    """Training images with their pyramids, of which as many are kept as fit in the budget."""

    def __init__(
        self, label: str, images: list[TrainingImage], geometry: StarModel, memory_mb: int
    ) -> None:
        self.label = label
        self.images = images
        self.originals = [image for image in images if image.crop is None]
        self.with_objects = [image for image in images if len(image.truth.objects)]
        self._geometry = _core.StarSearch(geometry)
        self._pyramids: dict[int, _core.Pyramid] = {}
        self._bytes_left = (memory_mb - _working_mb(geometry, len(images))) * 2**20

    def map(
        self,
        work: Callable[[TrainingImage, _core.Pyramid], Result],
        images: Sequence[TrainingImage],
        step: str,
    ) -> Iterator[Result]:
        def run(image: TrainingImage) -> tuple[TrainingImage, _core.Pyramid, Result]:
            pyramid = self._pyramids.get(image.index) or self._geometry.pyramid(image.frame())
            return image, pyramid, work(image, pyramid)

        _core.release_freed_memory()
        results = track(map_in_order(run, images), f"{self.label}: {step}", len(images))
        for image, pyramid, result in results:
            if image.index not in self._pyramids and pyramid.nbytes <= self._bytes_left:
                self._pyramids[image.index] = pyramid
                self._bytes_left -= pyramid.nbytes
            yield result

    def release(self) -> None:
        self._pyramids.clear()
        _core.release_freed_memory()
