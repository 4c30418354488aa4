"""Choosing parts: the regions where a root's weights are strongest."""

from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import zoom

from partwise._util.arrays import Array
from partwise.features import HOG_CHANNELS
from partwise.models.types import Component, FeatureSpec, Part, Rigid, StarModel
from partwise.parts.options import PartOptions

_COLOUR = HOG_CHANNELS + 1
"""The first channel after HOG and the one that marks padding."""


def with_part_levels(model: StarModel, rigid: bool = False) -> StarModel:
    """A stand-in whose pyramids serve the model once it has parts, and any rigid filters."""
    part = Part(np.zeros((1, 1, model.features.channels), np.float32), (0, 0), (0, 0, 0, 0))
    components = [replace(c, parts=(part,)) for c in model.components]
    if rigid:
        components = [replace(c, rigid=Rigid(c.root, 0)) for c in components]
    return replace(model, components=tuple(components))


def add_parts(
    components: list[Component],
    features: FeatureSpec,
    count: int,
    options: PartOptions,
    symmetric: bool = False,
) -> list[Component]:
    """All components get parts over the same regions of the root, so the kernel can pair them."""
    energies = [_energy(component.root, features) for component in components]
    energy = sum(_resized(e / max(e.sum(), 1e-12), options.grid, options.grid) for e in energies)
    aspect = np.exp(np.mean([np.log(c.root.shape[1] / c.root.shape[0]) for c in components]))
    regions = choose_regions(np.asarray(energy), count, float(aspect), options.covered, symmetric)
    return [
        replace(c, parts=tuple(_cut_part(c, own, features, options) for own in regions))
        for c in components
    ]


def _energy(root: Array, features: FeatureSpec) -> Array:
    """Only positive weights on HOG stand for the object. Other channels have no such sign."""
    hog = np.maximum(root[..., : HOG_CHANNELS * features.hog], 0)
    others = root[..., _COLOUR * features.hog :]
    return np.square(hog).sum(axis=2) + np.square(others).sum(axis=2) / 2


def choose_regions(
    energy: Array, count: int, aspect: float, covered: float, symmetric: bool
) -> list[Array]:
    """Boxes as fractions of the root, strongest first. Each takes the shape that suits it best.

    If `symmetric`, each lies on the middle line or comes with its mirror image.
    """
    side = len(energy)
    area = covered * side**2 / count
    widths = {
        int(np.clip(round(np.sqrt(area * shape / aspect)), 2, side)) for shape in (0.6, 1, 1.6)
    }
    widths |= {width + width % 2 for width in widths if symmetric}
    shapes = [(int(np.clip(round(area / width), 2, side)), width) for width in sorted(widths)]
    energy = energy + symmetric * energy[:, ::-1] + 1e-9
    regions: list[Array] = []
    while len(regions) < count:
        options = []
        for height, width in shapes:
            means = sliding_window_view(energy, (height, width)).mean(axis=(2, 3))
            left = np.arange(means.shape[1])
            paired = (2 * (left + width) <= side) & (len(regions) + 2 <= count)
            means = np.where(paired | (2 * left + width == side) | (not symmetric), means, -1)
            y, x = divmod(int(means.argmax()), means.shape[1])
            options.append((means[y, x], x, y, width, height))
        _, x, y, width, height = max(options)
        for start in sorted({x, side - x - width} if symmetric else {x}):
            energy[y : y + height, start : start + width] *= 0.01
            regions.append(np.array([start, y, start + width, y + height]) / side)
    return regions


def _resized(cells: Array, rows: int, columns: int) -> Array:
    factors = (rows / cells.shape[0], columns / cells.shape[1], 1)[: cells.ndim]
    return zoom(cells, factors, order=1, mode="nearest", grid_mode=True)


def _cut_part(
    component: Component, region: Array, features: FeatureSpec, options: PartOptions
) -> Part:
    extent = 2 * np.array(component.root.shape[1::-1])
    width, height = np.clip(np.rint((region[2:] - region[:2]) * extent), 2, extent).astype(int)
    corner = np.rint((region[:2] + region[2:]) / 2 * extent - np.array([width, height]) / 2)
    x, y = np.clip(corner, 0, extent - [width, height]).astype(int).tolist()
    weights = _resized(component.root, extent[1], extent[0])[y : y + height, x : x + width]
    weights, cost = (weights / 4).astype(np.float32), options.resting_cost
    if features.backbone_channels:  # They lie around a half, which must not shift the margin.
        weights[..., features.hog_channels :] -= weights[..., features.hog_channels :].mean()
    return Part(weights, (x, y), (cost, 0, cost, 0), scale_cost=cost, cutoff=options.hard_margin)
