"""An image as a set of points: dense patches of HOG, reduced by PCA, with their positions."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from partwise import _core
from partwise._util.arrays import Floats, Frame
from partwise._util.threads import PicklesWithoutCaches
from partwise.classification.inputs import BackboneImage
from partwise.classification.patches import LARGEST_SIDE, sample_patches
from partwise.errors import require_positive, require_whole
from partwise.images.pixels import ImageLike, read_pixels
from partwise.learning.reduction import whitened_axes
from partwise.models.types import FeatureSpec

_FEATURES = FeatureSpec(cell=6, interval=2, border=True, colour=True, soft_bins=True)
_LEVELS = (0, 1, 2)
_PATCH = 4
_SIDE = 240
"""Images are resized to the area of a square of this side."""
_DIMENSIONS = 40
_UNIFORM_DIMENSIONS = 10
"""Uniform bins fail in many more."""
_WHITENING = 0.8
_POSITION_SPREADS = 12
"""The image's side, in deviations of the first dimension, where position is a dimension."""


@dataclass(frozen=True, eq=False)
class Descriptors(PicklesWithoutCaches):
    features: FeatureSpec
    side: int
    levels: tuple[int, ...]
    filters: Floats
    position_scale: float

    def __post_init__(self) -> None:
        require_whole("the descriptors' side", self.side, 32, LARGEST_SIDE)
        require_whole("the number of levels", len(self.levels), 1, 64)
        require_positive("position_scale", self.position_scale)

    def describe(self, image: ImageLike) -> Floats:
        points = self._bank.describe(_at_area(image, self.side), self.levels)
        points[:, -2:] *= self.position_scale
        return points

    @cached_property
    def _bank(self) -> _core.FilterBank:
        return _core.FilterBank(self.features, list(self.filters))


def fit_descriptors(
    images: Sequence[ImageLike], bins: str, rng: np.random.Generator
) -> Descriptors:
    # Colour would take up several of the few dimensions that uniform bins can bear.
    features = replace(_FEATURES, colour=bins != "uniform")
    levels: tuple[int, ...] = _LEVELS
    patch = _PATCH
    if isinstance(images[0], BackboneImage):  # Each token is a point.
        features, levels, patch = images[0].features, (0,), 1
    patches = sample_patches(
        images, lambda image: _at_area(image, _SIDE), features, levels, patch, 20_000, rng
    )
    axes = whitened_axes(
        patches, _UNIFORM_DIMENSIONS if bins == "uniform" else _DIMENSIONS, _WHITENING, rng
    )
    spread = float((patches @ axes[0]).std()) + 1e-6
    filters = axes.reshape(len(axes), patch, patch, -1)
    return Descriptors(
        features, _SIDE, levels, filters, 1.0 if bins == "spatial" else _POSITION_SPREADS * spread
    )


def _at_area(image: ImageLike, side: int) -> Frame:
    if isinstance(image, BackboneImage):
        return image.frame()
    pixels = read_pixels(image)
    stretch = math.sqrt(np.clip(pixels.shape[1] / pixels.shape[0], 1 / 4, 4))
    return _core.resize(pixels, round(side * stretch), round(side / stretch)).transpose(1, 2, 0)
