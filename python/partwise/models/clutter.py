"""Screens and cutoffs for a model whose training images are not at hand, from drawn clutter."""

import math
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from partwise import _core
from partwise._util.arrays import Array
from partwise.models.pruning import cutoffs_for, partial_margins, pruned_at
from partwise.models.screens import Reduction
from partwise.models.types import Component, Screen, StarModel

_CUTOFF_DEVIATIONS = 2.0
_GATE_DEVIATIONS = 2.5
_SAMPLED_WINDOWS = 1000
_BLURS = (0.4, 0.9)
"""In root cells: how far a part's weights are spread, as it may move."""


class _Sample(NamedTuple):
    root_cells: Array
    partial: Array


def pruned_without_data(model: StarModel) -> StarModel:
    components = list(model.components)
    samples = {i: some for i, c in enumerate(components) if (some := _sample(model, c))}
    if not samples:
        return model
    guesses = {i: _guess(components[i], sample) for i, sample in samples.items()}
    cells = np.concatenate([sample.root_cells[::9].ravel() for sample in samples.values()])
    reduction = Reduction(cells.reshape(-1, model.features.channels), list(guesses.values()))
    for i, (root_cells, partial) in samples.items():
        screen = reduction.filter(guesses[i]).astype(np.float32)
        both = np.column_stack([reduction.responses(screen, root_cells), partial[:, -1]])
        gate = float(cutoffs_for(both, model.min_margin, _GATE_DEVIATIONS)[0])
        pruned = pruned_at(components[i], partial, model.min_margin, _CUTOFF_DEVIATIONS)
        components[i] = replace(pruned, screen=Screen(screen, gate))
    return replace(model, components=tuple(components), screen_basis=reduction.basis)


def _sample(model: StarModel, component: Component) -> _Sample | None:
    if not component.parts or max(component.root.shape[:2]) > 24:
        return None
    plain = replace(component, scale_prior=())
    features = replace(model.features, interval=1)
    search = _core.StarSearch(
        replace(model, features=features, components=(plain,), first_level=0, padding=(1, 1))
    )
    pyramid = search.pyramid(_clutter(features.cell))
    found = search.search(pyramid, -math.inf)
    if len(found) < 100:
        return None
    some = found.take(np.arange(0, len(found), 1 + len(found) // _SAMPLED_WINDOWS))
    cells, displacements = some.window_features(pyramid)
    return _Sample(
        cells[:, : plain.root.size] / np.float32(127), partial_margins(plain, cells, displacements)
    )


def _guess(component: Component, sample: _Sample) -> Array:
    """A filter of the root's size that predicts the whole margin, far better than the root does.

    It mixes the root, the parts at rest, and the channels that measure texture, in which a part
    that moves finds more by chance.
    """
    shape = component.root.shape
    textures = [np.broadcast_to(channel, shape) for channel in np.eye(shape[2])[27:31]]
    filters = [component.root, *(_parts_at_rest(component, blur) for blur in _BLURS), *textures]
    columns = np.column_stack([weights.ravel() for weights in filters]).astype(np.float32)
    responses = sample.root_cells @ columns
    mixture = np.linalg.lstsq(responses - responses.mean(axis=0), sample.partial[:, -1])[0]
    return (columns @ mixture).reshape(shape)


def _parts_at_rest(component: Component, blur: float) -> Array:
    """Their weights, shared out among the root's cells."""

    def shares(root_cells: int, anchor: int, part_cells: int, octaves: int) -> Array:
        centres = (anchor + np.arange(part_cells) + 0.5) / 2**octaves - 0.5
        return np.exp(-0.5 * ((np.arange(root_cells)[:, None] - centres) / blur) ** 2)

    total = np.zeros(component.root.shape)
    for part in component.parts:
        down, across = (
            shares(total.shape[i], part.anchor[1 - i], part.weights.shape[i], part.octaves_down)
            for i in (0, 1)
        )
        total += np.tensordot(down, across @ part.weights, 1)
    return total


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
