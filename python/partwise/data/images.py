"""Anything that counts as an image, as pixels for the core."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias, Union

import numpy as np

from partwise.arrays import Array
from partwise.data import decoding
from partwise.errors import PartwiseError, require_choice, require_whole
from partwise.files import PathLike

if TYPE_CHECKING:
    from PIL.Image import Image

ImageLike: TypeAlias = Union[PathLike, "Image", Array, "Deferred"]


@dataclass(frozen=True)
class Reading:
    """Which plane of an image to take, and which 16-bit values are black and white."""

    channel: int | None = None
    page: int | None = None
    darkest: float = 0.0
    brightest: float = 65535.0

    def __post_init__(self) -> None:
        for name, value in (("channel", self.channel), ("page", self.page)):
            if value is not None:
                require_whole(name, value, 0, 2**31)
        if not 0 <= self.darkest < self.brightest <= 65535:
            raise PartwiseError(f"{self.darkest} to {self.brightest} is no range of 16-bit values")

    @property
    def plane(self) -> dict[str, Any]:
        """Those of `channel` and `page` that were chosen."""
        chosen = {"channel": self.channel, "page": self.page}
        return {name: value for name, value in chosen.items() if value is not None}

    def of(self, image: ImageLike) -> ImageLike:
        """An image that is read in this way wherever it goes."""
        return image if self == PLAIN else Deferred(partial(read_pixels, image, "rgb", self))


PLAIN = Reading()


@dataclass(frozen=True)
class Deferred:
    pixels: Callable[[], Array]
    """Gives them as `read_pixels` does."""


def read_pixels(image: ImageLike, channels: str = "rgb", reading: Reading = PLAIN) -> Array:
    """Upright rows x columns x (1 or 3), as bytes or as float32 in 0..255. Bytes are not copied.

    `channels` is the order of an array's channels; files and PIL images know their own.
    """
    if isinstance(image, Deferred):
        return image.pixels()
    values = read_values(image, channels, reading)
    if values.dtype.char == "B":
        return values
    if values.dtype.kind == "u":
        pixels = values.astype(np.float32) - np.float32(reading.darkest)
        pixels /= np.float32((reading.brightest - reading.darkest) / 255)
        return np.clip(pixels, 0, 255, out=pixels)
    low, high = values.min(), values.max()
    # Filters and resampling overshoot a little; 0..255 in a float array is the mistake to catch.
    if not (low >= -0.25 and high <= 1.25):
        raise PartwiseError(
            f"{_subject(image)} holds floats from {low} to {high}, but they must be within 0..1, "
            "with no NaN"
        )
    return np.clip(values, 0, 1).astype(np.float32, copy=False) * np.float32(255)


def read_values(image: ImageLike, channels: str, reading: Reading) -> Array:
    """The same as they are stored: uint8, uint16, float or bool."""
    require_choice("channels", channels, ("rgb", "bgr"))
    if isinstance(image, np.ndarray):
        array = image
    else:
        array, channels = decoding.decode(image, reading.page, reading.channel), "rgb"
    values = array[..., None] if array.ndim == 2 else array
    if values.ndim == 3 and values.shape[2] in (3, 4) and channels == "bgr":
        values = values[..., 2::-1]
    # An array of one channel has been chosen already.
    if reading.channel is not None and values.ndim == 3 and values.shape[2] > 1:
        require_whole(f"{_subject(image)}: channel", reading.channel, 0, values.shape[2] - 1)
        values = values[..., reading.channel, None]
    if values.ndim != 3 or values.shape[2] not in (1, 3, 4) or values.size == 0:
        raise PartwiseError(
            f"{_subject(image)} has the shape {array.shape}, but must be rows x columns, "
            "with 1, 3 or 4 channels last, and not empty"
        )
    decoding.require_within_limits("an image", values.shape[1], values.shape[0])
    if values.dtype.kind not in "fb" and (values.dtype.kind != "u" or values.dtype.itemsize > 2):
        raise PartwiseError(
            f"{_subject(image)} has the type {array.dtype}, but must be uint8, uint16 or float"
        )
    return values[..., :3] if values.shape[2] == 4 else values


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


def path_of(image: object) -> str:
    """Nothing for an image in memory."""
    return os.fspath(image) if isinstance(image, str | os.PathLike) else ""


def _subject(image: ImageLike) -> str:
    return path_of(image) or "an image"
