"""One image with its boxes."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from partwise import _core
from partwise._util.arrays import Array
from partwise.errors import PartwiseError
from partwise.images.pixels import ImageLike, path_of

DEFAULT_LABEL = "object"


@dataclass(frozen=True, eq=False)
class Sample:
    """One image. Crowd and difficult boxes are neither objects nor background."""

    image: ImageLike
    boxes: Array
    labels: Array
    crowd: Array
    difficult: Array
    split: str | None = None
    finished: Array | None = None
    """If the image is only partly labelled: the rectangles in which every object is marked."""
    rejected: Array = field(default_factory=lambda: np.zeros((0, 4)))
    """Boxes that are known to hold no object."""

    @classmethod
    def of(
        cls,
        image: ImageLike,
        boxes: ArrayLike,
        labels: Iterable[object] | None = None,
        crowd: ArrayLike = False,
        difficult: ArrayLike = False,
    ) -> Self:
        """Checks the boxes and puts swapped corners in order."""
        try:
            corners = np.array(boxes, np.float64, ndmin=2)
        except TypeError, ValueError:
            corners = np.full((1, 1), np.nan)
        corners = corners if corners.size else np.zeros((0, 4))
        if corners.shape[1:] != (4,) or not (np.abs(corners) < 1e9).all():
            raise PartwiseError("each box must be four finite numbers: x1, y1, x2, y2")
        count = len(corners)
        if labels is None or isinstance(labels, str):
            labels = [labels or DEFAULT_LABEL] * count
        names = np.array([str(label) for label in labels], object)
        if len(names) != count:
            raise PartwiseError(f"there are {count} boxes but {len(names)} labels")
        return cls(
            image,
            np.sort(corners.reshape(count, 2, 2), axis=1).reshape(count, 4),
            names,
            np.broadcast_to(np.asarray(crowd, bool), count),
            np.broadcast_to(np.asarray(difficult, bool), count),
        )

    @property
    def ignored(self) -> Array:
        return self.crowd | self.difficult

    def covers(self, boxes: Array) -> Array:
        """Whether the labels say what each box shows.

        Outside the finished rectangles, they speak only for a box that is centred on a marked
        object, and so is no other one, and for one that is much like a rejected box.
        """
        if self.finished is None:
            return np.ones(len(boxes), bool)

        def within(ours: Array, theirs: Array) -> Array:
            return _core.nearest(ours, theirs, np.ones(len(theirs), bool))[0]

        centres = np.tile(boxes[:, :2] + boxes[:, 2:], 2) / 2 + [-0.1, -0.1, 0.1, 0.1]
        return (
            (within(boxes, self.finished) >= 0.75)
            | (within(centres, self.boxes) >= 0.5)
            | (_core.nearest(boxes, self.rejected)[0] >= 0.5)
        )

    def scaled(self, factors: Array) -> Self:
        """With all its boxes multiplied, across and down."""
        both = np.tile(factors, 2)
        finished = None if self.finished is None else self.finished * both
        return replace(
            self, boxes=self.boxes * both, finished=finished, rejected=self.rejected * both
        )

    @property
    def name(self) -> str:
        """The image's path, or nothing for an image in memory."""
        return path_of(self.image)
