"""Cut-out objects and background, from which training learns what kind of task it has."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from partwise import _core
from partwise._util.arrays import Array, Columns
from partwise._util.threads import map_in_order
from partwise.data.boxes import areas, sides
from partwise.detection.evaluation import Truth
from partwise.detection.training.images import SourceImage
from partwise.detection.training.options import FamilyOptions
from partwise.images.pixels import read_pixels

SIDE, CELL = 54, 6
_CONTEXT = 1.5
BACKGROUND = -1


@dataclass(frozen=True, eq=False)
class Patches(Columns):
    pixels: Array
    """Squares with the area of the box and its surroundings, in grey or colour."""
    labels: Array
    origins: Array
    """The class of the object that each was cut at or near."""
    groups: Array


def sample_patches(
    images: Sequence[SourceImage],
    names: Sequence[str],
    options: FamilyOptions,
    rng: np.random.Generator,
) -> Patches:
    """With each object come up to three boxes that miss: anywhere, beside it, and within it."""
    truths = [image.truth(names) for image in images]
    labels = np.concatenate([truth.labels[~truth.ignored] for truth in truths])
    counts = np.maximum(np.bincount(labels, minlength=len(names)), 1)
    chances = np.clip(options.patches / len(counts), *options.patches_of_a_class) / counts
    tasks = []
    for image, truth in zip(images, truths, strict=True):
        own = truth[~truth.ignored & (rng.random(len(truth)) < chances[truth.labels])]
        extents, count = sides(own.boxes), len(own)
        corners = [
            rng.uniform(size=(count, 2)) * (image.size - extents),
            *(own.boxes[:, :2] + extents * rng.uniform(-0.8, 0.8, (2, count, 2))),
        ]
        misses = np.vstack([np.hstack([c, c + extents]) for c in corners])
        misses[2 * count :] += np.hstack([extents, -extents]) / 4
        clear = _core.nearest(misses, truth.boxes, truth.crowd)[0] < 0.35
        clear &= image.sample.covers(misses)
        if count:
            tasks.append((image, own, misses[clear], np.tile(own.labels, 3)[clear]))

    def cut(task: tuple[SourceImage, Truth, Array, Array]) -> Patches:
        image, own, misses, origins = task
        pixels, boxes = read_pixels(image.image), np.vstack([own.boxes, misses])
        labels = np.r_[own.labels, np.full(len(misses), BACKGROUND)]
        squares = np.array([_square(pixels, box) for box in boxes])
        return Patches(
            squares, labels, np.r_[own.labels, origins], np.full(len(boxes), image.group)
        )

    return Patches.join(list(map_in_order(cut, tasks)))


def _square(pixels: Array, box: Array) -> Array:
    reach = _CONTEXT * np.sqrt(areas(box[None])[0]) / 2 + 0.5
    step = 1 + int(reach / SIDE / 2)
    columns, rows = (
        np.arange(round(middle - reach), round(middle + reach), step).clip(0, length - 1)
        for middle, length in zip((box[:2] + box[2:]) / 2, pixels.shape[1::-1], strict=True)
    )
    square = _core.resize(pixels[rows[:, None], columns], SIDE, SIDE).transpose(1, 2, 0)
    return np.broadcast_to(np.rint(square).astype(np.uint8), (SIDE, SIDE, 3))
