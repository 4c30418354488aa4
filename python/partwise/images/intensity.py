"""Learning which range of values the training images use, where they have more than 8 bits."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from partwise._util.threads import map_in_order
from partwise.images.decoding import read_header
from partwise.images.pixels import (
    Deferred,
    ImageLike,
    ReadOptions,
    are_fractions,
    read_raster,
    value_range,
)

_SAMPLED_IMAGES = 64
_MOST_OF_A_RANGE = 0.75


def learn_range(images: Sequence[ImageLike], plane: ReadOptions) -> ReadOptions:
    """One range for all images: stretching each by itself would turn an empty well into noise."""

    def measure(image: ImageLike) -> tuple[np.dtype, tuple[float, float] | None]:
        values, alpha, _ = read_raster(image, "rgb", plane)
        # A program that gives floats in 0..1 has scaled them itself.
        if values.dtype.char in "B?" or (isinstance(image, np.ndarray) and are_fractions(values)):
            return values.dtype, None
        return values.dtype, value_range(values if alpha is None else values[alpha[..., 0] > 0])

    sample = filter(_is_deep, images[:: 1 + len(images) // _SAMPLED_IMAGES])
    measured = [(kind, own) for kind, own in map_in_order(measure, sample) if own]
    if not measured:
        return plane
    types, ranges = zip(*measured, strict=True)
    darkest, brightest = float(np.min(ranges)), float(np.max(ranges))
    floats = any(one.kind == "f" for one in types)
    if floats:
        full = 1 if -0.25 <= darkest <= brightest <= 1.25 else np.inf
    else:
        full = 65535 if all(one.char == "H" for one in types) else np.inf
    if brightest - darkest > _MOST_OF_A_RANGE * full:
        return plane
    if brightest == darkest:
        brightest += max(1, abs(darkest))
    return replace(plane, darkest=darkest, brightest=brightest, floats=floats)


def _is_deep(image: ImageLike) -> bool:
    if isinstance(image, np.ndarray):
        return image.dtype.char != "B"
    return not isinstance(image, Deferred) and read_header(image).deep
