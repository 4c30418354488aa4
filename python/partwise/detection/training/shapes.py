"""Windows, components and the range of sizes, from the boxes alone."""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from partwise._util.arrays import Array
from partwise.data.boxes import sides
from partwise.detection.evaluation import Truth
from partwise.detection.training.options import ShapeOptions
from partwise.models.types import Component, StarModel


def blank_model(
    images: Iterable[tuple[Truth, tuple[int, int]]],
    options: ShapeOptions,
    min_size: float | None,
    quarter_turns: bool = False,
) -> StarModel:
    """Roots of zeros, one for each cluster of aspects. Each truth comes with its image's size."""
    pairs = [(truth[~truth.ignored], size) for truth, size in images]
    objects = Truth.join([truth for truth, _ in pairs])
    # A window may reach beyond the image, so a box that the frame cuts is no shape of its own.
    whole = np.concatenate(
        [
            ((t.boxes[:, :2] > 2) & (t.boxes[:, 2:] < np.subtract(size, 2))).all(axis=1)
            for t, size in pairs
        ]
    )
    extents = sides(objects.boxes)
    by_class = [
        np.sqrt(extents[objects.labels == i].prod(axis=1)) for i in np.unique(objects.labels)
    ]
    typical = min(float(np.median(sizes)) for sizes in by_class)
    cells = float(np.clip((typical / options.pixels_for_a_cell) ** 2, *options.root_cells))
    features = options.features
    logs = np.log(extents[:, 0] / extents[:, 1])
    components = tuple(
        _blank_component(aspect, cells, features.channels, options.longest_side)
        for aspect in _aspects(logs, whole, quarter_turns, options)
    )
    shapes = np.array([component.root.shape[1::-1] for component in components])
    model = StarModel(
        features,
        components,
        first_level=0,
        padding=tuple((shapes.max(axis=0) * 0.8).astype(int).tolist()),
        min_cells=max(1.0, 0.7 * float(shapes.min())),
        max_shift=3,
    )

    def level_of(size: float) -> int:
        level = round(features.interval * math.log2(size / model.min_size))
        return max(level, -6 * features.interval)

    first = level_of(min(_smallest_size(sizes, options) for sizes in by_class))
    if min_size is None:
        return replace(model, first_level=first)
    # The rigid octave stays below the objects, or they would lose their parts.
    return replace(
        model, first_level=min(first, level_of(min_size)), chosen_level=level_of(min_size)
    )


def _smallest_size(sizes: Array, options: ShapeOptions) -> float:
    """Below 99% of the boxes, and an octave below 90%, which then have their parts."""
    ordered, rank = np.sort(sizes), len(sizes) // 100
    # A stray click is far smaller than the next boxes, and each halving costs four times the time.
    rare = max(ordered[rank], ordered[min(rank + 2, len(sizes) - 1)] / 2, np.median(sizes) / 12)
    return float(max(min(0.9 * rare, 0.45 * np.quantile(sizes, 0.1)), options.least_size))


def _aspects(logs: Array, whole: Array, quarter_turns: bool, options: ShapeOptions) -> Array:
    """The fewest aspects that most boxes are close to, and one more for each shape that is left."""
    tolerance = (
        options.close_tolerance if len(logs) >= options.many_boxes else options.aspect_tolerance
    )
    logs, whole = (np.r_[own, -own] if quarter_turns else own for own in (logs, logs[whole]))
    most = np.clip(len(logs) // options.boxes_for_a_component, 1, options.most_components)
    for count in range(1, most + 1):
        centres = np.quantile(logs, (np.arange(count) + 0.5) / count, method="nearest")
        distances = np.abs(logs[:, None] - centres).min(axis=1)
        if np.quantile(distances, 0.85) <= math.log(tolerance):
            break
    reach = math.log(options.aspect_reach)
    while len(left := np.sort(whole[np.abs(whole[:, None] - centres).min(axis=1) > reach])):
        ends = np.searchsorted(left, left + 1.5 * reach)
        first = (ends - np.arange(len(left))).argmax()
        if ends[first] - first < options.boxes_for_a_shape:
            break
        centres = np.append(centres, np.median(left[first : ends[first]]))
    return np.exp(centres)


def _blank_component(aspect: float, cells: float, channels: int, longest: int) -> Component:
    height = float(np.clip(math.sqrt(cells / aspect), cells / longest, longest))
    width = cells / height
    # Half a cell all round holds the object's outline.
    columns, rows = (max(2, round(side + 1)) for side in (width, height))
    left, top = (columns - width) / 2, (rows - height) / 2
    root = np.zeros((rows, columns, channels), np.float32)
    return Component(root, (left, top, left + width, top + height))
