"""The training images as all classes share them: checked, shrunk, and with any backbone."""

import math
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import compress, count
from typing import Self

import numpy as np

from partwise import _core
from partwise._util.arrays import Array, Size
from partwise._util.clusters import is_distributing, portable
from partwise._util.disk_cache import DiskCache
from partwise._util.progress import track
from partwise._util.threads import map_in_order
from partwise.backbones.backbone import open_network
from partwise.data.boxes import LEAST_SIDE, clipped, is_usable
from partwise.data.dataset import Dataset
from partwise.data.groups import SampleGroups, named_groups, thumbnail
from partwise.data.sample import Sample
from partwise.detection.evaluation import Truth
from partwise.detection.training.backbone import TrainingBackbone, choose_scale, fit_embedding
from partwise.detection.training.options import ImageOptions, TrainingOptions
from partwise.detection.training.shapes import blank_model
from partwise.errors import PartwiseError
from partwise.images.intensity import learn_range
from partwise.images.photos import fingerprints, number_in_order, short_name
from partwise.images.pixels import Deferred, ImageLike, ReadOptions, file_of, is_grey, read_pixels
from partwise.images.windows import Window
from partwise.models.types import Family, StarModel


@dataclass(frozen=True, eq=False)
class SourceImage:
    """One of the user's images."""

    sample: Sample
    size: Size
    path: str
    """Empty for an image in memory."""
    position: int
    """In the data set that it came from."""
    number: int = 0
    """Among the images that are trained on."""
    thumbnail: Array | None = None
    group: int = 0
    """Equal for images that must share a fold."""
    reduction: int = 1
    """How many times smaller it is than the user's."""
    backbone: TrainingBackbone | None = None
    corner: tuple[int, ...] = (0, 0)
    """Of a huge image's piece, in the file's pixels."""
    decoded: Deferred | None = None

    @property
    def name(self) -> str:
        return short_name(self.path, self.position)

    @property
    def image(self) -> ImageLike:
        return self.decoded or self.sample.image

    def truth(self, names: Sequence[str]) -> Truth:
        """Its usable boxes of those classes, within the image."""
        truth = Truth.of(self.sample, names)
        usable = is_usable(truth.boxes, self.size, LEAST_SIDE / self.reduction)
        return replace(truth, boxes=clipped(truth.boxes, self.size))[usable]


@dataclass(frozen=True, eq=False)
class TrainingSet:
    images: list[SourceImage]
    options: TrainingOptions
    reading: ReadOptions
    shrink: int
    """Octaves by which the images and boxes are smaller than the user's."""
    stretch: int
    backbone: TrainingBackbone | None
    fingerprints: Array
    point_size: float | None
    in_colour: bool

    def blank_model(
        self, truths: Iterable[tuple[Truth, Size]], quarter_turns: bool, hog: bool = True
    ) -> StarModel:
        min_size, shapes = self.options.min_size, self.options.shapes
        if self.backbone:
            channels = min(len(self.backbone.embedding.basis), self.options.network.channels[0])
            features = replace(shapes.features, backbone_channels=channels, hog=hog)
            shapes = replace(shapes, features=features)
        model = blank_model(
            truths,
            shapes,
            min_size and min_size / 2**self.shrink,
            quarter_turns,
        )
        side = float(np.quantile([math.sqrt(math.prod(image.size)) for image in self.images], 0.1))
        return model if min_size else replace(model, image_side=side)

    def with_changes(
        self, data: Dataset, sizes: list[Size], numbers: dict[int, int], prints: Array
    ) -> Self:
        """The samples at the indices `numbers` replace the images with those numbers, or follow."""
        new = _checked_and_shrunk(_sources(data, sizes, self.reading, numbers), 2**self.shrink)
        by_number = dict(enumerate(self.images))
        for image, number in zip(new, numbers.values(), strict=True):
            group = by_number[number].group if number in by_number else -1
            by_number[number] = replace(image, number=number, group=group, backbone=self.backbone)
        images = list(by_number.values())
        # The earlier images keep their groups, and so their folds.
        groups: dict[int, int] = {}
        unused = count(1 + max(image.group for image in self.images))
        for image, own in zip(images, _groups(images, data.group).numbers.tolist(), strict=True):
            if image.group < 0:
                image = replace(image, group=groups[own] if own in groups else next(unused))
                images[image.number] = image
            groups.setdefault(own, image.group)
        return replace(self, images=images, fingerprints=prints)

    def for_originals(self, family: Family) -> Family:
        """A family that was trained on these images, as it must be for the user's own."""
        star, kernel, factor = family.star, family.kernel, 2**self.shrink
        features = replace(star.features, shrink=self.shrink)
        if kernel and kernel.support_boxes is not None:
            kernel = replace(kernel, support_boxes=kernel.support_boxes * factor)
        embedding = self.backbone.embedding if self.backbone else None
        return replace(
            family,
            embedding=embedding and replace(embedding, scale=embedding.scale / factor),
            star=replace(star, features=features, image_side=star.image_side * factor),
            kernel=kernel,
            stretch=self.stretch,
            reading=self.reading,
            trained_on=self.fingerprints,
            point_size=self.point_size,
        )


