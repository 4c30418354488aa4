"""Anything that counts as an image, as pixels for the core."""

import math
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from partwise._util.arrays import Array
from partwise._util.files import PathLike
from partwise.errors import PartwiseError, require_choice, require_whole, warn
from partwise.images import decoding
from partwise.images.raster import Raster, require_within_limits
from partwise.images.windows import Window

if TYPE_CHECKING:
    from PIL.Image import Image

type ImageLike = PathLike | Image | Array | Deferred | Window
_HOT_PIXELS = 1e-4
_MOSTLY_OUTSIDE = 0.95


@dataclass(frozen=True)
class ReadOptions:
    """Which plane of an image to take, and which of its values are black and white.

    Unsigned bytes are always taken as they are.
    """

    channel: int | None = None
    page: int | None = None
    darkest: float = 0.0
    brightest: float = 65535.0
    floats: bool = False
    """Whether the range was learned from floats, and so holds for those within 0..1 too."""

    def __post_init__(self) -> None:
        for name, value in (("channel", self.channel), ("page", self.page)):
            if value is not None:
                require_whole(name, value, 0, 2**31)
        if not -math.inf < self.darkest < self.brightest < math.inf:
            raise PartwiseError(f"{self.darkest} to {self.brightest} is no range of values")

    @property
    def has_range(self) -> bool:
        return (self.darkest, self.brightest) != (ReadOptions.darkest, ReadOptions.brightest)

    @property
    def plane(self) -> dict[str, Any]:
        """Those of `channel` and `page` that were chosen."""
        chosen = {"channel": self.channel, "page": self.page}
        return {name: value for name, value in chosen.items() if value is not None}

    def of(self, image: ImageLike) -> ImageLike:
        """An image that is read in this way wherever it goes."""
        return image if self == PLAIN else Deferred(partial(read_pixels, image, "rgb", self))


PLAIN = ReadOptions()


@dataclass(frozen=True)
class Deferred:
    pixels: Callable[[], Array]
    """Gives them as `read_pixels` does."""


def read_pixels(image: ImageLike, channels: str = "rgb", reading: ReadOptions = PLAIN) -> Array:
    """Upright rows x columns x (1 or 3), as bytes or as float32 in 0..255. Bytes are not copied.

    `channels` is the order of an array's channels; files and PIL images know their own.
    """
    if isinstance(image, Deferred):
        return image.pixels()
    values, alpha, premultiplied = read_raster(image, channels, reading)
    pixels = values if values.dtype.char == "B" else _in_levels(image, values, reading)
    if alpha is None:
        return pixels
    if values.dtype.char == alpha.dtype.char == "B" and not premultiplied:
        hidden = np.multiply(~pixels, alpha, dtype=np.uint16)  # Floats would take far longer.
        hidden += 127
        hidden //= 255
        return ~hidden.astype(np.uint8)
    opacity = (alpha / np.float32(_opaque(alpha))).astype(np.float32, copy=False).clip(0, 1)
    blended = np.minimum((pixels if premultiplied else pixels * opacity) + 255 * (1 - opacity), 255)
    return np.rint(blended).astype(np.uint8) if values.dtype.char == "B" else blended


def read_raster(image: ImageLike, channels: str, reading: ReadOptions) -> Raster:
    """The 1 or 3 channels to use, as they are stored, and alpha if any pixel is transparent."""
    if isinstance(array := in_rgb(image, channels), np.ndarray):
        raster = Raster.of(array, alpha_in=(4,))
    else:
        raster = decoding.decode(image, reading.page, reading.channel)
    values, alpha = raster.values, raster.alpha
    # An array of one channel has been chosen already.
    if reading.channel is not None and values.ndim == 3 and values.shape[2] > 1:
        require_whole(f"{_subject(image)}: channel", reading.channel, 0, values.shape[2] - 1)
        values, alpha = values[..., reading.channel, None], None
    if alpha is not None and values.shape[2] in (2, 4):
        values = values[..., :-1]
    if values.ndim != 3 or values.shape[2] not in (1, 3) or values.size == 0:
        raise PartwiseError(
            f"{_subject(image)} has the shape {getattr(image, 'shape', values.shape)}, but must be "
            "rows x columns, with 1, 3 or 4 channels last, and not empty"
        )
    require_within_limits("an image", values.shape[1], values.shape[0])
    if values.dtype.kind not in "uifb":
        raise _wrong_type(image, values)
    transparent = alpha is not None and _hides_something(alpha)
    return Raster(values, alpha if transparent else None, raster.premultiplied)


def in_rgb(image: Any, channels: str) -> Any:
    """Only an array's channels can be in another order; files and PIL images know their own."""
    require_choice("channels", channels, ("rgb", "bgr"))
    if channels == "rgb" or not isinstance(image, np.ndarray) or image.ndim != 3:
        return image
    count = image.shape[2]
    return image[..., ::-1] if count == 3 else image[..., [2, 1, 0, 3]] if count == 4 else image


