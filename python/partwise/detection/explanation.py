"""Why one detection has its margin."""

from dataclasses import dataclass, field

import numpy as np

from partwise._util.arrays import Array, Floats
from partwise.detection.detections import Detections
from partwise.models.types import Family
from partwise.parts.contributions import contributions, margin_terms

_SUPPORTS = 5


@dataclass(frozen=True, eq=False)
class Support:
    """A window of a training image, and what it adds to the margin."""

    image: str
    box: Array
    share: float


@dataclass(frozen=True, eq=False)
class Explanation:
    """Why one detection has its margin. `Detector.explain` gives these."""

    detection: Detections
    family: Family = field(repr=False)
    evidence: Floats = field(repr=False)

    @property
    def margin(self) -> float:
        """The detection's raw SVM value."""
        return float(self.detection.margins[0])

    @property
    def _output(self) -> int:
        return self.family.names.index(self.detection.labels[0])

    @property
    def terms(self) -> dict[str, float]:
        """The root, each part, the layout and any others. They sum to the margin."""
        if kernel := self.family.kernel:
            return margin_terms(kernel, self.evidence, self._output)
        parts = [f"part {number}" for number in range(1, len(self.evidence) - 2)]
        return dict(zip(["root", *parts, "layout", "bias"], self.evidence.tolist(), strict=True))

    @property
    def supports(self) -> list[Support]:
        """The training examples that add most to the margin. An imported model has none."""
        return self.strongest(_SUPPORTS)

    def strongest(self, count: int) -> list[Support]:
        kernel = self.family.kernel
        if not kernel or kernel.support_images is None or kernel.support_boxes is None:
            return []
        totals = np.vstack(list(contributions(kernel, self.evidence[None], self._output))).sum(
            axis=0
        )
        names, images = kernel.image_names, kernel.support_images
        best = [i for i in np.argsort(-totals)[:count] if totals[i] > 0]
        return [Support(names[images[i]], kernel.support_boxes[i], float(totals[i])) for i in best]
