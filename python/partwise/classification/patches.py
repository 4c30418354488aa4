"""Images at a standard size, and patches of their features to learn filters from."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image

from partwise import _core
from partwise._util.arrays import Floats, Frame
from partwise._util.threads import map_batched
from partwise.classification.inputs import BackboneImage
from partwise.images.pixels import ImageLike, read_pixels
from partwise.models.types import FeatureSpec

LARGEST_SIDE = 1024
"""That a model may ask for."""
_LONGEST_ASPECT = 4
_SAMPLED_IMAGES = 400


def at_shorter_side(image: ImageLike, side: int) -> Frame:
    """Bicubic, as Object Bank's filters expect. A very long image is squeezed."""
    if isinstance(image, BackboneImage):
        return image.frame()
    pixels = read_pixels(image)
    width, height = (
        round(side * min(n / min(pixels.shape[:2]), _LONGEST_ASPECT)) for n in pixels.shape[1::-1]
    )
    if pixels.dtype == np.uint8 and pixels.shape[0] < 2 * height:
        picture = Image.fromarray(pixels if pixels.shape[2] == 3 else pixels[..., 0])
        return np.atleast_3d(np.asarray(picture.resize((width, height), Image.Resampling.BICUBIC)))
    return _core.resize(pixels, width, height).transpose(1, 2, 0)


def sample_images(images: Sequence[ImageLike], rng: np.random.Generator) -> list[ImageLike]:
    return [images[i] for i in rng.permutation(len(images))[:_SAMPLED_IMAGES]]


def sample_patches(
    images: Sequence[ImageLike],
    prepare: Callable[[ImageLike], Frame],
    spec: FeatureSpec,
    levels: Sequence[int],
    side: int,
    count: int,
    rng: np.random.Generator,
) -> Floats:
    """About `count` rows of side x side x channels, equally from each level."""
    images = sample_images(images, rng)
    share = math.ceil(count / len(images) / len(levels))

    def sample(task: tuple[ImageLike, np.random.Generator]) -> Floats:
        image, own_rng = task
        patches = []
        for cells in _core.feature_maps(prepare(image), spec, levels, spec.channels):
            windows = sliding_window_view(cells, (side, side, spec.channels))
            chosen = own_rng.permutation(windows.shape[0] * windows.shape[1])[:share]
            patches.append(windows[np.divmod(chosen, windows.shape[1])].reshape(len(chosen), -1))
        return np.vstack(patches)

    return np.vstack(map_batched(sample, list(zip(images, rng.spawn(len(images)), strict=True))))
