"""Labelled regions: the pieces of the user's images that training works on.

An image is one region, unless its features would not fit in memory, or there are too few photos to
fill the folds. Then it is cut into a grid. Each region has a rim of its neighbours' pixels, so that
an object on a border is seen whole; it belongs to the region that holds its centre. Of an image
that is partly labelled, only the pieces with labels are taken.
"""

import math
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, product

import numpy as np

from partwise._util.arrays import Array, Size
from partwise._util.disk_cache import DiskCache
from partwise.data.boxes import centred_in, clipped, sides
from partwise.detection.evaluation import Truth
from partwise.detection.training.images import SourceImage
from partwise.detection.training.options import ImageOptions
from partwise.images.pixels import Deferred, ImageLike, read_pixels

_OUTWARDS = np.array([-1, -1, 1, 1])


@dataclass(frozen=True, eq=False)
class Region:
    source: SourceImage
    image: ImageLike
    bounds: Array
    """In the source image, with its rim."""
    core: Array
    """The same without the rim. It is infinite where the image ends."""
    group: tuple[int, ...]
    """Regions of one group share a fold."""

    @property
    def size(self) -> Size:
        return tuple(sides(self.bounds[None])[0].tolist())

    def in_source(self, boxes: Array) -> Array:
        return boxes + np.tile(self.bounds[:2], 2)

    def owns(self, boxes: Array) -> Array:
        """For boxes in the source image."""
        return centred_in(boxes, self.core) & self.source.sample.covers(boxes)

    def truth(self, whole: Truth) -> Truth:
        """Objects that belong to a neighbour are ignored."""
        return within(replace(whole, ignored=whole.ignored | ~self.owns(whole.boxes)), self.bounds)


def within(truth: Truth, bounds: Array) -> Truth:
    """For a piece of the image. A box that its edge cuts is ignored, as a crowd is."""
    boxes = clipped(truth.boxes - np.tile(bounds[:2], 2), tuple(bounds[2:] - bounds[:2]))
    cut = (sides(boxes) < 0.9 * sides(truth.boxes)).any(axis=1)
    inside = np.flatnonzero((sides(boxes) > 0).all(axis=1))
    return replace(truth, boxes=boxes, ignored=truth.ignored | cut, crowd=truth.crowd | cut)[inside]


def cut_into_regions(
    images: Sequence[SourceImage],
    names: Sequence[str],
    unit: float,
    options: ImageOptions,
    only: Container[int] | None = None,
) -> list[Region]:
    """`unit` is the side of the finest cells, in pixels. `only` has the numbers of those to cut."""
    objects = [image.truth(names).objects for image in images]
    photos = {image.group for image, own in zip(images, objects, strict=True) if len(own)}
    few, cache = len(photos) <= options.few_photos, DiskCache()
    side = unit * math.sqrt(options.region_cells)
    rim = min(0.7 * sides(np.vstack(objects)).max() + 4 * unit, side / 2)
    regions: list[Region] = []
    for image, own in zip(images, objects, strict=True):
        if only is not None and image.number not in only:
            continue
        marks = _labelled_boxes(image)
        area = np.r_[marks[:, :2].min(axis=0), marks[:, 2:].max(axis=0)]
        size = np.maximum(area[2:] - area[:2], 1)
        grid = np.ceil(size / side) if size.prod() > 1.5 * side**2 else np.ones(2)
        if few and len(own) > 1:
            grid = np.maximum(grid, (3, 2) if size[0] > size[1] else (2, 3))
        if grid.prod() == 1 and math.prod(image.size) <= 1.5 * side**2:
            whole = np.r_[0, 0, image.size]
            regions.append(Region(image, image.image, whole, np.inf * _OUTWARDS, (image.group,)))
        else:
            grid = np.minimum(grid, size).astype(int)
            regions += _pieces(image, marks, area, grid, rim, few, cache)
    return regions


def _labelled_boxes(image: SourceImage) -> Array:
    """All that the labels speak of. For an image without any, that is its first pixel."""
    sample = image.sample
    if sample.finished is None:
        return np.array([[0, 0, *image.size]], float)
    marks = clipped(np.vstack([sample.finished, sample.boxes, sample.rejected]), image.size)
    marks = marks[(sides(marks) > 0).all(axis=1)]
    return marks if len(marks) else np.array([[0.0, 0, 1, 1]])


def _pieces(
    image: SourceImage,
    marks: Array,
    area: Array,
    grid: Array,
    rim: float,
    own_folds: bool,
    cache: DiskCache,
) -> Iterator[Region]:
    """Those cells of a grid over `area` that meet any of `marks`."""
    pixels = read_pixels(image.image)
    columns, rows = (
        pairwise([-np.inf, *np.linspace(low, high, count + 1)[1:-1], np.inf])
        for low, high, count in zip(area[:2], area[2:], grid, strict=True)
    )
    for number, ((top, bottom), (left, right)) in enumerate(product(rows, columns)):
        core = np.array([left, top, right, bottom])
        if ((marks[:, :2] < core[2:]) & (marks[:, 2:] > core[:2])).all(axis=1).any():
            inner = core.clip(np.tile(area[:2], 2), np.tile(area[2:], 2))
            bounds = clipped(inner + rim * _OUTWARDS, image.size).astype(int)
            piece = Deferred(cache.put(pixels[bounds[1] : bounds[3], bounds[0] : bounds[2]]))
            yield Region(image, piece, bounds, core, (image.group, number * own_folds))
