"""Altered copies of the training images, which show what the user's own leave out."""

import math
from dataclasses import replace
from itertools import cycle, islice

import numpy as np

from partwise import _core
from partwise._util.arrays import Array
from partwise.data.boxes import areas, window_around
from partwise.detection.training.examples import TrainingImage, balanced_objects, count_within
from partwise.detection.training.options import CopyOptions
from partwise.detection.training.regions import within
from partwise.models.types import StarModel

GREY = np.array([[0.299, 0.587, 0.114]], np.float32)


def make_copies(
    images: list[TrainingImage],
    model: StarModel,
    quarter_turns: bool,
    rotations: int,
    options: CopyOptions,
    rng: np.random.Generator,
) -> list[TrainingImage]:
    """In other light and at other sizes. Some are shrunk until an object is rigid."""
    objects = balanced_objects(images, model, rng)
    pieces = (
        math.prod(image.size) / _side(model, options) ** 2 for image in {i for i, _ in objects}
    )
    sources = min(sum(max(round(own), 1) for own in pieces), len(objects))
    wanted = options.turned_objects if quarter_turns else options.objects
    count = np.clip(sources * np.clip(wanted / len(objects), *options.per_image), *options.count)
    quartiles = np.quantile(np.log2(areas(np.array([box for _, box in objects]))) / 2, [0.25, 0.75])
    copies, spread = [], float(np.ptp(quartiles) / options.variety)
    variety = min(max(spread**2, options.least_variety), 1)
    for number, (image, box) in enumerate(islice(cycle(objects), int(count))):
        zoom, stretch, lean = (
            variety * rng.uniform(-1, 1, 3) * (options.octaves, options.stretch, options.lean)
        )
        if rotations > 1:  # An object may lie halfway between two of the angles searched.
            lean = rng.uniform(-1, 1) * min(180 / rotations, 2 * options.lean)
        scale = 2**zoom
        if number % options.shrunk_every == 1:
            target = model.min_size * 2 ** rng.uniform(0, 1)
            scale = min(scale, target / math.sqrt(areas(box[None])[0]))
        copy = image if image.angle else _around(image, box, _side(model, options) / scale)
        scales = scale * 2 ** (stretch * np.array([0.5, -0.5]))
        scales = np.full(2, scale) if image.angle else scales
        scaled = tuple(np.maximum(np.rint(copy.scaled * scales), 1).astype(int).tolist())
        boxes, angle = copy.truth.boxes * np.tile(np.divide(scaled, copy.scaled), 2), copy.angle
        if not image.angle:
            angle = 90.0 * rng.integers(4) * quarter_turns + lean * (abs(lean) > 3)
            boxes = _core.rotate_boxes(boxes, scaled[0], scaled[1], angle)
        small = areas(boxes) < (0.75 * model.min_size) ** 2
        truth = replace(copy.truth, boxes=boxes, ignored=copy.truth.ignored | small)
        light = _light(number, options, rng)
        copies.append(replace(copy, truth=truth, scaled=scaled, angle=angle, light=light))
    return copies


def at_usual_cost(
    some: list[TrainingImage], copies: list[TrainingImage], options: CopyOptions
) -> list[TrainingImage]:
    """The first of `some`, which cost little more to search than as many usual `copies`."""
    usual = float(np.median([math.prod(image.scaled) for image in copies]))
    return some[: max(count_within(some, options.quick_cost * len(some) * usual), 1)]


def _side(model: StarModel, options: CopyOptions) -> float:
    return math.sqrt(options.cells) * model.features.unit(model.first_level)


def _around(image: TrainingImage, box: Array, side: float) -> TrainingImage:
    """A piece of a large image, since its background has been seen."""
    bounds = window_around(box, side, 2, image.size)
    truth, extent = within(image.truth, bounds), bounds[2:] - bounds[:2]
    return replace(image, truth=truth, scaled=tuple(extent.tolist()), crop=tuple(bounds.tolist()))


def _light(number: int, options: CopyOptions, rng: np.random.Generator) -> Array:
    if number % options.grey_every == options.grey_every - 1:
        return GREY
    warmth, tint = rng.uniform(-1, 1, 2) * options.white_balance
    gains = rng.uniform(*options.brightness) * np.exp([warmth / 2, tint / 4, -warmth])
    return gains.astype(np.float32)


def make_close_ups(
    images: list[TrainingImage], model: StarModel, options: CopyOptions, seed: int | None
) -> list[TrainingImage]:
    """Enlarged crops, as background only.

    A photo with more pixels than the training images shows specks and textures at sizes that no
    search of those images reaches, and some of them look like the object. The more alike in
    size the objects are, the more a model leans on size, and the more close-ups it needs.
    """
    small, large = np.quantile(areas(np.vstack([s.truth.objects for s in images])), [0.1, 0.9])
    pieces = sum(max(round(math.prod(i.size) / _side(model, options) ** 2), 1) for i in images)
    count = math.ceil(np.clip(4 * small / large, *options.close_ups_per_image) * pieces)
    # Families get the same ones where they can, which then go through a backbone only once.
    rng, side = np.random.default_rng(seed), 2 ** round(math.log2(_side(model, options)))
    ordered = sorted(images, key=lambda one: (one.region.source.number, *one.region.bounds))
    close_ups = []
    for index in islice(cycle(rng.permutation(len(images))), min(count, options.most_close_ups)):
        image = ordered[index]
        size, zoom = np.array(image.size), rng.uniform(3, 4)
        extent = np.maximum(np.minimum(size, side) / zoom, 1).astype(int)
        corner = rng.integers(size - extent + 1)
        bounds, scaled = np.r_[corner, corner + extent], np.rint(extent * zoom).astype(int)
        truth = within(image.truth, bounds)
        truth = replace(truth, boxes=truth.boxes * zoom, ignored=np.ones(len(truth), bool))
        piece = replace(
            image, truth=truth, scaled=tuple(scaled.tolist()), crop=tuple(bounds.tolist())
        )
        close_ups.append(replace(piece, close_up=True))
    return close_ups
