"""Why one detection has its margin."""

from dataclasses import dataclass, field

import numpy as np

from partwise.arrays import Array, Floats
from partwise.detection.detections import Detections
from partwise.learning.shares import summed_by_term, terms_apart
from partwise.models.types import ClassModel, KernelModel

_SUPPORTS = 5


@dataclass(frozen=True, eq=False)
class Support:
    """A window of a training image, and what it adds to the margin."""

    image: str
    box: Array
    share: float


@dataclass(frozen=True, eq=False)
class Explanation:
    detection: Detections
    model: ClassModel = field(repr=False)
    evidence: Floats = field(repr=False)

    @property
    def margin(self) -> float:
        return float(self.detection.margins[0])

    @property
    def terms(self) -> dict[str, float]:
        """The root, each part, the layout and any others. They sum to the margin."""
        if kernel := self.model.kernel:
            sums = summed_by_term(kernel.projections, self._shares(kernel))
            return sums | {"bias": float(kernel.intercepts[0])}
        parts = [f"part {number}" for number in range(1, len(self.evidence) - 2)]
        return dict(zip(["root", *parts, "layout", "bias"], self.evidence.tolist(), strict=True))

    @property
    def supports(self) -> list[Support]:
        """The training examples that add most to the margin. An imported model has none."""
        if not (kernel := self.model.kernel):
            return []
        totals = self._shares(kernel).sum(axis=0)
        names, images = kernel.image_names, kernel.support_images
        best = [i for i in np.argsort(-totals)[:_SUPPORTS] if totals[i] > 0]
        return [Support(names[images[i]], kernel.support_boxes[i], float(totals[i])) for i in best]

    def _shares(self, kernel: KernelModel) -> Floats:
        vectors, weights = self.evidence[None], kernel.coefficients[0]
        return np.vstack(list(terms_apart(kernel.projections, kernel.support, vectors))) * weights
