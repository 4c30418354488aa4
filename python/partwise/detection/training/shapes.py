"""Windows, components and the range of sizes, from the boxes alone."""

import math
from dataclasses import replace

import numpy as np

from partwise._util.arrays import Array
from partwise.data.boxes import sides
from partwise.detection.training.options import ShapeOptions
from partwise.models.types import Component, StarModel


def blank_model(boxes: Array, options: ShapeOptions, backbone_channels: int = 0) -> StarModel:
    """Roots of zeros, one for each cluster of aspects."""
    extents = sides(boxes)
    sizes = np.sqrt(extents.prod(axis=1))
    typical = float(np.median(sizes))
    cells = float(np.clip((typical / options.pixels_for_a_cell) ** 2, *options.root_cells))
    features = replace(options.features, backbone_channels=backbone_channels)
    components = tuple(
        _blank_component(aspect, cells, features.channels, options.longest_side)
        for aspect in _aspects(extents, options)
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
    # Beside a network's pass, a finer search costs little.
    smallest = _smallest_size(
        sizes, 1.35 * features.cell * math.sqrt(cells), 0.6 if backbone_channels else 1
    )
    return replace(
        model, first_level=round(features.interval * math.log2(smallest / model.min_size))
    )


def _smallest_size(sizes: Array, cheap: float, reach: float) -> float:
    """The smallest object worth searching for. Down to `cheap` pixels, the search costs little."""
    rare, common, typical = np.percentile(sizes, [3, 25, 50])
    # Each halving costs four times the time, so a few small objects do not get to ask for it.
    affordable = reach * max(min(cheap, 0.9 * common), typical / 3.0)
    return float(max(0.9 * rare, affordable, 4))


def _aspects(extents: Array, options: ShapeOptions) -> Array:
    """The fewest aspects that nearly all boxes are close to."""
    logs = np.log(extents[:, 0] / extents[:, 1])
    most = np.clip(len(logs) // options.boxes_for_a_component, 1, options.most_components)
    for count in range(1, most + 1):
        centres = np.quantile(logs, (np.arange(count) + 0.5) / count)
        distances = np.abs(logs[:, None] - centres).min(axis=1)
        if np.quantile(distances, 0.85) <= math.log(options.aspect_tolerance):
            break
    return np.exp(centres)


def _blank_component(aspect: float, cells: float, channels: int, longest: int) -> Component:
    height = float(np.clip(math.sqrt(cells / aspect), cells / longest, longest))
    width = cells / height
    # Half a cell all round holds the object's outline.
    columns, rows = (max(2, round(side + 1)) for side in (width, height))
    left, top = (columns - width) / 2, (rows - height) / 2
    root = np.zeros((rows, columns, channels), np.float32)
    return Component(root, (left, top, left + width, top + height))
