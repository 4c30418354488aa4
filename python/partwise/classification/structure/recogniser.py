"""One component of one class: a star model, and the kernel SVM over what it places."""

from dataclasses import dataclass
from functools import cached_property

from partwise import _core
from partwise._util.threads import PicklesWithoutCaches
from partwise.classification.structure.cutouts import Cutout, CutoutSearch
from partwise.models.types import KernelModel, StarModel
from partwise.parts.contributions import margin_terms


@dataclass(frozen=True, eq=False)
class Recogniser(PicklesWithoutCaches):
    label: int
    star: StarModel
    kernel: KernelModel | None
    """None for the linear part model."""
    placed_by_kernel: bool

    def recognise(self, cutout: Cutout) -> _core.Candidates:
        """The one window that is the whole cut-out, with its margin."""
        search, stages = self._stages
        pyramid = search.pyramid(cutout)
        found = search.place(pyramid)
        for stage in stages:
            found = stage(found, pyramid)
        return found

    def terms(self, found: _core.Candidates) -> dict[str, float]:
        """They sum to its margin."""
        if self.kernel is None:
            return {"linear margin": float(found.margins[0])}
        return margin_terms(self.kernel, found.evidence[0])

    @cached_property
    def _stages(self) -> tuple[CutoutSearch, list[_core.KernelPlacer | _core.Rescorer]]:
        search = CutoutSearch(self.star)
        if self.kernel is None:
            return search, []
        placers = [_core.KernelPlacer(self.kernel, search.core)] if self.placed_by_kernel else []
        return search, [*placers, _core.Rescorer(self.kernel, search.core)]
