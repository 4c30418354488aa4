"""What the user may choose about training."""

from dataclasses import dataclass

from partwise.errors import require_whole


@dataclass(frozen=True)
class Options:
    mirror: bool
    rotations: int
    memory_mb: int
    random_state: int | None

    def __post_init__(self) -> None:
        require_whole("rotations", self.rotations, 1, 72)
        require_whole("memory_mb", self.memory_mb, 0, 2**30)
        if self.random_state is not None:
            require_whole("random_state", self.random_state, 0, 2**63)
