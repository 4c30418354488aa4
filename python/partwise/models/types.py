"""A detector as plain data. cpp/include/partwise/model.h and its includes explain each field."""

import math
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from partwise import _core
from partwise._util.arrays import Array, Floats, require_indices
from partwise.errors import require_number, require_positive
from partwise.images.pixels import PLAIN, ReadOptions
from partwise.models.embedding import Embedding

SCREEN_CHANNELS = 8
CROP_CHANNELS = 56


@dataclass(frozen=True)
class FeatureSpec:
    cell: int
    interval: int
    fine_octaves: int = 0
    border: bool = False
    colour: bool = False
    soft_bins: bool = False
    backbone_channels: int = 0
    hog: bool = True
    shrink: int = 0

    @property
    def hog_channels(self) -> int:
        return (36 if self.colour else 32) if self.hog else 0

    @property
    def channels(self) -> int:
        return self.hog_channels + self.backbone_channels

    def unit(self, level: int) -> float:
        return self.cell * 2 ** (level / self.interval + self.shrink)


def mirror_cells(cells: Array, hog: bool = True) -> Array:
    """... x columns x channels, flipped left to right."""
    if not hog:
        return cells[..., ::-1, :]
    return cells[..., ::-1, [_core.mirrored_channel(i) for i in range(cells.shape[-1])]]


@dataclass(frozen=True, eq=False)
class Part:
    weights: Floats
    anchor: tuple[int, int]
    deformation: tuple[float, float, float, float]
    octaves_down: int = 1
    scale_cost: float = 0.0
    cutoff: float = -math.inf


@dataclass(frozen=True, eq=False)
class Screen:
    weights: Floats
    gate: float = -math.inf


@dataclass(frozen=True, eq=False)
class Rigid:
    weights: Floats
    bias: float
    screen_offset: float = 0.0


@dataclass(frozen=True, eq=False)
class Component:
    root: Floats
    window: tuple[float, float, float, float]
    parts: tuple[Part, ...] = ()
    bias: float = 0.0
    scale_prior: tuple[float, ...] = ()
    mirrored: bool = False
    box_regression: Floats | None = None
    rigid: Rigid | None = None
    screen: Screen | None = None

    def mirror_image(self, hog: bool = True) -> Self:
        """It keeps the screen, which must suit both."""
        columns = self.root.shape[1]
        x1, y1, x2, y2 = self.window

        def flipped(part: Part) -> Part:
            (x, y), (ax, bx, ay, by) = part.anchor, part.deformation
            return replace(
                part,
                weights=mirror_cells(part.weights, hog),
                anchor=((columns << part.octaves_down) - x - part.weights.shape[1], y),
                deformation=(ax, -bx, ay, by),
            )

        return replace(
            self,
            root=mirror_cells(self.root, hog),
            window=(columns - x2, y1, columns - x1, y2),
            parts=tuple(map(flipped, self.parts)),
            mirrored=not self.mirrored,
            rigid=self.rigid and replace(self.rigid, weights=mirror_cells(self.rigid.weights, hog)),
        )


@dataclass(frozen=True, eq=False)
class StarModel:
    features: FeatureSpec
    components: tuple[Component, ...]
    first_level: int
    padding: tuple[int, int]
    min_cells: float = 5.0
    max_shift: int | None = 4
    scale_radius: int = 0
    min_margin: float = -1.0
    image_side: float = 0.0
    chosen_level: int | None = None
    screen_basis: Floats | None = None

    @property
    def min_size(self) -> float:
        """sqrt(width * height) of the smallest window searched by default, in pixels."""
        windows = np.array([component.window for component in self.components])
        side = np.exp(np.log(windows[:, 2:] - windows[:, :2]).mean())
        level = self.first_level if self.chosen_level is None else self.chosen_level
        return float(side * self.features.unit(level))


@dataclass(frozen=True, eq=False)
class Quantised:
    """A matrix in signed bytes, with a scale for each row or each column."""

    codes: Array
    scales: Floats

    @classmethod
    def of(cls, matrix: Array, shared_along: int) -> Self:
        largest = np.abs(matrix).max(axis=shared_along, keepdims=True, initial=1e-12)
        scales = (largest / 127).astype(np.float32)
        return cls(np.rint(matrix / scales).astype(np.int8), scales)

    def values(self) -> Floats:
        return self.codes * self.scales


