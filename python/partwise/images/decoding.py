"""Image files and PIL images, as upright arrays of the values that they store."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from partwise._util.arrays import Array
from partwise.errors import PartwiseError, needing_extra, require_whole
from partwise.images.raster import (
    MAX_PIXELS,
    Header,
    Raster,
    is_within_limits,
    require_within_limits,
)
from partwise.images.windows import Window

if TYPE_CHECKING:
    from PIL.Image import Image

_EXIF_ORIENTATION = 0x0112


def read_header(image: Any) -> Header:
    if isinstance(image, Window):
        return replace(read_header(image.path), stored_size=image.size, tiled=False)
    with _explaining_errors(image):
        if _is_tiff(image):
            from partwise.images.tiff import tiff_header

            return tiff_header(image)
        with _opened(image) as picture:
            return _header_of(picture)


def decode(image: Any, page: int | None, channel: int | None, as_stored: bool = False) -> Raster:
    """`channel` only tells how to take a stack. `as_stored` applies no palette or inversion."""
    with _explaining_errors(image):
        if isinstance(image, Window):
            from partwise.images.tiff import read_tiff_window

            return read_tiff_window(image, page, channel)
        if _is_tiff(image):
            from partwise.images.tiff import read_tiff

            if isinstance(read := read_tiff(image, page, channel, as_stored), Raster):
                return read
            page = read
        with _opened(image) as picture:
            if page and picture is not image:
                require_whole(f"{image}: page", page, 0, getattr(picture, "n_frames", 1) - 1)
                picture.seek(page)
            if picture is not image and _is_deep_colour(picture):
                return Raster.of(_header_of(picture).upright(_deep_colours(picture, Path(image))))
            return Raster.of(_values_of(_upright(picture), as_stored))


def as_huge(image: object) -> Window | None:
    """All of a tiled TIFF that is too large to read at once. Any other image gives None."""
    if isinstance(image, str | os.PathLike) and _is_tiff(image):
        header = read_header(image)
        if header.tiled and not is_within_limits(*header.stored_size):
            return Window(Path(image).absolute(), (0, 0, *header.stored_size))
    return None


def _is_tiff(image: Any) -> bool:
    return isinstance(image, str | os.PathLike) and Path(image).suffix.lower() in (".tif", ".tiff")


def _header_of(picture: "Image") -> Header:
    from PIL.Image import Image

    # Pillow turns TIFFs itself, and its PNG class would decode the image to look for EXIF.
    turn = 1 if picture.format == "TIFF" else Image.getexif(picture).get(_EXIF_ORIENTATION)
    deep = picture.mode[0] in "IF" or _is_deep_colour(picture)
    return Header(picture.size, turn if isinstance(turn, int) else 1, deep)


def _upright(picture: "Image") -> "Image":
    from PIL.ImageOps import exif_transpose

    return exif_transpose(picture) if any(_header_of(picture).steps) else picture


def _values_of(picture: "Image", as_stored: bool) -> Array:
    if picture.mode[0] in "IF":
        values = np.asarray(picture)
        sixteen_bits = picture.mode == "I" and 0 <= values.min() <= values.max() <= 65535
        return values.astype(np.uint16) if sixteen_bits else values
    if picture.mode == "P" and as_stored:
        return np.asarray(picture)
    mode = ("L" if picture.mode[0] in "1L" and picture.mode != "LAB" else "RGB") + (
        "A" * picture.has_transparency_data
    )
    return np.asarray(picture if picture.mode == mode else picture.convert(mode))


def _is_deep_colour(picture: "Image") -> bool:
    """Of these, Pillow would keep only the upper 8 bits."""
    layouts = [tile[3] for tile in getattr(picture, "tile", ())]
    if picture.format == "PPM" and picture.mode == "RGB":
        return any(isinstance(one, tuple) and one[1] > 255 for one in layouts)
    return picture.format == "PNG" and bool({"RGB;16B", "RGBA;16B", "LA;16B"} & set(layouts))


def _deep_colours(picture: Any, path: Path) -> Array:
    content = path.read_bytes()
    if picture.format == "PNG":
        from imagecodecs import png_decode

        return png_decode(content)
    (codec, _, offset, (_, brightest)), count = picture.tile[0], 3 * picture.width * picture.height
    if codec == "ppm_plain":
        values = np.array(re.sub(rb"#.*", b"", content[offset:]).split()[:count], np.uint16)
    else:
        values = np.frombuffer(content, ">u2", count, offset)
    scaled = np.rint(np.minimum(values, brightest) * np.float32(65535 / brightest))
    return scaled.astype(np.uint16).reshape(picture.height, picture.width, 3)


@contextmanager
def _opened(image: Any) -> "Iterator[Image]":
    from PIL import Image, UnidentifiedImageError

    if isinstance(image, Image.Image):
        require_within_limits("an image", *image.size)
        yield image
        return
    if not isinstance(image, str | os.PathLike):
        raise PartwiseError(
            f"an image is a path, a PIL image or a NumPy array, not {type(image).__name__}"
        )
    if Path(image).suffix.lower() in (".heic", ".heif"):
        with needing_extra("heic", f"{image}: reading HEIC"):
            from pillow_heif import register_heif_opener
        register_heif_opener()
    # Given a name, Pillow maps an uncompressed TIFF into memory, and then turns it wrongly.
    with (
        Path(image).open("rb") if _is_tiff(image) else nullcontext(image) as source,
        Image.open(source) as picture,
    ):
        if picture.format == "EPS":
            raise UnidentifiedImageError  # Pillow would run a program to read it.
        require_within_limits(image, *picture.size)
        yield picture


@contextmanager
def _explaining_errors(image: Any) -> Iterator[None]:
    from PIL import UnidentifiedImageError
    from PIL.Image import DecompressionBombError

    image = image.path if isinstance(image, Window) else image
    subject = image if isinstance(image, str | os.PathLike) else "an image"
    try:
        yield
    except PartwiseError, MemoryError:
        raise
    except FileNotFoundError:
        raise PartwiseError(f"{subject}: no such image; check the path") from None
    except DecompressionBombError:
        require_within_limits(subject, MAX_PIXELS, MAX_PIXELS)
    except UnidentifiedImageError:
        raise PartwiseError(
            f"{subject}: is not an image that can be read; save it as PNG or JPEG"
        ) from None
    except Exception as error:  # On damaged files, the decoders raise errors of every kind.
        raise PartwiseError(f"{subject}: cannot be read ({error}); replace or remove it") from error
