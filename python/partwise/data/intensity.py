"""Learning which part of the 16-bit range the training images use."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from partwise.data.images import Deferred, ImageLike, Reading, path_of, read_values
from partwise.runtime import map_in_order

_SAMPLED_IMAGES = 64
_HOT_PIXELS = 1e-4
_ALWAYS_8_BITS = (".jpg", ".jpeg", ".jfif", ".webp", ".bmp", ".gif", ".heic", ".heif", ".avif")


def learn_reading(images: Sequence[ImageLike], plane: Reading) -> Reading:
    """One range for all images: stretching each by itself would turn an empty well into noise."""

    def extremes(image: ImageLike) -> list[float]:
        if isinstance(image, np.ndarray) and image.dtype.itemsize != 2:
            return []
        values = read_values(image, "rgb", plane)
        if values.dtype.kind != "u" or values.dtype.itemsize != 2:
            return []
        shares = np.bincount(values.ravel()).cumsum() / values.size
        return np.searchsorted(shares, [_HOT_PIXELS, 1 - _HOT_PIXELS]).tolist()

    deep = [
        image
        for image in images
        if not isinstance(image, Deferred)
        and Path(path_of(image)).suffix.lower() not in _ALWAYS_8_BITS
    ]
    sample = deep[:: 1 + len(deep) // _SAMPLED_IMAGES]
    ranges = np.array([own for own in map_in_order(extremes, sample) if own])
    if not len(ranges) or np.ptp(ranges) > 65535 * 3 // 4:
        return plane
    darkest = min(float(ranges.min()), 65534.0)
    return replace(plane, darkest=darkest, brightest=max(float(ranges.max()), darkest + 1))
