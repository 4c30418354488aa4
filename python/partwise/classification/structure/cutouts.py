"""A star model over cut-out images: the root is the whole image, and only the parts move."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from partwise import _core
from partwise._util.arrays import Array
from partwise._util.threads import map_batched, map_in_order
from partwise.classification.inputs import BackboneImage
from partwise.classification.structure.options import StructureOptions
from partwise.images.pixels import ImageLike, read_pixels
from partwise.learning.svm import FOLDS, ranking_quality
from partwise.models.types import Component, FeatureSpec, StarModel
from partwise.parts.initialisation import add_parts, with_part_levels
from partwise.parts.options import PartOptions
from partwise.parts.windows import Windows, fit_component

_INTERVAL = 7
"""A step of 0.906, for the paper's 0.9."""
_CELL = 6
_ROOT_CELLS = 64
_LONGEST_SIDE = 192
_LATENT_ROUNDS = 2
_COST_FACTORS = (0.3, 1.0, 3.0, 10.0)


@dataclass(frozen=True, eq=False)
class Cutout:
    pixels: Array
    aspect: float
    backbone_map: Array | None = None

    @classmethod
    def of(cls, image: ImageLike) -> Cutout:
        """Small enough to keep, and large enough for any window."""
        pixels = read_pixels(image)
        height, width = pixels.shape[:2]
        if max(height, width) > _LONGEST_SIDE:
            planes = _core.resize(pixels, min(width, _LONGEST_SIDE), min(height, _LONGEST_SIDE))
            pixels = np.rint(planes).astype(np.uint8).transpose(1, 2, 0)
        return cls(
            pixels,
            width / height,
            image.backbone.cells() if isinstance(image, BackboneImage) else None,
        )

    def mirrored(self) -> Cutout:
        backbone_map = None if self.backbone_map is None else self.backbone_map[:, ::-1].copy()
        return Cutout(self.pixels[:, ::-1], self.aspect, backbone_map)


def blank_star(
    aspect: float, scale_radius: int, options: StructureOptions, backbone_map: Array | None
) -> StarModel:
    rows, columns = (
        int(np.clip(round(math.sqrt(_ROOT_CELLS * a)), 3, 16)) for a in (1 / aspect, aspect)
    )
    channels = 0 if backbone_map is None else backbone_map.shape[2]
    features = FeatureSpec(
        _CELL,
        _INTERVAL,
        border=True,
        colour=options.colour,
        soft_bins=options.soft_bins,
        backbone_channels=channels,
    )
    root = np.zeros((rows, columns, features.channels), np.float32)
    # The root lies an octave above the warped image, on the last level.
    return StarModel(
        features,
        (Component(root, (0, 0, columns, rows)),),
        first_level=_INTERVAL - scale_radius,
        padding=(2, 2),
        min_cells=min(rows, columns) - 0.01,
        max_shift=3,
        scale_radius=scale_radius,
    )


class CutoutSearch:
    def __init__(self, star: StarModel) -> None:
        self.core = _core.StarSearch(star)
        rows, columns = star.components[0].root.shape[:2]
        self._size = 2 * _CELL * columns, 2 * _CELL * rows

    def pyramid(self, cutout: Cutout) -> _core.Pyramid:
        pixels = _core.resize(cutout.pixels, *self._size).transpose(1, 2, 0)
        return self.core.pyramid(
            pixels if cutout.backbone_map is None else (pixels, [cutout.backbone_map])
        )

    def place(self, pyramid: _core.Pyramid) -> _core.Candidates:
        """The one window that covers the whole cut-out, with its parts at their best places."""
        whole = np.array([[0, 0, *self._size]])
        return self.core.match(pyramid, whole, min_overlap=0.99, overlap_reward=0)


@dataclass(frozen=True, eq=False)
class LinearFit:
    star: StarModel
    fold_stars: list[StarModel]
    """Each fitted without one fold."""
    pyramids: list[_core.Pyramid]


def fit_linear(
    blank: StarModel, cutouts: Sequence[Cutout], signs: Array, folds: Array, parts: int
) -> LinearFit:
    """A root; parts from its strongest regions; then parts and weights in turn."""
    pyramids = map_batched(CutoutSearch(with_part_levels(blank)).pyramid, cutouts)

    def windows_of(component: Component) -> Windows:
        search = CutoutSearch(replace(blank, components=(component,)))
        found = map_batched(
            lambda pyramid: search.place(pyramid).window_features(pyramid), pyramids
        )
        cells, displacements = map(np.vstack, zip(*found, strict=True))
        keys, multipliers = np.arange(len(folds)), np.zeros(len(folds), np.float32)
        return Windows(cells, displacements, signs > 0, folds, keys, multipliers)

    component, used, options = blank.components[0], np.abs(signs), PartOptions()
    windows = windows_of(component)
    for number in range(_LATENT_ROUNDS if parts else 0):
        component = fit_component(component, windows, options, used).component
        component = (
            add_parts([component], blank.features, parts, options, symmetric=True)[0]
            if number == 0
            else component
        )
        windows = windows_of(component)

    def validate(factor: float) -> tuple[float, float, list[Component]]:
        fits = [
            fit_component(component, windows, options, factor * used * (folds != fold))
            for fold in range(FOLDS)
        ]
        margins = np.choose(folds, [fit.margins for fit in fits])
        return ranking_quality(margins, signs), factor, [fit.component for fit in fits]

    _, factor, by_fold = max(map_in_order(validate, _COST_FACTORS), key=lambda result: result[0])
    whole = fit_component(component, windows, options, factor * used).component
    *fold_stars, star = (replace(blank, components=(c,)) for c in (*by_fold, whole))
    return LinearFit(star, fold_stars, pyramids)
