"""Anything that counts as an image, as pixels for the core."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from partwise.arrays import Array
from partwise.errors import PartwiseError, require_choice
from partwise.files import PathLike

if TYPE_CHECKING:
    from PIL.Image import Image

ImageLike: TypeAlias = "PathLike | Image | Array"

MAX_PIXELS = 170_000_000
IMAGE_SUFFIXES = frozenset(
    {".bmp", ".gif", ".jfif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
)
_EXIF_ORIENTATION = 0x0112


def read_pixels(image: ImageLike, channels: str = "rgb") -> Array:
    """Upright rows x columns x (1 or 3), as bytes or as float32 in 0..255. Bytes are not copied.

    `channels` is the order of an array's channels; files and PIL images know their own.
    """
    require_choice("channels", channels, ("rgb", "bgr"))
    if isinstance(image, np.ndarray):
        return _from_array(image, channels)
    with _opened(image) as picture:
        return _from_picture(picture)


def image_size(image: ImageLike) -> tuple[int, int]:
    """The upright width and height, without decoding a file."""
    if isinstance(image, np.ndarray):
        height, width = read_pixels(image).shape[:2]
        return width, height
    with _opened(image) as picture:
        turned = picture.getexif().get(_EXIF_ORIENTATION) in (5, 6, 7, 8)
        return (picture.height, picture.width) if turned else picture.size


def to_picture(image: ImageLike, channels: str = "rgb") -> "Image":
    """A new upright RGB picture."""
    from PIL import Image

    pixels = read_pixels(image, channels)
    levels = pixels if pixels.dtype == np.uint8 else np.rint(pixels).astype(np.uint8)
    return Image.fromarray(levels if levels.shape[2] == 3 else levels[..., 0]).convert("RGB")


def visible_files(folder: Path) -> list[Path]:
    """Every file below `folder`, in order, without those that file managers leave behind."""
    found, seen = [], set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        real = os.path.realpath(parent)
        if real in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if name[0] != "." and name != "__MACOSX")
        found += [Path(parent, name) for name in sorted(names) if name[0] != "."]
    return found


def image_files(folder: Path) -> list[Path]:
    return [path for path in visible_files(folder) if path.suffix.lower() in IMAGE_SUFFIXES]


@contextmanager
def _opened(image: "PathLike | Image") -> Iterator["Image"]:
    from PIL import Image, UnidentifiedImageError

    if isinstance(image, Image.Image):
        yield image
        return
    if not isinstance(image, str | os.PathLike):
        raise PartwiseError(
            f"an image is a path, a PIL image or a NumPy array, not {type(image).__name__}"
        )
    try:
        with Image.open(image) as picture:
            if picture.width * picture.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            yield picture
    except FileNotFoundError:
        raise PartwiseError(f"{image}: no such image; check the path") from None
    except Image.DecompressionBombError:
        raise PartwiseError(
            f"{image}: has over {MAX_PIXELS:,} pixels; cut it into pieces"
        ) from None
    except UnidentifiedImageError:
        raise PartwiseError(
            f"{image}: is not an image that can be read; save it as PNG or JPEG"
        ) from None
    except (OSError, SyntaxError, ValueError, EOFError) as error:
        raise PartwiseError(f"{image}: cannot be read ({error}); replace or remove it") from error


def _from_picture(picture: "Image") -> Array:
    from PIL import ImageOps

    if picture.getexif().get(_EXIF_ORIENTATION, 1) != 1:
        picture = ImageOps.exif_transpose(picture)
    if picture.mode.startswith("I"):
        return _from_array(np.clip(np.asarray(picture), 0, 65535).astype(np.uint16), "rgb")
    if picture.mode not in ("L", "RGB", "RGBA", "F"):
        picture = picture.convert("L" if picture.mode in ("1", "LA") else "RGBA")
    return _from_array(np.asarray(picture), "rgb")


def _from_array(array: Array, channels: str) -> Array:
    pixels = array[..., None] if array.ndim == 2 else array
    if pixels.ndim != 3 or pixels.shape[2] not in (1, 3, 4) or pixels.size == 0:
        raise PartwiseError(
            f"an image has the shape {array.shape}, but must be rows x columns, "
            "with 1, 3 or 4 channels last, and not empty"
        )
    if pixels.shape[0] * pixels.shape[1] > MAX_PIXELS:
        raise PartwiseError(f"an image has over {MAX_PIXELS:,} pixels; cut it into pieces")
    pixels = pixels[..., 2::-1] if channels == "bgr" else pixels[..., :3]
    if pixels.dtype == np.uint8:
        return pixels
    if pixels.dtype.kind == "u" and pixels.dtype.itemsize == 2:
        return pixels.astype(np.float32) / np.float32(257)
    if pixels.dtype.kind not in "fb":
        raise PartwiseError(f"an image's type is {array.dtype}, but must be uint8, uint16 or float")
    low, high = pixels.min(), pixels.max()
    # Filters and resampling overshoot a little; 0..255 in a float array is the mistake to catch.
    if not (low >= -0.25 and high <= 1.25):
        raise PartwiseError(
            f"a float image runs from {low} to {high}, but must be within 0..1 and hold no NaN"
        )
    return np.clip(pixels, 0, 1).astype(np.float32, copy=False) * np.float32(255)
