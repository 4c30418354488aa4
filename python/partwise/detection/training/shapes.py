"""Windows, components and the range of sizes, from the boxes alone."""

import math
from dataclasses import replace

import numpy as np

from partwise.arrays import Array
from partwise.data.boxes import sides
from partwise.models.types import Component, FeatureSpec, Part, StarModel

FEATURES = FeatureSpec(cell=8, interval=4, fine_octaves=1, border=True, colour=True)
_ROOT_CELLS = (16, 50)
_PIXELS_FOR_A_CELL = 7
_MOST_COMPONENTS = 3
_BOXES_FOR_A_COMPONENT = 25
_ASPECT_TOLERANCE = math.log(1.3)
_LONGEST_SIDE = 32


def blank_model(boxes: Array, supplied: int = 0) -> StarModel:
    """Roots of zeros, one for each cluster of aspects."""
    extents = sides(boxes)
    sizes = np.sqrt(extents.prod(axis=1))
    typical = float(np.median(sizes))
    cells = float(np.clip((typical / _PIXELS_FOR_A_CELL) ** 2, *_ROOT_CELLS))
    features = replace(FEATURES, supplied=supplied)
    components = tuple(
        _blank_component(aspect, cells, features.channels) for aspect in _aspects(extents)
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
        sizes, 1.35 * FEATURES.cell * math.sqrt(cells), 0.6 if supplied else 1
    )
    return replace(
        model, first_level=round(FEATURES.interval * math.log2(smallest / model.min_size))
    )


def with_part_levels(model: StarModel) -> StarModel:
    """A stand-in whose pyramids serve the model once it has parts."""
    part = Part(np.zeros((1, 1, model.features.channels), np.float32), (0, 0), (0, 0, 0, 0))
    return replace(model, components=tuple(replace(c, parts=(part,)) for c in model.components))


def _smallest_size(sizes: Array, cheap: float, reach: float) -> float:
    """The smallest object worth searching for. Down to `cheap` pixels, the search costs little."""
    rare, common, typical = np.percentile(sizes, [3, 25, 50])
    # Each halving costs four times the time, so a few small objects do not get to ask for it.
    affordable = reach * max(min(cheap, 0.9 * common), typical / 3.0)
    return float(max(0.9 * rare, affordable, 4))


def _aspects(extents: Array) -> Array:
    """The fewest aspects that nearly all boxes are close to."""
    logs = np.log(extents[:, 0] / extents[:, 1])
    for count in range(
        1, int(np.clip(len(logs) // _BOXES_FOR_A_COMPONENT, 1, _MOST_COMPONENTS)) + 1
    ):
        centres = np.quantile(logs, (np.arange(count) + 0.5) / count)
        if np.quantile(np.abs(logs[:, None] - centres).min(axis=1), 0.85) <= _ASPECT_TOLERANCE:
            break
    return np.exp(centres)


def _blank_component(aspect: float, cells: float, channels: int) -> Component:
    height = float(np.clip(math.sqrt(cells / aspect), cells / _LONGEST_SIDE, _LONGEST_SIDE))
    width = cells / height
    # Half a cell all round holds the object's outline.
    columns, rows = (max(2, round(side + 1)) for side in (width, height))
    left, top = (columns - width) / 2, (rows - height) / 2
    root = np.zeros((rows, columns, channels), np.float32)
    return Component(root, (left, top, left + width, top + height))
