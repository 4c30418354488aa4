"""Pieces of the images as JPEG, at any zoom and contrast, for a browser."""

import io
import threading
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from PIL import Image

from partwise import _core
from partwise._util.arrays import Array
from partwise.data.boxes import clipped
from partwise.errors import PartwiseError
from partwise.images.pixels import ReadOptions, read_pixels

BURNT_OUT = (0, 0.0002, 0.002, 0.01, 0.03, 0.08, 0.2)
"""For each contrast, the fraction of the pixels that become white. The first changes nothing."""
_KEPT_BYTES = 400 << 20
_KEPT_IMAGES = 16


@dataclass(frozen=True, eq=False)
class _Decoded:
    pixels: Array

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
        height, width = image.pixels.shape[:2]
        x1, y1, x2, y2 = clipped(box, (width, height)).astype(int).tolist()
        if x2 <= x1 or y2 <= y1:
            raise PartwiseError(f"{path}: has no pixels there")
        size = (max(1, round(side / reduction)) for side in (x2 - x1, y2 - y1))
        levels = _core.resize(image.pixels[y1:y2, x1:x2], *size)
        if contrast:
            darkest, brightest = image.ranges[[0, 1 + contrast]].tolist()
            levels = (levels - darkest) * (255 / max(brightest - darkest, 1e-6))
        planes = np.rint(levels.clip(0, 255)).astype(np.uint8)
        content = io.BytesIO()
        picture = Image.fromarray(planes[0] if len(planes) == 1 else planes.transpose(1, 2, 0))
        picture.save(content, "JPEG", quality=92, subsampling=0)
        return content.getvalue()

    def _decoded(self, path: Path) -> _Decoded:
        """One at a time, or each tile of a large image would decode it."""
        with self._lock:
            kept = self._kept
            if path not in kept:
                kept[path] = _Decoded(read_pixels(path, reading=self._plane))
            kept[path] = kept.pop(path)
            while len(kept) > _KEPT_IMAGES or (
                len(kept) > 2 and sum(one.pixels.nbytes for one in kept.values()) > _KEPT_BYTES
            ):
                del kept[next(iter(kept))]
            return kept[path]
