"""Pieces of the images as JPEG, at any zoom and contrast, for a browser."""

import io
import threading
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from PIL import Image

from partwise import _core
from partwise._util.arrays import Array, Size
from partwise.data.boxes import clipped
from partwise.errors import PartwiseError
from partwise.images.decoding import as_huge
from partwise.images.pixels import ReadOptions, read_pixels
from partwise.images.windows import Window

BURNT_OUT = (0, 0.0002, 0.002, 0.01, 0.03, 0.08, 0.2)
"""For each contrast, the fraction of the pixels that become white. The first changes nothing."""
_KEPT_BYTES = 400 << 20
_KEPT_IMAGES = 16
_OVERVIEW = 6000


@dataclass(frozen=True, eq=False)
class _Decoded:
    pixels: Array
    overview: Window | None
    """What they show, of a huge image."""

    @property
    def size(self) -> Size:
        width, height = self.overview.bounds[2:] if self.overview else self.pixels.shape[1::-1]
        return width, height

    @cached_property
    def ranges(self) -> Array:
        step = 1 + int(np.sqrt(self.pixels.size) / 600)
        return np.quantile(self.pixels[::step, ::step], [0.001, *(1 - np.array(BURNT_OUT))])


class Pictures:
    def __init__(self, plane: ReadOptions) -> None:
        self._plane, self._lock = plane, threading.Lock()
        self._kept: dict[Path, _Decoded] = {}

    def piece(self, path: Path, box: Array, reduction: float, contrast: int) -> bytes:
        image = self._decoded(path)
        x1, y1, x2, y2 = box = clipped(box, image.size).astype(int)
        if x2 <= x1 or y2 <= y1:
            raise PartwiseError(f"{path}: has no pixels there")
        size = (max(1, round(float(side) / reduction)) for side in (x2 - x1, y2 - y1))
        levels = _core.resize(self._cut(image, box, reduction), *size)
        if contrast:
            darkest, brightest = image.ranges[[0, 1 + contrast]].tolist()
            levels = (levels - darkest) * (255 / max(brightest - darkest, 1e-6))
        planes = np.rint(levels.clip(0, 255)).astype(np.uint8)
        content = io.BytesIO()
        picture = Image.fromarray(planes[0] if len(planes) == 1 else planes.transpose(1, 2, 0))
        picture.save(content, "JPEG", quality=92, subsampling=0)
        return content.getvalue()

    def _cut(self, image: _Decoded, box: Array, reduction: float) -> Array:
        if (overview := image.overview) and reduction < overview.reduction:
            return read_pixels(overview.part(box, max(int(reduction), 1)), reading=self._plane)
        x1, y1, x2, y2 = (overview.from_file(box) if overview else box).astype(int)
        return image.pixels[y1 : max(y2, y1 + 1), x1 : max(x2, x1 + 1)]

    def _decoded(self, path: Path) -> _Decoded:
        """One at a time, or each tile of a large image would decode it."""
        with self._lock:
            kept = self._kept
            if path not in kept:
                overview = (whole := as_huge(path)) and whole.reduced_to(_OVERVIEW)
                kept[path] = _Decoded(read_pixels(overview or path, reading=self._plane), overview)
            kept[path] = kept.pop(path)
            while len(kept) > _KEPT_IMAGES or (
                len(kept) > 2 and sum(one.pixels.nbytes for one in kept.values()) > _KEPT_BYTES
            ):
                del kept[next(iter(kept))]
            return kept[path]
