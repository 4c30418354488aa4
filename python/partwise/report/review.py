"""A detector's results on labelled images, sorted into the cases worth looking at."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from partwise.arrays import Array
from partwise.data.boxes import areas, intersections, overlaps
from partwise.data.dataset import Dataset, Sample
from partwise.data.images import ImageLike
from partwise.data.photos import short_name
from partwise.detection.detections import Detections
from partwise.detection.detector import Detector, labels_in
from partwise.detection.evaluation import Ranking, Truth, match
from partwise.detection.explanation import Explanation
from partwise.detection.options import DetectOptions
from partwise.models.types import ClassModel
from partwise.progress import track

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
    options.pop("threshold", None)
    results = detector.detect_many([sample.image for sample in data], threshold=0, **options)
    found = list(track(results, "detecting", len(data)))
    reviews = []
    for model, label in labels_in(data, detector.models_):
        threshold = model.threshold if chosen is None else chosen
        cases: dict[str, list[Case]] = {kind: [] for kind in KINDS}
        for index, (sample, own) in enumerate(zip(data, found, strict=True)):
            for kind, case in _cases(sample, index, own, model, label, threshold):
                cases[kind].append(case)
        shown = {
            kind: sorted(own, key=lambda case: case.score, reverse=kind != "misses")[:_SHOWN]
            for kind, own in cases.items()
        }
        ranking = Ranking.of_class(found, data, model, label)
        counts = {kind: len(own) for kind, own in cases.items()}
        reviews.append(Review(model, threshold, ranking, shown, counts))
    return reviews


def explained(case: Case, detector: Detector, **options: Any) -> Case:
    if not len(case.found):
        return case
    options["threshold"] = 0
    every = detector.explain(case.image, **options)
    distances = [
        np.abs(one.detection.boxes - case.found.boxes).max()
        if one.detection.labels == case.found.labels
        else np.inf
        for one in every
    ]
    return replace(case, explanation=every[int(np.argmin(distances))])


def _cases(
    sample: Sample, index: int, found: Detections, model: ClassModel, label: str, threshold: float
) -> Iterator[tuple[str, Case]]:
    found, truth = found[found.labels == model.name], Truth.of(sample, label, model.point_size)
    accepted = found[found.scores >= np.float32(threshold)]
    matches = match(accepted.boxes, truth)
    covered = np.hstack(
        [
            intersections(accepted.boxes, truth.boxes) / areas(accepted.boxes)[:, None],
            overlaps(accepted.boxes, sample.boxes),
        ]
    ).max(axis=1, initial=0)

    def case(one: Detections, boxes: Array) -> Case:
        return Case(sample.image, short_name(sample.image, index), one, boxes)

    for one, own, share in zip(accepted, matches, covered, strict=True):
        if own < 0:
            alone = share < _NEAR and one.scores[0] >= _CONFIDENT
            near = truth.boxes[overlaps(one.boxes, truth.boxes)[0] > 0.1]
            yield "unlabelled" if alone else "false alarms", case(one, near)
        elif not truth.ignored[own]:
            yield "hits", case(one, truth.boxes[[own]])
    for own in np.setdiff1d(np.flatnonzero(~truth.ignored), matches):
        attempts = np.flatnonzero(overlaps(found.boxes, truth.boxes[[own]])[:, 0] > _NEAR)
        yield "misses", case(found[attempts[:1]], truth.boxes[[own]])
