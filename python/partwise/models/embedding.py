"""What a model records of its backbone."""

import math
from dataclasses import dataclass, replace

from partwise._util.arrays import Floats
from partwise.errors import require_number, require_whole

IMAGENET_MEAN, IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


@dataclass(frozen=True)
class Identity:
    name: str
    revision: str | None = None
    checksum: str | None = None
    """SHA-256 of the weights; None for a callable."""
    mean: tuple[float, ...] = ()
    deviation: tuple[float, ...] = ()
    """With `mean`, what the network's input is standardised by, from RGB in 0..1."""
    probe: tuple[float, ...] = ()
    """For a callable or a user's file: its summary of a fixed picture, to tell another by."""
    graph: str | None = None
    """The name of our own graph for these weights, if it ran in that."""

    @property
    def source(self) -> str | None:
        """What opens it again; nothing does for a callable."""
        return self.name if self.checksum else None


@dataclass(frozen=True, eq=False)
class Embedding:
    """How an image becomes a backbone map: resized, through the network, and reduced."""

    identity: Identity
    side: int
    """Without a `scale`, images are resized to the area of a square of this side. With one,
    smaller images are enlarged towards it."""
    square: bool
    centre: Floats
    basis: Floats
    """Channels x the network's, scaled so that the results fit a signed seven bits."""
    scale: float = 0.0
    """The network's pixels for one of the image's."""
    weights: tuple[float, ...] = ()
    """For several maps: the length that each one's cells are given. They then lie side by side."""

    def __post_init__(self) -> None:
        require_whole("the backbone's side", self.side, 32, 4096)
        require_number("the backbone's scale", self.scale, 0, 4)
        if self.centre.ndim != 1 or self.basis.shape[1:] != self.centre.shape:
            raise ValueError("the backbone's centre does not fit its basis")

    def scale_for(self, size: tuple[int, int]) -> float:
        return min(max(self.side / math.sqrt(math.prod(size)), self.scale), 2 * self.scale)

    @property
    def sizing(self) -> tuple[object, ...]:
        """Equal for embeddings that can share the network's pass."""
        return replace(self.identity, name="", revision=None), self.side, self.square, self.scale

    @property
    def key(self) -> tuple[object, ...]:
        return *self.sizing, self.weights, self.centre.tobytes(), self.basis.tobytes()
