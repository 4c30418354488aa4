"""The training images as all classes share them: checked, shrunk, and through the backbone."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from partwise import _core
from partwise.arrays import Array
from partwise.data.boxes import areas, clipped, is_usable
from partwise.data.dataset import Dataset, Sample
from partwise.data.images import Deferred, ImageLike, Reading, read_pixels
from partwise.data.intensity import learn_reading
from partwise.data.photos import fingerprints, photo_numbers, short_name
from partwise.detection.training.options import Options
from partwise.detection.training.shapes import blank_model
from partwise.errors import PartwiseError
from partwise.models.embedding import Embedding
from partwise.progress import track
from partwise.runtime import map_in_order
from partwise.shelf import Shelf
from partwise.spreading import portable

Size = tuple[int, int]
_NETWORK_SIDES = (448, 1344)
_SMALL_OBJECT = 28
"""Pixels that a small object should have for the network: two tokens."""


@dataclass(frozen=True, eq=False)
class TrainingImage:
    sample: Sample
    usable: Array
    """Whether each box has an area."""
    size: Size
    name: str
    photo: int
    supplied: Callable[[], Array] | None = None

    @property
    def image(self) -> ImageLike:
        return self.sample.image


@dataclass(frozen=True, eq=False)
class TrainingSet:
    images: list[TrainingImage]
    options: Options
    reading: Reading
    shrink: int
    """Octaves by which the images and boxes are smaller than the user's."""
    stretch: int
    embedding: Embedding | None
    fingerprints: Array
    point_size: float | None


def prepare(data: Dataset, sizes: list[Size], labels: list[str], options: Options) -> TrainingSet:
    if options.stretch and (len(set(sizes)) > 1 or sizes[0][0] != sizes[0][1]):
        raise PartwiseError(
            f"{data.source}: --stretch is for images that were all stretched to one square, "
            "and these were not; leave it out"
        )
    originals = [sample.image for sample in data]
    reading, photos = learn_reading(originals, data.reading), photo_numbers(originals)
    images = [
        TrainingImage(
            replace(sample, image=reading.of(portable(sample.image))),
            is_usable(sample.boxes, size),
            size,
            short_name(sample.image, index),
            photos[index],
        )
        for index, (sample, size) in enumerate(zip(data, sizes, strict=True))
    ]
    blanks = [blank_model(np.vstack(_objects(images, [label]))) for label in labels]
    shrink = max(0, min(blank.first_level // blank.features.interval for blank in blanks))
    images, embedding = _checked_and_shrunk(images, 2**shrink), None
    if options.backbone is not None:
        images, embedding = _through_backbone(images, labels, options)
    return TrainingSet(
        images,
        replace(options, backbone=None),
        reading,
        shrink,
        sizes[0][0] if options.stretch else 0,
        embedding,
        fingerprints(originals),
        data.point_size and float(data.point_size),
    )


def _objects(images: list[TrainingImage], labels: list[str]) -> list[Array]:
    return [
        clipped(image.sample.boxes, image.size)[
            image.usable & ~image.sample.ignored & np.isin(image.sample.labels, labels)
        ]
        for image in images
    ]


def _checked_and_shrunk(images: list[TrainingImage], factor: int) -> list[TrainingImage]:
    """Decodes every image, so that a damaged one is reported before the long work."""
    shelf = Shelf()

    def shrunk(image: TrainingImage) -> TrainingImage:
        pixels = read_pixels(image.image)
        if factor == 1:
            return image
        width, height = (max(1, int(side / factor + 0.5)) for side in image.size)
        small = np.rint(_core.resize(pixels, width, height)).astype(np.uint8).transpose(1, 2, 0)
        boxes = image.sample.boxes * np.tile(np.divide((width, height), image.size), 2)
        sample = replace(image.sample, image=Deferred(shelf.put(small)), boxes=boxes)
        return replace(image, sample=sample, size=(width, height))

    return list(track(map_in_order(shrunk, images), "reading images", len(images)))


def _through_backbone(
    images: list[TrainingImage], labels: list[str], options: Options
) -> tuple[list[TrainingImage], Embedding]:
    from partwise.backbones.backbone import open_network
    from partwise.backbones.fitting import fit_embedding

    def shares(chosen: list[str]) -> list[Array]:
        pairs = zip(_objects(images, chosen), images, strict=True)
        return [boxes / np.tile(image.size, 2) for boxes, image in pairs]

    small = min(np.quantile(areas(np.vstack(shares([label]))), 0.25) ** 0.5 for label in labels)
    embedding, results = fit_embedding(
        open_network(options.backbone),
        [image.image for image in images],
        int(np.clip(112 * round(_SMALL_OBJECT / small / 112), *_NETWORK_SIDES)),
        np.random.default_rng(options.random_state),
        shares(labels),
        options.stretch,
    )
    pairs = zip(images, results, strict=True)
    return [replace(image, supplied=result.cells) for image, result in pairs], embedding
