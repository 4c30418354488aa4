"""Image files and PIL images, as upright arrays of the values that they store."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from partwise.arrays import Array
from partwise.errors import PartwiseError, needing_extra, require_whole

if TYPE_CHECKING:
    from PIL.Image import Image

MAX_PIXELS = 170_000_000
MAX_SIDE = 131_072
_EXIF_ORIENTATION = 0x0112


@dataclass(frozen=True)
class Header:
    stored_size: tuple[int, int]
    orientation: int = 1
    """EXIF's."""
    deep: bool = False
    """Whether its values have more than 8 bits."""

    @property
    def steps(self) -> tuple[bool, bool, bool]:
        """To stand it upright: whether to swap its axes, then to flip x, then to flip y."""
        turn = self.orientation
        return turn in (5, 6, 7, 8), turn in (2, 3, 6, 7), turn in (3, 4, 7, 8)

    @property
    def upright_size(self) -> tuple[int, int]:
        return self.stored_size[::-1] if self.steps[0] else self.stored_size

    def upright(self, values: Array) -> Array:
        swap, flip_x, flip_y = self.steps
        values = values.swapaxes(0, 1) if swap else values
        return values[:: -1 if flip_y else 1, :: -1 if flip_x else 1]

    def upright_boxes(self, boxes: Array) -> Array:
        swap, *flips = self.steps
        corners = boxes.reshape(-1, 2, 2)[..., :: -1 if swap else 1]
        corners = np.where(flips, np.subtract(self.upright_size, corners), corners)
        return np.sort(corners, axis=1).reshape(-1, 4)


def require_within_limits(subject: object, width: int, height: int) -> None:
    if width * height > MAX_PIXELS or max(width, height) > MAX_SIDE:
        raise PartwiseError(
            f"{subject}: has over {MAX_PIXELS:,} pixels, or {MAX_SIDE:,} on a side; "
            "cut it into pieces"
        )


def read_header(image: Any) -> Header:
    with _explaining_errors(image):
        if _is_tiff(image):
            from partwise.data.tiff import tiff_header

            return Header(*tiff_header(image))
        with _opened(image) as picture:
            return _header_of(picture)


def decode(image: Any, page: int | None, channel: int | None) -> Array:
    """Rows x columns, with any channels last. `channel` only tells how to take a stack."""
    with _explaining_errors(image):
        if _is_tiff(image):
            from partwise.data.tiff import read_tiff, tiff_header

            header = Header(*tiff_header(image))
            require_within_limits(image, *header.stored_size)
            if (values := read_tiff(image, page, channel)) is not None:
                return header.upright(_within_16_bits(values))
        with _opened(image) as picture:
            if page and picture is not image:
                require_whole(f"{image}: page", page, 0, getattr(picture, "n_frames", 1) - 1)
                picture.seek(page)
            return _header_of(picture).upright(_values_of(picture, image))


def _is_tiff(image: Any) -> bool:
    return isinstance(image, str | os.PathLike) and Path(image).suffix.lower() in (".tif", ".tiff")


def _header_of(picture: "Image") -> Header:
    from PIL.Image import Image

    # Pillow turns TIFFs itself, and its PNG class would decode the image to look for EXIF.
    turn = 1 if picture.format == "TIFF" else Image.getexif(picture).get(_EXIF_ORIENTATION)
    deep = picture.mode.startswith("I") or _is_deep_colour_png(picture)
    return Header(picture.size, turn if isinstance(turn, int) else 1, deep)


def _is_deep_colour_png(picture: "Image") -> bool:
    tiles = getattr(picture, "tile", ()) if picture.format == "PNG" else ()
    return any(tile[3] in ("RGB;16B", "RGBA;16B", "LA;16B") for tile in tiles)


def _values_of(picture: "Image", image: Any) -> Array:
    if picture is not image and _is_deep_colour_png(picture):
        from imagecodecs import png_decode  # Pillow would keep only the upper 8 bits.

        values = png_decode(Path(image).read_bytes())
        return values[..., 0] if values.shape[2] == 2 else values
    if picture.mode not in ("L", "RGB", "RGBA", "F") and not picture.mode.startswith("I"):
        picture = picture.convert("L" if picture.mode in ("1", "LA") else "RGBA")
    return _within_16_bits(np.asarray(picture))


def _within_16_bits(values: Array) -> Array:
    if values.dtype.kind == "i" or (values.dtype.kind == "u" and values.dtype.itemsize > 2):
        return np.clip(values, 0, min(np.iinfo(values.dtype).max, 65535)).astype(np.uint16)
    return values


@contextmanager
def _opened(image: Any) -> Iterator["Image"]:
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
    with Image.open(image) as picture:
        if picture.format == "EPS":
            raise UnidentifiedImageError  # Pillow would run a program to read it.
        require_within_limits(image, *picture.size)
        yield picture


@contextmanager
def _explaining_errors(image: Any) -> Iterator[None]:
    from PIL import UnidentifiedImageError
    from PIL.Image import DecompressionBombError

    subject = image if isinstance(image, str | os.PathLike) else "an image"
    try:
        yield
    except (PartwiseError, MemoryError):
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
