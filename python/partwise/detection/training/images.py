"""The training images as all classes share them: checked, shrunk, and through the backbone."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from partwise import _core
from partwise._util.arrays import Array
from partwise._util.clusters import portable
from partwise._util.disk_cache import DiskCache
from partwise._util.progress import track
from partwise._util.threads import map_in_order
from partwise.backbones.backbone import open_network
from partwise.data.boxes import areas, clipped, is_usable
from partwise.data.dataset import Dataset
from partwise.data.sample import Sample
from partwise.detection.training.options import TrainingOptions
from partwise.detection.training.shapes import blank_model
from partwise.errors import PartwiseError
from partwise.images.intensity import learn_range
from partwise.images.photos import fingerprints, photo_numbers, short_name
from partwise.images.pixels import Deferred, ImageLike, ReadOptions, read_pixels
from partwise.learning.embedding import fit_embedding
from partwise.models.embedding import Embedding

Size = tuple[int, int]


@dataclass(frozen=True, eq=False)
class SourceImage:
    """One of the user's images."""

    sample: Sample
    usable: Array
    """Whether each box has an area."""
    size: Size
    name: str
    photo: int
    backbone_map: Callable[[], Array] | None = None

    @property
    def image(self) -> ImageLike:
        return self.sample.image


@dataclass(frozen=True, eq=False)
class TrainingSet:
    images: list[SourceImage]
    options: TrainingOptions
    reading: ReadOptions
    shrink: int
    """Octaves by which the images and boxes are smaller than the user's."""
    stretch: int
    embedding: Embedding | None
    fingerprints: Array
    point_size: float | None


def prepare(
    data: Dataset, sizes: list[Size], labels: list[str], options: TrainingOptions
) -> TrainingSet:
    if options.stretch and (len(set(sizes)) > 1 or sizes[0][0] != sizes[0][1]):
        raise PartwiseError(
            f"{data.source}: --stretch is for images that were all stretched to one square, "
            "and these were not; leave it out"
        )
    originals = [sample.image for sample in data]
    reading, photos = learn_range(originals, data.reading), photo_numbers(originals)
    images = [
        SourceImage(
            replace(sample, image=reading.of(portable(sample.image))),
            is_usable(sample.boxes, size),
            size,
            short_name(sample.image, index),
            photos[index],
        )
        for index, (sample, size) in enumerate(zip(data, sizes, strict=True))
    ]
    blanks = [blank_model(np.vstack(_objects(images, [label])), options.shapes) for label in labels]
    shrink = max(0, min(blank.first_level // blank.features.interval for blank in blanks))
    images, embedding = _checked_and_shrunk(images, 2**shrink), None
    if options.backbone is not None:
        images, embedding = _through_backbone(images, labels, options)
    return TrainingSet(
        images=images,
        options=replace(options, backbone=None),
        reading=reading,
        shrink=shrink,
        stretch=sizes[0][0] if options.stretch else 0,
        embedding=embedding,
        fingerprints=fingerprints(originals),
        point_size=data.point_size and float(data.point_size),
    )


def _objects(images: list[SourceImage], labels: list[str]) -> list[Array]:
    return [
        clipped(image.sample.boxes, image.size)[
            image.usable & ~image.sample.ignored & np.isin(image.sample.labels, labels)
        ]
        for image in images
    ]


def _checked_and_shrunk(images: list[SourceImage], factor: int) -> list[SourceImage]:
    """Decodes every image, so that a damaged one is reported before the long work."""
    cache = DiskCache()

    def shrunk(image: SourceImage) -> SourceImage:
        pixels = read_pixels(image.image)
        if factor == 1:
            return image
        width, height = (max(1, int(side / factor + 0.5)) for side in image.size)
        small = np.rint(_core.resize(pixels, width, height)).astype(np.uint8).transpose(1, 2, 0)
        boxes = image.sample.boxes * np.tile(np.divide((width, height), image.size), 2)
        sample = replace(image.sample, image=Deferred(cache.put(small)), boxes=boxes)
        return replace(image, sample=sample, size=(width, height))

    return list(track(map_in_order(shrunk, images), "reading images", len(images)))


def _through_backbone(
    images: list[SourceImage], labels: list[str], options: TrainingOptions
) -> tuple[list[SourceImage], Embedding]:
    def fractions(chosen: list[str]) -> list[Array]:
        pairs = zip(_objects(images, chosen), images, strict=True)
        return [boxes / np.tile(image.size, 2) for boxes, image in pairs]

    small = min(np.quantile(areas(np.vstack(fractions([label]))), 0.25) ** 0.5 for label in labels)
    embedding, results = fit_embedding(
        open_network(options.backbone),
        [image.image for image in images],
        int(
            np.clip(
                112 * round(options.images.small_object / small / 112),
                *options.images.network_sides,
            )
        ),
        np.random.default_rng(options.seed),
        fractions(labels),
        options.stretch,
    )
    pairs = zip(images, results, strict=True)
    return [replace(image, backbone_map=result.cells) for image, result in pairs], embedding