def is_grey(pixels: Array) -> bool:
    """Judged by a few thousand pixels, with room for a JPEG's rounding."""
    sample = pixels[:: 1 + len(pixels) // 48, :: 1 + pixels.shape[1] // 48].astype(np.int16)
    return bool(np.abs(sample[..., 1:] - sample[..., :1]).max(initial=0) <= 3)


def is_blank(pixels: Array) -> bool:
    return all((pixels[::step] == pixels[0, 0]).all() for step in (64, 1))


def value_range(values: Array) -> tuple[float, float] | None:
    """The least and the greatest finite value, but for hot and dead pixels."""
    if values.dtype.kind == "u" and values.dtype.itemsize == 2:
        shares = np.bincount(values.ravel()).cumsum() / max(values.size, 1)
        low, high = np.searchsorted(shares, [_HOT_PIXELS, 1 - _HOT_PIXELS])
    elif len(finite := values[np.isfinite(values)]):
        low, high = np.quantile(finite, [_HOT_PIXELS, 1 - _HOT_PIXELS], method="inverted_cdf")
    else:
        return None
    return (float(low), float(high)) if values.size else None


def are_fractions(values: Array) -> bool:
    """Floats in 0..1. Filters and resampling overshoot a little."""
    if values.dtype.kind not in "fb":
        return False
    return bool(np.fmin.reduce(values, None) >= -0.25 and np.fmax.reduce(values, None) <= 1.25)


def _in_levels(image: ImageLike, values: Array, reading: ReadOptions) -> Array:
    darkest, brightest = _black_and_white(image, values, reading)
    # Wider values can differ by less than float32 resolves.
    pixels = values.astype(np.result_type(values.dtype, np.float32))
    with np.errstate(over="ignore"):
        pixels -= darkest
        if (span := brightest - darkest) == 1:
            pixels *= 255
        else:
            pixels /= max(span / 255, np.finfo(pixels.dtype).tiny)
    # NaN, which marks pixels without data, becomes black.
    return np.minimum(np.fmax(pixels, 0, out=pixels), 255, out=pixels).astype("f", copy=False)


def _black_and_white(image: ImageLike, values: Array, reading: ReadOptions) -> tuple[float, float]:
    in_memory, kind = isinstance(image, np.ndarray), values.dtype.kind
    if kind == "b" or (not reading.floats and are_fractions(values)):
        if not (in_memory and np.isnan(values.max())):
            return 0, 1
    elif reading.has_range:
        _warn_if_outside(values, reading)
        return reading.darkest, reading.brightest
    elif kind == "u" and values.dtype.itemsize == 2:
        return 0, 65535
    elif not in_memory:  # Its type's range would leave it blank.
        if isinstance(image, Window):
            return _range_of_huge(image.path, image.path.stat().st_mtime_ns, reading)
        return value_range(values) or (0, 1)
    if kind != "f":
        raise _wrong_type(image, values)
    raise PartwiseError(
        f"an image holds floats from {values.min()} to {values.max()}, but they must be within "
        "0..1, with no NaN"
    )


@lru_cache(4)
def _range_of_huge(path: Path, _changed: int, reading: ReadOptions) -> tuple[float, float]:
    """One for all its windows."""
    return value_range(read_raster(overview(path, 2048), "rgb", reading).values) or (0, 1)


def overview(image: ImageLike, side: int) -> ImageLike:
    """A huge image, reduced until it has at most the area of a square of `side`; or any other."""
    huge = decoding.as_huge(image)
    return huge.reduced_to(side) if huge else image


def _warn_if_outside(values: Array, reading: ReadOptions) -> None:
    step = 1 + min(values.shape[:2]) // 64
    sample = values[::step, ::step]
    outside = (sample < reading.darkest) | (sample > reading.brightest)
    if outside.mean() >= _MOSTLY_OUTSIDE and sample.min() != sample.max():
        warn(
            f"nearly all of an image's values lie outside {reading.darkest:g} to "
            f"{reading.brightest:g}, the range that the model was trained on, so it looks blank; "
            "save it with the training images' bit depth, or train on images like it"
        )


def _opaque(alpha: Array) -> float:
    return np.iinfo(alpha.dtype).max if alpha.dtype.kind in "ui" else 1


def _hides_something(alpha: Array) -> bool:
    """Microscopes' fourth channels pass for alpha, but vary without ever being just opaque."""
    low, high, opaque = alpha.min(), alpha.max(), _opaque(alpha)
    return bool(low < opaque and (alpha.dtype.char == "B" or high in (low, opaque)))


def _wrong_type(image: ImageLike, values: Array) -> PartwiseError:
    return PartwiseError(
        f"{_subject(image)} has the type {values.dtype}, but must be uint8, uint16 or float"
    )


def image_size(image: ImageLike) -> tuple[int, int]:
    """The upright width and height, without decoding a file."""
    if not isinstance(image, np.ndarray | Deferred):
        return decoding.read_header(image).upright_size
    shape = (image if isinstance(image, np.ndarray) else image.pixels()).shape
    height, width = shape[:2] if len(shape) > 1 else read_pixels(image).shape[:2]
    return width, height


def to_picture(image: ImageLike, channels: str = "rgb") -> "Image":
    """A new upright RGB picture."""
    from PIL import Image

    pixels = read_pixels(image, channels)
    levels = pixels if pixels.dtype == np.uint8 else np.rint(pixels).astype(np.uint8)
    return Image.fromarray(levels if levels.shape[2] == 3 else levels[..., 0]).convert("RGB")


def require_several(images: object) -> None:
    """One colour image would pass for a list of its rows."""
    one = isinstance(images, np.ndarray) and images.shape[2:] in ((1,), (3,), (4,))
    if one or isinstance(images, str) or not isinstance(images, Iterable):
        raise PartwiseError("give a list of images, even for one")


def path_of(image: object) -> str:
    """Nothing for an image in memory."""
    return os.fspath(image) if isinstance(image, str | os.PathLike) else ""


def file_of(image: object) -> str:
    """The same, or the file that a window is of."""
    return path_of(image.path if isinstance(image, Window) else image)


def _subject(image: ImageLike) -> str:
    return file_of(image) or "an image"
