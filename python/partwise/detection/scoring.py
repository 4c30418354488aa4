"""From a detector's results on labelled images to its evaluation."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from partwise.data.boxes import are_dots
from partwise.data.dataset import Dataset
from partwise.detection.advice import advice
from partwise.detection.detections import Detections
from partwise.detection.evaluation import Evaluation, Ranking, Truth
from partwise.detection.losses import Scene, confusions, lost_ap
from partwise.errors import PartwiseError, listing, warn
from partwise.models.types import ClassModel, Family


class Scorer:
    """It checks the labels at once, before the long work of detecting."""

    def __init__(self, data: Dataset, families: Sequence[Family], order: Sequence[str]) -> None:
        self._families = families
        owners = {one.name: (one, family) for family in families for one in family.classes}
        self.models, self._owners = zip(*(owners[name] for name in order), strict=True)
        present = sorted({label for sample in data for label in sample.labels[~sample.ignored]})
        ours = _as_labelled(list(order), present, data.source)
        self._names = [*order, *(label for label in present if label not in ours)]
        self.scored = [index for index, label in enumerate(ours) if label in present]
        """The indices of the classes that the data hold."""
        point_size = next(filter(None, (family.point_size for family in families)), None)
        self.truths = [Truth.of(one, ours + self._names[len(ours) :], point_size) for one in data]
        for index in self.scored:
            if are_dots(np.vstack([own.objects for own in self.truths_of(index)])).mean() > 0.5:
                raise PartwiseError(
                    f"{data.source}: marks {ours[index]!r} by dots, and the model does not know "
                    "their size; give --point-size PX"
                )

    def truths_of(self, index: int) -> list[Truth]:
        return [truth[truth.labels == index] for truth in self.truths]

    def rankings(self, found: Sequence[Detections]) -> list[tuple[ClassModel, Ranking]]:
        return [
            (self.models[i], Ranking.of_class(found, self.truths_of(i), self._names[i]))
            for i in self.scored
        ]

    def scenes(
        self, found: Sequence[Detections], thresholds: Mapping[str, float] | None = None
    ) -> list[Scene]:
        indices = {name: index for index, name in enumerate(self._names)}
        accepted = (own[own.reaching(thresholds)] if thresholds else own for own in found)
        return [
            Scene(own.boxes, own.scores, np.array([indices[n] for n in own.labels], int), truth)
            for own, truth in zip(accepted, self.truths, strict=True)
        ]

    def evaluation(
        self, found: Sequence[Detections], thresholds: Mapping[str, float], min_size: float | None
    ) -> Evaluation:
        """`found` holds every detection, whatever its score."""
        lost = lost_ap(self.scenes(found), [min_size or one.star.min_size for one in self._owners])
        scores = {
            model.name: replace(
                ranking.score(thresholds[model.name]), losses=lost[i][0], needed_size=lost[i][1]
            )
            for i, (model, ranking) in zip(self.scored, self.rankings(found), strict=True)
        }
        names, counts = [*self._names, None], confusions(self.scenes(found, thresholds))
        pairs = {(names[true], names[given]): n for (true, given), n in counts.most_common()}
        result = Evaluation(scores, pairs)
        return replace(result, advice=advice(result, self._families))


def _as_labelled(names: list[str], present: list[str], source: str) -> list[str]:
    """What the data call the model's classes."""
    absent = [name for name in names if name not in present]
    if absent and len(names) == len(present) == 1:
        warn(f"the model's class {names[0]!r} is scored against the boxes of {present[0]!r}")
        return present
    if absent == names:
        raise PartwiseError(
            f"{source}: has no boxes of {listing(names)}, which the model finds; "
            f"its classes are {listing(present) or 'none'}"
        )
    if absent:
        warn(f"{source} has no boxes of {listing(absent)}, so they are not scored")
    return names
