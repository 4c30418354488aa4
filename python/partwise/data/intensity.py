"""Learning which part of the 16-bit range the training images use."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from partwise.data.decoding import read_header
from partwise.data.images import Deferred, ImageLike, Reading, read_values
from partwise.runtime import map_in_order

_SAMPLED_IMAGES = 64
_HOT_PIXELS = 1e-4


def learn_reading(images: Sequence[ImageLike], plane: Reading) -> Reading:
    """One range for all images: stretching each by itself would turn an empty well into noise."""

    def extremes(image: ImageLike) -> list[float]:
        values = read_values(image, "rgb", plane)
        if values.dtype.kind != "u" or values.dtype.itemsize != 2:
            return []
        shares = np.bincount(values.ravel()).cumsum() / values.size
        return np.searchsorted(shares, [_HOT_PIXELS, 1 - _HOT_PIXELS]).tolist()

    sample = list(filter(_is_deep, images[:: 1 + len(images) // _SAMPLED_IMAGES]))
    ranges = np.array([own for own in map_in_order(extremes, sample) if own])
    if not len(ranges) or np.ptp(ranges) > 65535 * 3 // 4:
        return plane
    darkest = min(float(ranges.min()), 65534.0)
    return replace(plane, darkest=darkest, brightest=max(float(ranges.max()), darkest + 1))


def _is_deep(image: ImageLike) -> bool:
    if isinstance(image, np.ndarray):
        return image.dtype.itemsize == 2
    return not isinstance(image, Deferred) and read_header(image).deep
