"""The training images of one family, with their pyramids."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from PIL.Image import Resampling

from partwise import _core
from partwise._util.arrays import Array, Frame, Size
from partwise._util.progress import track
from partwise._util.threads import map_in_order
from partwise.data.boxes import areas, clipped
from partwise.detection.evaluation import Truth
from partwise.detection.training.options import TrainingOptions
from partwise.detection.training.regions import Region
from partwise.images.pixels import Deferred, read_pixels, to_picture
from partwise.learning.svm import FOLDS
from partwise.models.types import StarModel


@dataclass(frozen=True, eq=False)
class TrainingImage:
    """A region as training sees it for one family: perhaps cut, resized, rotated and relit."""

    region: Region
    truth: Truth
    fold: int
    scaled: Size
    """Before it is rotated."""
    index: int = 0
    crop: tuple[int, int, int, int] | None = None
    """The part of the region that it shows."""
    close_up: bool = False
    angle: float = 0.0
    """The image is rotated until objects that lean by so many degrees stand upright."""
    light: Array | None = None
    """The gains of red, green and blue; or, as a row, their fractions in grey."""

    @property
    def size(self) -> Size:
        return _core.rotated_size(*self.scaled, self.angle)

    def frame(self, mirrored: bool = False) -> Frame:
        pixels, source = self._pixels()[:, :: -1 if mirrored else 1], self.region.source
        if source.backbone is None:
            return pixels
        light = None if self.light is None else self.light.tobytes()
        place = source.number, self.region.bounds.tobytes(), self.crop
        key = *place, self.scaled, self.angle, self.close_up, light, bool(mirrored)
        return pixels, source.backbone.maps(key, pixels, source.size)

    def _pixels(self) -> Array:
        pixels = read_pixels(self.region.image)
        if self.crop is not None:
            x1, y1, x2, y2 = self.crop
            pixels = pixels[y1:y2, x1:x2]
        if self.close_up:  # As smooth as a lens would make it.
            picture = to_picture(Deferred(partial(np.asarray, pixels)))
            pixels = np.asarray(picture.resize(self.scaled, Resampling.BICUBIC))
        elif self.scaled != pixels.shape[1::-1]:
            pixels = _core.resize(pixels, *self.scaled).transpose(1, 2, 0)
        if self.angle % 90:
            pixels = _core.rotate(pixels, self.angle).transpose(1, 2, 0)
        else:
            pixels = np.rot90(pixels, -round(self.angle / 90))
        return pixels if self.light is None else _relit(pixels, self.light)

    def in_source(self, boxes: Array) -> Array:
        """The same boxes in the user's image."""
        x1, y1, x2, y2 = self.crop or (0, 0, *self.region.size)
        factors = np.tile(np.divide((x2 - x1, y2 - y1), self.scaled), 2)
        upright = _core.rotate_back(boxes, *self.scaled, self.angle)
        return self.region.in_source(upright * factors + [x1, y1, x1, y1])

    def in_file(self, boxes: Array) -> Array:
        """The same in the whole of a huge image, as far reduced as its piece is."""
        source = self.region.source
        return self.in_source(boxes) + np.tile(source.corner, 2) / source.reduction

    @property
    def rejected(self) -> Array:
        """The boxes that were said to hold no object. Altered copies have none."""
        boxes = self.region.source.sample.rejected
        as_it_is = self.light is None and self.crop is None and not self.angle
        return (boxes - np.tile(self.region.bounds[:2], 2))[self.region.owns(boxes) & as_it_is]

    def nearest_objects(self, boxes: Array) -> tuple[Array, Array]:
        """For each box, as clipped to the image: its greatest overlap, and that object's index."""
        return _core.nearest(clipped(boxes, self.size), self.truth.objects)

    def is_doubtful(self, boxes: Array) -> Array:
        """Whether each box may show one of the ignored objects, or lies outside the region."""
        ignored = self.truth[self.truth.ignored]
        near = _core.nearest(clipped(boxes, self.size), ignored.boxes, ignored.crowd)[0] > 0.3
        return near | ~self.region.owns(self.in_source(boxes))


def _relit(pixels: Array, light: Array) -> Array:
    planes = pixels.transpose(2, 0, 1)
    if light.ndim == 2:
        return (pixels @ light.T if len(planes) == 3 else pixels).astype(np.float32).clip(0, 255)
    planes = np.multiply(
        planes, (light if len(planes) == 3 else light[1:2])[:, None, None], order="C"
    )
    return np.minimum(planes, 255, out=planes).transpose(1, 2, 0)


