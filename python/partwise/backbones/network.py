"""What every kind of backbone has, and what it gives."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from partwise._util.arrays import Array, Floats
from partwise.models.embedding import Identity


@dataclass(frozen=True, eq=False)
class Tokens:
    maps: tuple[Floats, ...]
    """Each is rows x columns x channels, over the whole image."""
    class_token: Floats | None = None

    @classmethod
    def of(cls, cells: Floats) -> Self:
        return cls((cells,))


@dataclass(frozen=True)
class Habits:
    """How a network is best used. The defaults suit one that is unknown, and may be slow."""

    tile: int = 32
    """Strides on a side of a large image's tiles. Attention's cost grows with their square."""
    object_pixels: tuple[int, int] = (28, 96)
    """Small objects are enlarged to the first size, and large ones shrunk to the second."""
    image_side: int = 224
    """Smaller images are enlarged, unless they are usual among the training images."""
    from_corner: bool = False
    """Whether a cell is centred on its first pixel, as after PyTorch's padded convolutions."""
    for_objects: tuple[float, ...] = ()
    """The weight of each map for a detector. By default they are equal."""
    for_scenes: tuple[float, ...] = ()
    """The same for a classifier."""


CHEAP = Habits(tile=36, object_pixels=(48, 128), image_side=320)
"""For an unknown network whose time is likely to grow only with the area."""


class Network:
    identity: Identity
    stride: int = 32
    """The sides of its input are multiples of this."""
    habits: Habits = Habits()

    def __call__(self, pixels: Array) -> Tokens:
        """For rows x columns x RGB in 0..255, as bytes or floats."""
        raise NotImplementedError

    def probe(self) -> tuple[float, ...]:
        """Its summary of a fixed picture, by which another network is told from it."""
        y, x = np.indices((224, 224))
        maps = self(np.dstack([x ^ y, x * y // 196, 9 * x + y]).astype(np.uint8)).maps
        return tuple(np.concatenate([cells.mean(axis=(0, 1)) for cells in maps]).tolist())


def as_bytes(pixels: Array) -> Array:
    """A new contiguous array."""
    return (pixels if pixels.dtype == np.uint8 else np.rint(pixels)).astype(np.uint8, order="C")
