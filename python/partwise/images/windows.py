"""Windows of a tiled TIFF that is too large to read at once."""

import math
import threading
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise, product
from pathlib import Path
from typing import Any, Self

import numpy as np

from partwise import _core
from partwise._util.arrays import Array, Size
from partwise.errors import needing_extra
from partwise.images.raster import require_within_limits

_CACHE_BYTES = 64 << 20
"""For GDAL's tiles. By default it would take a twentieth of the machine's memory."""
_READ_SIDE = 4096
"""Of one read. A wider one's row of tiles would not fit that cache, and be decoded many times."""
_opening = threading.Lock()


def open_raster(name: str | Path, driver: str) -> Any:
    """Without a `driver`, a file could make GDAL fetch others."""
    import rasterio

    # A slide has no place on the earth, of which rasterio would warn.
    quiet = warnings.catch_warnings(
        action="ignore", category=rasterio.errors.NotGeoreferencedWarning
    )
    with _opening, quiet:
        return rasterio.open(name, driver=driver)


@dataclass(frozen=True)
class Window:
    """It counts as an image wherever one is read."""

    path: Path
    bounds: tuple[int, ...]
    """x1, y1, x2, y2, in the file's own pixels."""
    reduction: int = 1
    """So many of those, on each side, are averaged into one."""

    @property
    def size(self) -> Size:
        x1, y1, x2, y2 = self.bounds
        return -((x1 - x2) // self.reduction), -((y1 - y2) // self.reduction)

    @property
    def scales(self) -> Array:
        """The file's pixels in one of its own, for each edge of a box."""
        return np.tile(np.subtract(self.bounds[2:], self.bounds[:2]) / self.size, 2)

    def in_file(self, boxes: Array) -> Array:
        return boxes * self.scales + self.bounds[:2] * 2

    def from_file(self, boxes: Array) -> Array:
        return (boxes - self.bounds[:2] * 2) / self.scales

    def part(self, box: Array, reduction: int = 1) -> Self:
        """As much of a `box`, in the file's pixels, as lies within it."""
        inside = np.clip(box, self.bounds[:2] * 2, self.bounds[2:] * 2).astype(int)
        return replace(self, bounds=tuple(inside.tolist()), reduction=reduction)

    def reduced_to(self, side: int) -> Self:
        """By a power of two, as a file's own overviews are, to at most the area of a square."""
        factor = max(math.sqrt(math.prod(self.size)), max(self.size) / 4) / side
        return replace(self, reduction=self.reduction << max(math.ceil(math.log2(factor)), 0))

    def grid(self, side: int) -> Iterator[Array]:
        """Boxes of about equal size that cover it, with at most `side` of the file's pixels."""
        columns, rows = (
            pairwise(np.linspace(low, high, 1 + math.ceil((high - low) / side)).astype(int))
            for low, high in zip(self.bounds[:2], self.bounds[2:], strict=True)
        )
        return (np.array([x1, y1, x2, y2]) for (y1, y2), (x1, x2) in product(rows, columns))

    def read(self, offset: int) -> Array:
        """Rows x columns x the samples of the page at that place in the file."""
        require_within_limits(self.path, *self.size)
        with needing_extra("geo", f"{self.path}: reading so large an image"):
            import rasterio
            from rasterio.enums import Resampling
        name, whole = f"GTIFF_DIR:off:{offset}:{self.path.absolute()}", (0, 0, *self.size)
        with (
            rasterio.Env(GDAL_CACHEMAX=_CACHE_BYTES, GDAL_NUM_THREADS=_core.thread_count()),
            open_raster(name, "GTiff") as file,
        ):
            planes = np.empty((file.count, *self.size[::-1]), file.dtypes[0])
            for piece in Window(self.path, whole).grid(max(_READ_SIDE // self.reduction, 1)):
                left, top, right, bottom = piece
                x1, y1, x2, y2 = np.minimum(self.in_file(piece), self.bounds[2:] * 2).tolist()
                file.read(
                    window=((y1, y2), (x1, x2)),
                    out=planes[:, top:bottom, left:right],
                    resampling=Resampling.average,
                )
        return planes.transpose(1, 2, 0)
