"""Training the edge head, which cpp/include/partwise/edges.h explains."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from partwise import _core
from partwise._util.arrays import Array, Columns
from partwise._util.progress import track
from partwise._util.threads import map_in_order
from partwise.data.boxes import clipped, sides
from partwise.detection.training.calibration import Calibrator, Found
from partwise.detection.training.examples import TrainingImage
from partwise.detection.training.options import EdgeOptions
from partwise.models.types import Convolution, EdgeHead

_OUTPUTS = 16
"""Eight are used. The core's loops take sixteen at a time."""


@dataclass(frozen=True, eq=False)
class Crops(Columns):
    cells: Array
    offsets: Array
    """That take each crop's box onto its object."""
    halves: Array


@dataclass(frozen=True, eq=False)
class EdgeFit:
    head: EdgeHead
    halves: list[EdgeHead]

    def out_of_fold(self, found: Found, images: Sequence[TrainingImage]) -> Found:
        return _moved(found, self.head.trust * _moves(found, images, self.halves))


def tighten(
    calibrator: Calibrator,
    found: Found,
    images: Sequence[TrainingImage],
    mirror: bool,
    options: EdgeOptions,
    rng: np.random.Generator,
) -> tuple[Found, EdgeFit | None]:
    """What is found out of fold, and a head that has learned from `images`, if that gains."""
    by_image = (_errors(calibrator.images[i], found[own]) for i, own in _by_region(found))
    errors = np.vstack([np.zeros((0, 4)), *by_image])
    if len(errors) < options.least_objects or np.abs(errors).mean() < options.least_error:
        return found, None
    objects = sum(len(image.truth.objects) for image in calibrator.images)
    crops = min(options.crops, options.crops_of_an_object * objects)
    trainer = EdgeTrainer(images, errors, mirror, replace(options, crops=crops), rng)
    moves = _moves(found, calibrator.images, trainer.halves)
    results = [_moved(found, trust * moves) for trust in options.trusts]
    before, *after = (calibrator.precisions(own).mean() for own in (found, *results))
    gain = max(after) - before + options.benefit_of_doubt
    if gain < max(options.least_gain, options.chance / math.sqrt(objects)):
        return found, None
    best = int(np.argmax(after))
    head = replace(trainer.finish(), trust=options.trusts[best])
    return results[best], EdgeFit(head, trainer.halves)


def _moved(found: Found, moves: Array) -> Found:
    return replace(found, boxes=found.boxes + moves).without_duplicates()


def _by_region(found: Found) -> list[tuple[int, Array]]:
    order = np.argsort(found.regions, kind="stable")
    regions, firsts = np.unique(found.regions[order], return_index=True)
    return list(zip(regions.tolist(), np.split(order, firsts)[1:], strict=True))


def _moves(found: Found, images: Sequence[TrainingImage], halves: list[EdgeHead]) -> Array:
    """Of each box, by the head that has not seen its image."""

    def move(group: tuple[int, Array]) -> Array:
        image = images[group[0]]
        boxes = found.boxes[group[1]] - np.tile(image.region.bounds[:2], 2)
        return _core.refine_edges(halves[_half_of(image)], image.frame(), boxes) - boxes

    groups, moves = _by_region(found), np.zeros_like(found.boxes)
    for (_, own), result in zip(groups, map_in_order(move, groups), strict=True):
        moves[own] = result
    return moves


def _errors(image: TrainingImage, found: Found) -> Array:
    """The offsets from the boxes that hit to their objects."""
    objects, found = image.region.in_source(image.truth.objects), found[found.margins > -0.5]
    overlaps, nearest = _core.nearest(found.boxes, objects)
    hit = overlaps >= 0.5
    return _core.box_offsets(found.boxes[hit], objects[nearest[hit]], np.zeros(hit.sum(), bool))


def _half_of(image: TrainingImage) -> int:
    return image.fold % 2


