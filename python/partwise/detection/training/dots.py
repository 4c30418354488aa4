"""The size of the boxes that dots stand for, by validation.

A box that is too small shows too little of its object, and one that is too large shows it too
coarsely, among its neighbours. Either way it is hard to tell from the boxes that miss.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from partwise import _core
from partwise._util.arrays import Size
from partwise._util.progress import track
from partwise.data.boxes import are_dots, around_dots
from partwise.data.dataset import Dataset
from partwise.data.sample import Sample
from partwise.detection.training.images import SourceImage
from partwise.detection.training.options import TrainingOptions
from partwise.detection.training.patches import sample_patches
from partwise.detection.training.symmetry import describe, folds_of, validation_error
from partwise.images.intensity import learn_range
from partwise.images.pixels import Deferred, read_pixels
from partwise.learning.bandwidths import fit_term

_SIZES = 2 ** np.arange(2.5, 10, 0.5)
_MOST_IMAGES, _MOST_PIXELS = 60, 40e6
_RISE = 1.3
"""Once the error has grown so much the search ends. Far beyond, too few misses fit in an image."""


def dotted_classes(data: Dataset, names: Sequence[str]) -> list[str]:
    """Those of `names` that are mostly marked by dots. In other classes, a dot is a stray click."""
    labels = np.concatenate([np.zeros(0, object), *(sample.labels for sample in data)])
    dots = are_dots(np.vstack([np.zeros((0, 4)), *(sample.boxes for sample in data)]))
    return [name for name in names if 2 * dots[labels == name].sum() > (labels == name).sum()]


def with_point_size(data: Dataset, side: float) -> Dataset:
    samples = [replace(sample, boxes=around_dots(sample.boxes, side)) for sample in data]
    return replace(data, samples=samples, point_size=side)


def choose_point_size(
    data: Dataset, sizes: list[Size], names: list[str], options: TrainingOptions
) -> float:
    images, errors = _some_images(data, sizes, names, options.seed), list[float]()
    tried = _SIZES[: max(np.searchsorted(_SIZES, 0.8 * min(min(i.size) for i in images)), 1)]
    for side in track(tried, "sizing the dots", len(tried), 0.05):
        errors.append(_error(images, side, options))
        if errors[-1] > _RISE * min(errors):
            break
    best = int(np.argmin(errors))
    if not 0 < best < len(errors) - 1:
        return round(float(tried[best]))
    # The lowest point of the parabola through the best size and its neighbours.
    before, at, after = np.log(errors[best - 1 : best + 2])
    return round(float(tried[best] * 2 ** ((before - after) / (before - 2 * at + after) / 4)))


def _some_images(
    data: Dataset, sizes: list[Size], names: list[str], seed: int | None
) -> list[SourceImage]:
    """Decoded, since each size reads them again, and with only the dots of those classes."""
    reading = learn_range([sample.image for sample in data], data.reading)
    images, pixels = list[SourceImage](), 0
    for index in np.random.default_rng(seed).permutation(len(data)).tolist():
        sample = data[index]
        dots = sample.boxes[np.isin(sample.labels, names) & are_dots(sample.boxes)]
        if len(dots) and len(images) < _MOST_IMAGES and pixels < _MOST_PIXELS:
            decoded = Deferred(read_pixels(reading.of(sample.image)).view)
            own = replace(Sample.of(decoded, dots, "dot"), finished=sample.finished)
            images.append(SourceImage(own, sizes[index], "", index, group=index))
            pixels += math.prod(sizes[index])
    return images


def _error(images: list[SourceImage], side: float, options: TrainingOptions) -> float:
    """As a fraction of the error of always guessing the mean."""
    rng = np.random.default_rng(options.seed)
    boxed = [
        replace(i, sample=replace(i.sample, boxes=around_dots(i.sample.boxes, side)))
        for i in images
    ]
    patches = sample_patches(boxed, ["dot"], options.families, rng)
    features, targets = describe(patches.pixels), patches.labels[:, None] == 0
    if targets.all():
        return 1.0
    term, centred = fit_term(features, "rbf", 1, rng, sharpness=3), features - features.mean(axis=0)
    gram = _core.StructureKernel([term], centred)(centred)
    return validation_error(gram, targets, folds_of(patches)) / float(targets.var())
