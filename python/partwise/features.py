"""The building blocks, on their own: resizing, HOG and the distance transform."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from partwise import _core
from partwise._util.arrays import Floats
from partwise.errors import PartwiseError, require_positive, require_whole
from partwise.images.pixels import ImageLike, read_pixels
from partwise.images.raster import MAX_PIXELS
from partwise.models.types import FeatureSpec

HOG_CHANNELS = 31


class PyramidLevel(NamedTuple):
    """One level of `hog_pyramid`."""

    features: Floats
    """Rows x columns x 31."""
    unit: float
    """Pixels of the image in one cell. features[y, x] starts at (x + 1, y + 1) * unit."""


class Placements(NamedTuple):
    """What `distance_transform` gives: for each anchor, the best score and where it lies."""

    scores: Floats
    x: NDArray[np.int32]
    """The column of the best placement for each anchor."""
    y: NDArray[np.int32]


@lru_cache(8)
def _features(cell: int, interval: int, fine_octaves: int, soft_bins: bool) -> FeatureSpec:
    return FeatureSpec(cell, interval, fine_octaves, soft_bins=soft_bins)


def resize(image: ImageLike, scale: float, *, channels: str = "rgb") -> Floats:
    """The area average at round(side * scale), as floats in 0..1. Enlarging interpolates.

    >>> resize(np.ones((10, 20, 3)), 0.7).shape
    (7, 14, 3)
    """
    pixels = read_pixels(image, channels)
    require_positive("scale", scale)
    if not (scale * scale * pixels.shape[0] * pixels.shape[1] <= MAX_PIXELS):
        raise PartwiseError(f"scale is {scale}, but must give {MAX_PIXELS:,} pixels at most")
    height, width = (max(1, math.floor(side * scale + 0.5)) for side in pixels.shape[:2])
    planes = _core.resize(pixels, width, height, 1)
    return planes[0] if len(planes) == 1 else planes.transpose(1, 2, 0)


def hog(
    image: ImageLike, cell: int = 8, *, soft_bins: bool = False, channels: str = "rgb"
) -> Floats:
    """The 31-channel HOG of voc-release5, as rows x columns x 31.

    Each side has round(side / cell) - 2 cells. `soft_bins` shares each vote between the two
    nearest directions.

    >>> hog(np.zeros((480, 640), np.uint8)).shape
    (58, 78, 31)
    """
    require_whole("cell", cell, 2, 256)
    spec = _features(cell, 1, 0, bool(soft_bins))
    return _core.feature_maps(read_pixels(image, channels), spec, [0], HOG_CHANNELS)[0]


def hog_pyramid(
    image: ImageLike,
    cell: int = 8,
    interval: int = 10,
    *,
    fine_octaves: int = 0,
    soft_bins: bool = False,
    channels: str = "rgb",
) -> list[PyramidLevel]:
    """HOG at `interval` scales an octave, from fine to coarse, down to five cells a side.

    Each of `fine_octaves` puts an octave with cells of half the size in front; voc-release5 has 1.

    >>> [level.unit for level in hog_pyramid(np.zeros((160, 160)), interval=1)]
    [8.0, 16.0, 32.0]
    """
    require_whole("cell", cell, 2, 256)
    require_whole("interval", interval, 1, 64)
    require_whole("fine_octaves", fine_octaves, 0, 4)
    pixels = read_pixels(image, channels)
    count = 1 + math.floor(interval * math.log2(min(pixels.shape[:2]) / (5 * cell)))
    levels = list(range(-fine_octaves * interval, max(count, interval if fine_octaves else 1)))
    spec = _features(cell, interval, fine_octaves, bool(soft_bins))
    maps = _core.feature_maps(pixels, spec, levels, HOG_CHANNELS)
    return [
        PyramidLevel(cells, spec.unit(level)) for cells, level in zip(maps, levels, strict=True)
    ]


def distance_transform(
    scores: ArrayLike, deformation: tuple[float, float, float, float] = (1.0, 0.0, 1.0, 0.0)
) -> Placements:
    """The best placement of a part around each anchor p: max over q of scores[q] - cost(p - q).

    With `deformation` (ax, bx, ay, by), cost(dx, dy) = ax dx^2 + bx dx + ay dy^2 + by dy. A score
    of minus infinity forbids a placement.

    >>> best = distance_transform([[0.0, 0.0, 3.0]])
    >>> best.scores.tolist(), best.x.tolist()
    ([[0.0, 2.0, 3.0]], [[0, 2, 2]])
    """
    try:
        values, (ax, bx, ay, by) = np.ascontiguousarray(scores, np.float32), map(float, deformation)
    except TypeError, ValueError:
        raise PartwiseError(
            "give scores as rows x columns, and deformation as (ax, bx, ay, by)"
        ) from None
    if values.ndim != 2:
        raise PartwiseError(f"scores has the shape {values.shape}, but must be rows x columns")
    return Placements(*_core.distance_transform(values, ax, bx, ay, by, None))
