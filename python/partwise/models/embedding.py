"""What a model records of its backbone."""

from dataclasses import dataclass

from partwise._util.arrays import Floats
from partwise.errors import require_whole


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
    """A callable's summary of a fixed picture, by which another one is told from it."""

    @property
    def source(self) -> str | None:
        """What opens it again; nothing does for a callable."""
        return self.name if self.checksum else None


@dataclass(frozen=True, eq=False)
class Embedding:
    """How an image becomes a backbone map: resized, through the network, and reduced."""

    identity: Identity
    side: int
    """Images are resized to the area of a square of this side."""
    square: bool
    centre: Floats
    basis: Floats
    """Channels x the network's, scaled so that the results fit a signed seven bits."""

    def __post_init__(self) -> None:
        require_whole("the backbone's side", self.side, 32, 4096)
        if self.centre.ndim != 1 or self.basis.shape[1:] != self.centre.shape:
            raise ValueError("the backbone's centre does not fit its basis")

    @property
    def key(self) -> tuple[object, ...]:
        return self.identity, self.side, self.square, self.centre.tobytes(), self.basis.tobytes()
