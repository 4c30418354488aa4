"""The parameters of the structure classifier, which its docstring explains."""

from dataclasses import KW_ONLY, dataclass

from partwise.errors import (
    require_choice,
    require_flag,
    require_number,
    require_positive,
    require_whole,
)
from partwise.learning.bandwidths import BASE_KERNELS


@dataclass(eq=False, repr=False)
class StructureOptions:
    form: str = "structure"
    _: KW_ONLY
    base: str = "rbf"
    parts: int = 4
    scale_radius: int = 1
    placement: str = "filters"
    part_weights: str = "uniform"
    layout_weight: float = 0.02
    components: int = 1
    cluster_by: str = "shape"
    C: float = 3.0
    mirror: bool = True
    colour: bool = True
    soft_bins: bool = True

    def _validate_options(self) -> None:
        require_choice("form", self.form, ("structure", "root", "dpm", "max"))
        require_choice("base", self.base, BASE_KERNELS)
        require_choice("placement", self.placement, ("filters", "kernel"))
        require_choice("part_weights", self.part_weights, ("uniform", "learned"))
        require_choice("cluster_by", self.cluster_by, ("shape", "appearance"))
        require_whole("parts", self.parts, 0, 16)
        require_whole("scale_radius", self.scale_radius, 0, 6)
        require_whole("components", self.components, 1, 32)
        require_positive("C", self.C)
        require_number("layout_weight", self.layout_weight, 0, 1e12)
        for name in ("mirror", "colour", "soft_bins"):
            require_flag(name, getattr(self, name))
