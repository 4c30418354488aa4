"""What the user may choose about training."""

from dataclasses import dataclass
from typing import Any

from partwise.errors import PartwiseError, require_flag, require_whole


@dataclass(frozen=True)
class Options:
    mirror: bool
    rotations: int
    stretch: bool
    backbone: Any
    memory_mb: int
    random_state: int | None

    def __post_init__(self) -> None:
        require_whole("rotations", self.rotations, 1, 72)
        require_whole("memory_mb", self.memory_mb, 0, 2**30)
        require_flag("mirror", self.mirror)
        require_flag("stretch", self.stretch)
        if self.backbone is not None and self.rotations > 1:
            raise PartwiseError(
                "a backbone's maps cannot be turned; leave out rotations or backbone"
            )