class EdgeTrainer:
    """Two heads each learn from half of the images, and are validated on the other half."""

    def __init__(
        self,
        images: Sequence[TrainingImage],
        errors: Array,
        mirror: bool,
        options: EdgeOptions,
        rng: np.random.Generator,
    ) -> None:
        """`errors` are the box offsets that the kernel stage leaves, which the crops imitate."""
        self._options, self._rng = options, rng
        # The deviations across and down. Those from the mean error mind stray boxes less.
        self._spreads = np.tile(1.25 * np.abs(errors).reshape(-1, 2).mean(axis=0), 2) + 0.005
        self._zoom = float(np.clip(1 + options.reach * self._spreads.mean(), *options.zooms))
        self._crops = self._cut(images, mirror)
        start = self._untrained()
        orders = [self._order(self._crops.halves != half, options.half_steps) for half in (0, 1)]
        # One fit can use more threads than two.
        each = map if _core.thread_count() > 2 else map_in_order
        self.halves = list(each(lambda own: self._fit(start, own), orders))
        """Each has not seen the half with its index."""

    def finish(self) -> EdgeHead:
        everything = np.ones(len(self._crops), bool)
        return self._fit(self.halves[0], self._order(everything, self._options.whole_steps))

    def _cut(self, images: Sequence[TrainingImage], mirror: bool) -> Crops:
        options, seed = self._options, int(self._rng.integers(2**32))
        images = [image for image in images if len(image.truth.objects)]
        objects = np.array([len(image.truth.objects) for image in images])
        counts = np.diff(np.ceil(np.r_[0, objects.cumsum()] * options.crops / objects.sum()))
        images, counts = list(compress(images, counts)), counts[counts > 0]
        # Only copies are mirrored, so that a backbone's maps of the user's own images serve again.
        flips = (
            (self._rng.random(len(images)) < 0.5) & mirror & [i.light is not None for i in images]
        )

        def cut(index: int) -> Crops:
            own = np.random.default_rng([seed, index])
            return self._crops_of(images[index], int(counts[index]), flips[index], own)

        crops = map_in_order(cut, range(len(images)))
        return Crops.join(list(track(crops, "edges", len(images), 0.3)))

    def _crops_of(
        self, image: TrainingImage, count: int, mirrored: bool, rng: np.random.Generator
    ) -> Crops:
        options, never = self._options, np.zeros(count, bool)
        targets = np.resize(rng.permutation(image.truth.objects), (count, 4))
        if mirrored:
            targets[:, ::2] = image.size[0] - targets[:, 2::-2]
        jitter = rng.normal(0, self._spreads, (count, 4)) * rng.uniform(*options.jitter, (count, 1))
        boxes = clipped(_core.apply_offsets(targets, jitter.clip(-0.35, 0.35), never), image.size)
        usable = (sides(boxes) > 0).all(axis=1)
        cells = _core.edge_crops(image.frame(mirrored), boxes[usable], options.grid, self._zoom)
        offsets = _core.box_offsets(boxes, targets, never)[usable].astype(np.float32)
        return Crops(cells, offsets, np.full(len(cells), _half_of(image)))

    def _untrained(self) -> EdgeHead:
        options = self._options
        sample = self._crops.cells[:: 1 + len(self._crops) // 100]
        sample = sample.reshape(len(sample) * options.grid**2, -1).astype(np.float32)

        def layer(inputs: int, outputs: int, gain: float, dilation: int = 0) -> Convolution:
            rows = inputs * (9 if dilation else 1)
            weights = self._rng.normal(0, gain / math.sqrt(rows), (rows, outputs))
            return Convolution(weights.astype(np.float32), np.zeros(outputs, np.float32), dilation)

        layers = (
            layer(sample.shape[1], options.width, 1),
            *(layer(options.width, options.width, 0.7, own) for own in options.dilations),
            layer(options.width, _OUTPUTS, 0.1),
        )
        scale: Array = 1 / (sample.std(axis=0) + options.least_spread)
        return EdgeHead(options.grid, self._zoom, sample.mean(axis=0), scale, layers)

    def _order(self, used: Array, steps: float) -> list[int]:
        own = np.flatnonzero(used)
        count = int(steps * len(self._crops)) if len(own) else 0
        rounds = [self._rng.permutation(own) for _ in range(1 + count // max(len(own), 1))]
        return np.concatenate(rounds)[:count].tolist()

    def _fit(self, head: EdgeHead, order: list[int]) -> EdgeHead:
        fitted = _core.fit_edge_head(
            head, self._crops.cells, self._crops.offsets, order, self._options
        )
        pairs = zip(fitted, head.layers, strict=True)
        return replace(head, layers=tuple(Convolution(*new, old.dilation) for new, old in pairs))
