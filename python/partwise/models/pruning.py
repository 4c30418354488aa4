"""Cutoffs: the partial margins below which a window is not worth its remaining parts."""

import math
from collections.abc import Iterable
from dataclasses import replace
from functools import cache

import numpy as np

from partwise import _core
from partwise._util.arrays import Array
from partwise.models.types import Component, StarModel

_DEVIATIONS = 2.0
_SAMPLED_WINDOWS = 1000


def with_cutoffs(component: Component, cutoffs: Iterable[float]) -> Component:
    pairs = zip(component.parts, cutoffs, strict=True)
    return replace(component, parts=tuple(replace(part, cutoff=float(c)) for part, c in pairs))


def partial_margins(component: Component, cells: Array, displacements: Array) -> Array:
    """Windows x filters: the margin after the root, and after each part in turn."""
    filters = [component.root, *(part.weights for part in component.parts)]
    blocks = np.split(cells, np.cumsum([f.size for f in filters])[:-1], axis=1)
    gains = np.column_stack([s @ f.ravel() / 127 for s, f in zip(blocks, filters, strict=True)])
    costs = np.array([(*part.deformation, part.scale_cost) for part in component.parts])
    gains[:, 1:] -= (displacements.reshape(len(cells), -1, 5) * costs).sum(axis=2)
    return component.bias + gains.cumsum(axis=1)


def pruned_at(component: Component, partial: Array, margin: float, deviations: float) -> Component:
    """Cutoffs for the windows that are to reach `margin`, from the `partial` margins of a sample.

    A window's partial margins and its final one are close to jointly normal. Each cutoff lies some
    deviations below the partial margin expected of a window that ends at `margin`. Windows that end
    higher pass with more room.
    """
    mean, covariance = partial.mean(axis=0), np.cov(partial.T)
    slopes = covariance[-1] / max(covariance[-1, -1], 1e-12)
    spreads = np.sqrt(np.maximum(np.diag(covariance) - slopes * covariance[-1], 0))
    expected = mean + slopes * (margin - mean[-1])
    return with_cutoffs(component, (expected - deviations * spreads)[:-1])


def pruned_without_data(model: StarModel) -> StarModel:
    """Cutoffs for a model whose training images are not at hand, from its margins on clutter."""
    return replace(model, components=tuple(_pruned(model, c) for c in model.components))


def _pruned(model: StarModel, component: Component) -> Component:
    if not component.parts or max(component.root.shape[:2]) > 24:
        return component
    plain = replace(component, scale_prior=())
    features = replace(model.features, interval=1)
    search = _core.StarSearch(
        replace(model, features=features, components=(plain,), first_level=0, padding=(1, 1))
    )
    pyramid = search.pyramid(_clutter(features.cell))
    found = search.search(pyramid, -math.inf)
    if len(found) < 100:
        return component
    sample = found.take(np.arange(0, len(found), 1 + len(found) // _SAMPLED_WINDOWS))
    return pruned_at(
        component,
        partial_margins(plain, *sample.window_features(pyramid)),
        model.min_margin,
        _DEVIATIONS,
    )


@cache
def _clutter(cell: int) -> Array:
    """A 'dead leaves' image: overlapping shapes of all sizes have the edge statistics of photos."""
    from PIL import Image, ImageDraw

    rng, side, count = np.random.default_rng(0), 48 * min(cell, 16), 3000
    picture = Image.new("RGB", (2 * side, 2 * side))
    canvas = ImageDraw.Draw(picture)
    radii = np.minimum(cell * rng.uniform(size=count) ** -0.6, side / 2)[:, None] * rng.lognormal(
        0, 0.6, (count, 2)
    )
    centres = rng.uniform(0, 2 * side, (count, 2))
    colours = (rng.uniform(40, 190, (count, 1)) + rng.uniform(-30, 30, (count, 3))).astype(int)
    shapes = zip(
        np.hstack([centres - radii, centres + radii]).tolist(), colours.tolist(), strict=True
    )
    for index, (box, colour) in enumerate(shapes):
        (canvas.ellipse if index % 4 else canvas.rectangle)(box, tuple(colour))
    pixels = np.asarray(picture.reduce(2)) + rng.normal(0, 3, (side, side, 3))
    return pixels.clip(0, 255).astype(np.uint8)
