"""A detector's results on labelled images, sorted into the cases worth looking at."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from partwise import _core
from partwise._util.arrays import Array
from partwise._util.progress import track
from partwise._util.threads import map_in_order
from partwise.data.dataset import Dataset
from partwise.data.sample import Sample
from partwise.detection.detections import Detections
from partwise.detection.detector import Detector, labels_in
from partwise.detection.evaluation import Ranking, Truth, match
from partwise.detection.explanation import Explanation
from partwise.detection.options import DetectOptions
from partwise.images.photos import short_name
from partwise.images.pixels import ImageLike
from partwise.models.types import ClassModel

KINDS = {
    "hits": "Best hits",
    "false alarms": "Worst false alarms",
    "misses": "Misses",
    "unlabelled": "Confident detections without a label",
}
_SHOWN = 8
_CONFIDENT = 0.5
_NEAR = 0.3


@dataclass(frozen=True, eq=False)
class Case:
    image: ImageLike
    name: str
    found: Detections
    """One detection. For a miss, the nearest attempt, or none."""
    truth: Array
    """The labelled boxes of the class around it."""
    explanation: Explanation | None = None

    @property
    def score(self) -> float:
        return float(self.found.scores.max(initial=0))


@dataclass(frozen=True, eq=False)
class Review:
    model: ClassModel
    threshold: float
    ranking: Ranking
    cases: dict[str, list[Case]]
    """The first few of each kind."""
    counts: dict[str, int]


def review(detector: Detector, data: Dataset, **options: Any) -> list[Review]:
    """One for each class that `data` holds. `options` are those of `detect`."""
    detector, chosen = detector.reading_as(data), DetectOptions.of(options).threshold
    pairs, found = labels_in(data, detector.models_), []
    thresholds = [model.threshold if chosen is None else chosen for model, _ in pairs]
    cases = [{kind: list[Case]() for kind in KINDS} for _ in pairs]
    counts = [Counter(dict.fromkeys(KINDS, 0)) for _ in pairs]
    options["threshold"] = 0
    results = map_in_order(lambda s: detector.detect_and_explain(s.image, **options), data)
    for index, (detections, explanations) in enumerate(track(results, "detecting", len(data))):
        found.append(detections)
        for i, (model, label) in enumerate(pairs):
            sample, own = data[index], np.flatnonzero(detections.labels == model.name)
            truth, name = Truth.of(sample, label, model.point_size), short_name(sample.image, index)
            for kind, which, boxes in _cases(sample, truth, detections[own], thresholds[i]):
                why = explanations[own[which[0]]] if len(which) else None
                cases[i][kind].append(Case(sample.image, name, detections[own[which]], boxes, why))
                counts[i][kind] += 1
            for kind, kept in cases[i].items():  # Explanations are too large to keep them all.
                kept.sort(key=lambda case: case.score, reverse=kind != "misses")
                del kept[_SHOWN:]
    return [
        Review(
            model, thresholds[i], Ranking.of_class(found, data, model, label), cases[i], counts[i]
        )
        for i, (model, label) in enumerate(pairs)
    ]


def _cases(
    sample: Sample, truth: Truth, found: Detections, threshold: float
) -> Iterator[tuple[str, Array, Array]]:
    """Each one's kind, its index among `found` if it has one, and the labelled boxes around it."""
    accepted = found.boxes[found.scores >= np.float32(threshold)]
    matches = match(accepted, truth)
    within = _core.nearest(accepted, truth.boxes, np.ones(len(truth.boxes), bool))[0]
    covered = np.maximum(within, _core.nearest(accepted, sample.boxes)[0])
    for i, own in enumerate(matches):
        if own < 0:
            alone = covered[i] < _NEAR and found.scores[i] >= _CONFIDENT
            near = truth.boxes[_core.nearest(truth.boxes, accepted[[i]])[0] > 0.1]
            yield "unlabelled" if alone else "false alarms", np.array([i]), near
        elif not truth.ignored[own]:
            yield "hits", np.array([i]), truth.boxes[[own]]
    for own in np.setdiff1d(np.flatnonzero(~truth.ignored), matches):
        attempts = np.flatnonzero(_core.nearest(found.boxes, truth.boxes[[own]])[0] > _NEAR)
        yield "misses", attempts[:1], truth.boxes[[own]]