def prepare(
    data: Dataset, sizes: list[Size], labels: list[str], options: TrainingOptions
) -> TrainingSet:
    if options.stretch and (len(set(sizes)) > 1 or sizes[0][0] != sizes[0][1]):
        raise PartwiseError(
            f"{data.source}: --stretch is for images that were all stretched to one square, "
            "and these were not; leave it out"
        )
    originals = [sample.image for sample in data]
    named_groups(originals, data.group)  # A wrong pattern shows before the images are read.
    reading = learn_range(originals, data.reading)
    images = _sources(data, sizes, reading, range(len(data)))
    blanks = (
        blank_model(((i.truth([label]), i.size) for i in images), options.shapes, options.min_size)
        for label in labels
    )
    octaves = (
        blank.first_level // blank.features.interval + blank.features.fine_octaves
        for blank in blanks
    )
    shrink = max(0, min(octaves))
    network, backbone = None if options.backbone is None else open_network(options.backbone), None
    if network:
        scale = choose_scale(Truth.join(_objects(images, labels)), network.habits)
        shrink = min(shrink, max(0, math.floor(-math.log2(scale))))
    images = _checked_and_shrunk(images, 2**shrink, _pixels_to_keep(options.images))
    groups = _groups(images, data.group)
    distinct, in_order = groups.distinct(), number_in_order(groups.numbers.tolist())
    # Repeats would only weigh their photo more. They stay if a class cannot do without them.
    counts = Counter(label for i in distinct for label in images[i].sample.labels)
    if min(counts[label] for label in labels) < options.images.least_boxes:
        distinct = list(range(len(images)))
    images = [replace(images[i], number=n, group=int(in_order[i])) for n, i in enumerate(distinct)]
    some = images[:: 1 + len(images) // 20]
    if network:
        pairs = zip(images, _objects(images, labels), strict=True)
        views = [(image.image, image.size, own.boxes) for image, own in pairs]
        rng = np.random.default_rng(options.seed)
        embedding = fit_embedding(network, views, scale * 2**shrink, options.network, rng)
        backbone = TrainingBackbone(embedding, options.backbone, network)
        images = [replace(image, backbone=backbone) for image in images]
    return TrainingSet(
        images=images,
        options=replace(options, backbone=None),
        reading=reading,
        shrink=shrink,
        stretch=sizes[0][0] if options.stretch else 0,
        backbone=backbone,
        fingerprints=fingerprints(originals),
        point_size=data.point_size and float(data.point_size),
        in_colour=sum(is_grey(read_pixels(image.image)) for image in some) < 0.2 * len(some),
    )


def _sources(
    data: Dataset, sizes: list[Size], reading: ReadOptions, indices: Iterable[int]
) -> list[SourceImage]:
    def source(index: int) -> SourceImage:
        image = data[index].image
        corner = image.bounds[:2] if isinstance(image, Window) else (0, 0)
        sample = replace(data[index], image=reading.of(portable(image)))
        return SourceImage(sample, sizes[index], file_of(image), index, corner=corner)

    return list(map(source, indices))


def _groups(images: list[SourceImage], pattern: str | None) -> SampleGroups:
    named = named_groups([image.path for image in images], pattern)
    thumbnails = np.array([image.thumbnail for image in images])
    return SampleGroups([image.sample for image in images], named, shrunk=thumbnails)


def _objects(images: list[SourceImage], labels: list[str]) -> list[Truth]:
    return [truth[~truth.ignored] for truth in (image.truth(labels) for image in images)]


def _pixels_to_keep(options: ImageOptions) -> int:
    """A quarter of the free space at most, for RGB in floats. Workers read the files themselves."""
    free = shutil.disk_usage(tempfile.gettempdir()).free
    return 0 if is_distributing() else min(options.kept_pixels, free // (4 * 12))


def _checked_and_shrunk(
    images: list[SourceImage], factor: int, kept_pixels: int = 0
) -> list[SourceImage]:
    """Decodes every image, so that a damaged one is reported before the long work."""
    cache, totals = DiskCache(), np.cumsum([math.prod(image.size) for image in images])
    kept = {image for image in compress(images, totals <= kept_pixels) if image.path}

    def shrunk(image: SourceImage) -> SourceImage:
        pixels = read_pixels(image.image)
        if factor == 1:
            decoded = Deferred(cache.put(pixels)) if image in kept else None
            return replace(image, thumbnail=thumbnail(pixels), decoded=decoded)
        width, height = (max(1, int(side / factor + 0.5)) for side in image.size)
        small = np.rint(_core.resize(pixels, width, height)).astype(np.uint8).transpose(1, 2, 0)
        sample = image.sample.scaled(np.divide((width, height), image.size))
        sample, size = replace(sample, image=Deferred(cache.put(small))), (width, height)
        return replace(
            image, sample=sample, size=size, reduction=factor, thumbnail=thumbnail(small)
        )

    return list(track(map_in_order(shrunk, images), "reading images", len(images), 0.03))
