"""What a decoder gives: an image's header, and the values that it stores."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from partwise._util.arrays import Array
from partwise.errors import PartwiseError

MAX_PIXELS = 170_000_000
MAX_SIDE = 131_072
"""These two are of an image that is read at once."""
MAX_TILED_SIDE = 1 << 20


@dataclass(frozen=True)
class Header:
    stored_size: tuple[int, int]
    orientation: int = 1
    """EXIF's."""
    deep: bool = False
    """Whether its values are other than unsigned bytes."""
    resolution: tuple[float, float] | None = None
    """Pixels in one of the units that ImageJ measures this image in."""
    tiled: bool = False
    """Whether any window of it can be read without the rest."""

    @property
    def steps(self) -> tuple[bool, bool, bool]:
        """To stand it upright: whether to swap its axes, then to flip x, then to flip y."""
        turn = self.orientation
        return turn in (5, 6, 7, 8), turn in (2, 3, 6, 7), turn in (3, 4, 7, 8)

    @property
    def upright_size(self) -> tuple[int, int]:
        return self.stored_size[::-1] if self.steps[0] else self.stored_size

    def upright(self, values: Array) -> Array:
        """For the values that Pillow cannot hold, and so cannot turn."""
        return reoriented(values, *self.steps)

    def upright_boxes(self, boxes: Array) -> Array:
        swap, *flips = self.steps
        corners = boxes.reshape(-1, 2, 2)[..., :: -1 if swap else 1]
        corners = np.where(flips, np.subtract(self.upright_size, corners), corners)
        return np.sort(corners, axis=1).reshape(-1, 4)


class Raster(NamedTuple):
    values: Array
    """Upright rows x columns x channels."""
    alpha: Array | None = None
    """Rows x columns x 1, of the same type."""
    premultiplied: bool = False

    @classmethod
    def of(cls, values: Array, alpha_in: tuple[int, ...] = (2, 4)) -> Raster:
        """The last channel is alpha if their number is among `alpha_in`."""
        values = values[..., None] if values.ndim == 2 else values
        transparent = values.ndim == 3 and values.shape[2] in alpha_in
        return cls(values, values[..., -1:] if transparent else None)


def reoriented(values: Array, swap: bool, flip_x: bool, flip_y: bool) -> Array:
    values = values.swapaxes(0, 1) if swap else values
    return values[:: -1 if flip_y else 1, :: -1 if flip_x else 1]


def is_within_limits(width: int, height: int) -> bool:
    return width * height <= MAX_PIXELS and max(width, height) <= MAX_SIDE


def require_within_limits(subject: object, width: int, height: int) -> None:
    if not is_within_limits(width, height):
        raise PartwiseError(
            f"{subject}: has over {MAX_PIXELS:,} pixels, or {MAX_SIDE:,} on a side; "
            "a detector can search it as a tiled TIFF, such as gdal_translate -co TILED=YES writes"
        )