@dataclass(frozen=True)
class View:
    kind: Literal["cells", "layout", "aspect", "margin"]
    part: int = -1
    size: tuple[int, int] = (1, 1)
    zoom: float = 1.0
    first_channel: int = 0
    channels: int = 32

    @property
    def length(self) -> int:
        cells = self.size[0] * self.size[1] * self.channels
        return {"cells": cells, "layout": 3}.get(self.kind, 1)


@dataclass(frozen=True)
class KernelTerm:
    size: int
    base: str = "rbf"
    gamma: float = 1.0
    weight: float = 1.0


@dataclass(frozen=True, eq=False)
class Projection:
    name: str
    view: View
    basis: Quantised
    centre: Floats
    term: KernelTerm


@dataclass(frozen=True, eq=False)
class KernelModel:
    projections: tuple[Projection, ...]
    support: Quantised
    coefficients: Floats
    intercepts: Floats
    pre_nms_iou: float = 1.0
    support_images: Array | None = None
    """For each of a detector's support vectors, its image as an index into `image_names`."""
    support_boxes: Floats | None = None
    image_names: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        count = len(self.support.codes)
        if self.support_images is not None:
            require_indices("support_images", self.support_images, (count,), len(self.image_names))
        if self.support_boxes is not None and self.support_boxes.shape != (count, 4):
            raise ValueError("each support vector must have a box")


@dataclass(frozen=True, eq=False)
class Convolution:
    weights: Floats
    bias: Floats
    dilation: int = 0


@dataclass(frozen=True, eq=False)
class EdgeHead:
    grid: int
    zoom: float
    centre: Floats
    scale: Floats
    layers: tuple[Convolution, ...]
    trust: float = 1.0


@dataclass(frozen=True)
class Suppression:
    overlap: float = 0.5
    cover: float = 1.0
    voting: float = 1.0


@dataclass(frozen=True)
class Losses:
    """Of AP50, by cause."""

    never_proposed: float
    too_small: float
    wrong_class: float
    loose_box: float
    duplicate: float
    background: float
    unlabelled: float


@dataclass(frozen=True)
class ClassScore:
    """How well one class was found. Precision and recall are at the default threshold."""

    ap50: float
    precision: float
    recall: float
    objects: int
    count_error: float | None = None
    """The mean over images of |objects found - objects there|."""
    count_bias: float | None = None
    """The same with its sign."""
    ap: float | None = None
    """AP50:95, the mean over the overlaps 0.5, 0.55, ... 0.95."""
    losses: Losses | None = None
    needed_size: float | None = None
    """If objects were too small to be found: the `min_size` to try next."""


@dataclass(frozen=True)
class Place:
    """A box in a training image, which is known by its file's name."""

    image: str
    box: tuple[float, float, float, float]


@dataclass(frozen=True, eq=False, kw_only=True)
class ClassModel:
    name: str
    suppression: Suppression
    slope: float
    intercept: float
    threshold: float
    rival_overlap: float = 1.0
    validation: ClassScore | None = None
    """Out of fold, for a model that was trained here."""
    validation_ranking: Array | None = None
    """The best detections out of fold: each one's score, and 1 for a hit."""
    learning_curve: tuple[float, float, float] | None = None
    """AP50 out of fold, of a kernel that learned from a quarter, half and all of the images."""
    unlabelled: tuple[Place, ...] = ()
    """Probable objects without a label, best first. They show only out of fold, since the final
    model has learned them as background."""

    def __post_init__(self) -> None:
        require_number("threshold", self.threshold, 0, 1)
        if self.validation_ranking is not None and self.validation_ranking.shape[1:] != (2,):
            raise ValueError("its ranking is not scores and hits")


@dataclass(frozen=True, eq=False, kw_only=True)
class Family:
    classes: tuple[ClassModel, ...]
    star: StarModel
    kernel: KernelModel | None = None
    rotations: int = 1
    stretch: int = 0
    edges: EdgeHead | None = None
    reading: ReadOptions = PLAIN
    embedding: Embedding | None = None
    trained_on: Array | None = None
    """The fingerprints of the training images."""
    point_size: float | None = None
    """The side of the boxes that dots were given in training, and are given when it is scored."""
    quarter_turns: bool = False
    """Whether it learned from images turned by quarters too."""
    needs_colour: bool = False
    """Whether it was trained in colour, and was not shown to do as well without."""

    def __post_init__(self) -> None:
        if self.point_size is not None:
            require_positive("point_size", self.point_size)
        channels = len(self.embedding.basis) if self.embedding else 0
        if self.star.features.backbone_channels not in range(bool(channels), channels + 1):
            raise ValueError("its filters do not fit its backbone")

    @property
    def names(self) -> list[str]:
        return [one.name for one in self.classes]
