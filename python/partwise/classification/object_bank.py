"""Object Bank: an image as the greatest responses of many filters, in each region and scale."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import threadpool_limits

from partwise import _core
from partwise._util.arrays import Floats
from partwise._util.seeds import RandomState, generator
from partwise._util.threads import PicklesWithoutCaches, map_batched
from partwise.classification.base import as_inputs
from partwise.classification.inputs import BackboneImage
from partwise.classification.learned_filters import learn_filters
from partwise.classification.patches import LARGEST_SIDE, at_shorter_side, sample_patches
from partwise.detection.detector import Detector
from partwise.detection.loading import read_detector
from partwise.errors import PartwiseError, require_whole, shown
from partwise.images.pixels import ImageLike
from partwise.models.object_bank import is_object_bank, read_object_bank
from partwise.models.types import FeatureSpec, mirror_cells

_LEVELS = range(6)
VALUES = 2 * len(_LEVELS) * 21
"""For each object: two filters, six scales, and the regions of 1x1, 2x2 and 4x4 grids."""
_ORIGINAL_SIDE = 400
_LEARNED_SIDE = 300
_LEARNED_FEATURES = FeatureSpec(8, 2, border=True, colour=True, soft_bins=True)
_PATCH = 5


@dataclass(frozen=True, eq=False)
class Bank(PicklesWithoutCaches):
    names: tuple[str, ...]
    filters: tuple[Floats, ...]
    """Two for each name."""
    features: FeatureSpec
    side: int

    def __post_init__(self) -> None:
        require_whole("the bank's side", self.side, 32, LARGEST_SIDE)
        if len(self.filters) != 2 * len(self.names):
            raise ValueError("each of the bank's objects must have two filters")

    def describe(self, image: ImageLike) -> Floats:
        """Objects x values."""
        return self._bank.pool(at_shorter_side(image, self.side), _LEVELS).reshape(-1, VALUES)

    @cached_property
    def _bank(self) -> _core.FilterBank:
        return _core.FilterBank(self.features, self.filters)


@dataclass(eq=False, repr=False)
class ObjectBank(TransformerMixin, BaseEstimator):
    """From images to images x objects x 252 pooled filter responses.

    Parameters
    ----------
    filters : "learned" from the images given to `fit`; the path of your copy of the original Object
        Bank, zipped or not; or detectors or their files, whose roots are taken.
    objects : how many pairs of filters to learn.
    channels : "bgr" for arrays from OpenCV.

    Attributes
    ----------
    objects_ : the objects' names.

    >>> images = np.random.default_rng(0).random((3, 60, 80))
    >>> ObjectBank(objects=5).fit_transform(images).shape
    (3, 5, 252)
    """

    filters: Any = "learned"
    _: KW_ONLY
    objects: int = 177
    channels: str = "rgb"
    random_state: RandomState = 0

    def fit(self, X: Iterable[ImageLike], y: Any = None) -> Self:
        """Learn the filters from these images, or read those that were named."""
        with threadpool_limits(1):
            self.bank_ = fit_bank(
                self.filters,
                self.objects,
                as_inputs(X, self.channels),
                generator(self.random_state),
            )
        self.objects_ = list(self.bank_.names)
        return self

    def transform(self, X: Iterable[ImageLike]) -> Floats:
        """Images x objects x 252 pooled responses."""
        check_is_fitted(self)
        responses = map_batched(self.bank_.describe, as_inputs(X, self.channels))
        return np.array(responses, np.float32).reshape(-1, len(self.objects_), VALUES)


def fit_bank(
    source: Any, objects: int, images: Sequence[ImageLike], rng: np.random.Generator
) -> Bank:
    if isinstance(source, str) and source == "learned":
        return _learned_bank(objects, images, rng)
    if images and isinstance(images[0], BackboneImage):
        raise PartwiseError("with a backbone the filters are learned; leave filters out")
    named = [
        pair
        for one in (source if isinstance(source, list | tuple) else [source])
        for pair in _named_filters(one)
    ]
    if not named:
        raise PartwiseError("filters is empty; give 'learned', a copy of Object Bank, or detectors")
    filters = [weights for _, pair in named for weights in pair]
    features = FeatureSpec(8, 2, colour=any(weights.shape[2] > 32 for weights in filters))
    padded = [np.pad(w, ((0, 0), (0, 0), (0, features.channels - w.shape[2]))) for w in filters]
    return Bank(tuple(name for name, _ in named), tuple(padded), features, _ORIGINAL_SIDE)


def _named_filters(source: Any) -> list[tuple[str, list[Floats]]]:
    if isinstance(source, str | os.PathLike):
        if is_object_bank(Path(source)):
            return list(read_object_bank(Path(source)).items())
        source = read_detector(source)
    if not isinstance(source, Detector) or not hasattr(source, "families_"):
        raise PartwiseError(
            f"filters is {shown(source)}, but must be 'learned', Object Bank, or fitted detectors"
        )
    named = []
    for family in source.families_:
        name = " or ".join(family.names)
        if family.embedding:
            raise PartwiseError(
                f"the detector of {name} has a backbone, so its roots are no filters on HOG"
            )
        roots: list[Floats] = []
        for component in family.star.components:
            if not any(np.array_equal(mirror_cells(root), component.root) for root in roots):
                roots.append(component.root)
        named += [(f"{name} {i}", [root, mirror_cells(root)]) for i, root in enumerate(roots, 1)]
    return named


def _learned_bank(objects: int, images: Sequence[ImageLike], rng: np.random.Generator) -> Bank:
    require_whole("objects", objects, 1, 5000)
    if not images:
        raise PartwiseError("there are no images to learn filters from")
    first = images[0]
    features, patch = (
        (first.features, 1) if isinstance(first, BackboneImage) else (_LEARNED_FEATURES, _PATCH)
    )
    patches = sample_patches(
        images,
        lambda image: at_shorter_side(image, _LEARNED_SIDE),
        features,
        _LEVELS,
        patch,
        30_000,
        rng,
    )
    filters = learn_filters(patches, 2 * objects, rng).reshape(2 * objects, patch, patch, -1)
    names = tuple(f"pattern {number}" for number in range(1, objects + 1))
    return Bank(names, tuple(filters), features, _LEARNED_SIDE)