def training_images(
    regions: Sequence[Region],
    names: Sequence[str],
    rng: np.random.Generator,
    earlier: Sequence[TrainingImage] = (),
) -> list[TrainingImage]:
    """In random order. The groups that hold each class are dealt evenly among the folds.

    The groups of `earlier` images keep their folds.
    """
    if not regions:
        return []
    wholes = {source: source.truth(names) for source in {region.source for region in regions}}
    truths = [region.truth(wholes[region.source]) for region in regions]
    labels = [truth.labels[~truth.ignored] for truth in truths]
    counts = np.bincount(np.concatenate(labels), minlength=len(names))
    rarest = np.array([counts[own].min(initial=counts.sum() + 1) for own in labels])
    order = rng.permutation(len(regions))
    folds = {image.region.group: image.fold for image in earlier}
    for index in order[np.argsort(rarest[order], kind="stable")]:
        folds.setdefault(regions[index].group, len(folds) % FOLDS)
    return [
        TrainingImage(regions[i], truths[i], folds[regions[i].group], regions[i].size)
        for i in order
    ]


def balanced_order(strata: Array, rng: np.random.Generator) -> Array:
    """A random order, of whose start each stratum has a part that goes by the root of its count."""
    shuffled = rng.permutation(len(strata))
    grouped = shuffled[np.argsort(strata[shuffled], kind="stable")]
    _, firsts, counts = np.unique(strata[grouped], return_index=True, return_counts=True)
    ranks = np.arange(len(strata)) - firsts.repeat(counts) + 0.5
    return grouped[np.argsort(ranks / np.sqrt(counts.repeat(counts)), kind="stable")]


def balanced_objects(
    images: Sequence[TrainingImage], model: StarModel, rng: np.random.Generator
) -> list[tuple[TrainingImage, Array]]:
    """Every object's image and box, with rare classes and rare shapes early."""
    objects = Truth.join([image.truth[~image.truth.ignored] for image in images])
    owners = np.repeat(np.arange(len(images)), [len(image.truth.objects) for image in images])
    windows = np.array([component.window for component in model.components])
    ours, theirs = (
        np.log((b[:, 2] - b[:, 0]) / (b[:, 3] - b[:, 1])) for b in (objects.boxes, windows)
    )
    strata = objects.labels * len(windows) + np.abs(ours[:, None] - theirs).argmin(axis=1)
    return [(images[owners[i]], objects.boxes[i]) for i in balanced_order(strata, rng)]


def count_within(images: Sequence[TrainingImage], pixels: float) -> int:
    """How many of the first `images` have fewer pixels together."""
    return int(np.searchsorted(np.cumsum([math.prod(image.scaled) for image in images]), pixels))


def _working_mb(geometry: StarModel, images: int) -> float:
    """All that training needs beside cached pyramids, as measured with some room."""
    fixed = 560 if geometry.features.backbone_channels else 300
    windows = 1.3 * geometry.features.channels * (1 + len(geometry.components))
    return fixed + windows + 0.02 * images


class Examples:
    """Training images with their pyramids, of which as many are kept as fit in the budget.

    The `originals` are as the user gave them, at each angle that is searched, and come first.
    """

    def __init__(
        self,
        title: str,
        originals: list[TrainingImage],
        altered: list[TrainingImage],
        geometry: StarModel,
        options: TrainingOptions,
    ) -> None:
        self.given = [*originals, *altered]
        """The same as `images`, without their indices."""
        self.images = [replace(image, index=index) for index, image in enumerate(self.given)]
        self.title, self.originals = title, self.images[: len(originals)]
        self._geometry = _core.StarSearch(geometry)
        self._image_area = (
            options.images.usual_cells * geometry.features.unit(geometry.first_level) ** 2
        )
        self._pyramids: dict[tuple[int, bool], _core.Pyramid] = {}
        self._budget = (options.memory_mb - _working_mb(geometry, len(self.images))) * 2**20

    def map[Result](
        self,
        work: Callable[[TrainingImage, _core.Pyramid], Result],
        images: Sequence[TrainingImage],
        activity: str,
        objects_only: bool = False,
    ) -> Iterator[Result]:
        """`objects_only` leaves out the levels that are too fine for any of an image's objects."""

        def run(image: TrainingImage) -> tuple[TrainingImage, _core.Pyramid, Result]:
            if (pyramid := self._pyramids.get((image.index, objects_only))) is None:
                smallest = 0.6 * areas(image.truth.objects).min() ** 0.5 if objects_only else 0
                pyramid = self._geometry.pyramid(image.frame(), image.region.source.size, smallest)
            return image, pyramid, work(image, pyramid)

        _core.release_freed_memory()
        left = self._budget - sum(pyramid.nbytes for pyramid in self._pyramids.values())
        results = track(map_in_order(run, images), f"{self.title}: {activity}", len(images))
        for image, pyramid, result in results:
            if (image.index, objects_only) not in self._pyramids and pyramid.nbytes <= left:
                self._pyramids[image.index, objects_only] = pyramid
                left -= pyramid.nbytes
            yield result

    def affordable(self, images: Sequence[TrainingImage], count: int) -> int:
        """How many of the first `images` cost as much to search as `count` usual ones, or fewer."""
        return min(len(images), count, 2 + count_within(images[:count], count * self._image_area))

    def release(self, objects_only: bool = False) -> None:
        self._pyramids = {k: v for k, v in self._pyramids.items() if objects_only and not k[1]}
        _core.release_freed_memory()
