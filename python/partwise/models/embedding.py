"""What a model records of its backbone."""

from dataclasses import dataclass

from partwise.arrays import Floats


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
    """How an image becomes a supplied map: resized, through the network, and reduced."""

    identity: Identity
    side: int
    """Images are resized to the area of a square of this side."""
    square: bool
    centre: Floats
    basis: Floats
    """Channels x the network's, scaled so that the results fit a signed seven bits."""

    @property
    def key(self) -> tuple[object, ...]:
        return self.identity, self.side, self.square, self.centre.tobytes(), self.basis.tobytes()
