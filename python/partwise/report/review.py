"""A detector's results on labelled images, sorted into the cases worth looking at."""

from collections import Counter
from dataclasses import dataclass
from heapq import nlargest
from typing import Any, NamedTuple

import numpy as np

from partwise import _core
from partwise._util.arrays import Array
from partwise._util.progress import track
from partwise._util.threads import map_in_order
from partwise.data.dataset import Dataset
from partwise.data.sample import Sample
from partwise.detection.detections import Detections
from partwise.detection.detector import Detector
from partwise.detection.evaluation import Evaluation, Ranking, Truth, match
from partwise.detection.explanation import Explanation
from partwise.detection.operating_points import thresholds_of
from partwise.detection.options import DetectOptions
from partwise.detection.scoring import Scorer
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
_WORST = 4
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


@dataclass(frozen=True, eq=False)
class WholeImage:
    image: ImageLike
    name: str
    found: Detections
    hits: Array
    """Whether each detection is one."""
    missed: Array
    """Boxes."""

    @property
    def mistakes(self) -> int:
        return int((~self.hits).sum()) + len(self.missed)


class Results(NamedTuple):
    evaluation: Evaluation
    classes: list[Review]
    """One for each class that the data hold."""
    worst: list[WholeImage]


def review(detector: Detector, data: Dataset, **options: Any) -> Results:
    """`options` are those of `detect`."""
    detector, chosen = detector.reading_as(data), DetectOptions.of(options)
    scorer = Scorer(data := data.in_pieces(), detector.families_, detector.classes_)
    pairs, found = [(scorer.models[i], scorer.truths_of(i)) for i in scorer.scored], []
    by_name = thresholds_of(detector.models_, chosen)
    thresholds = [by_name[model.name] for model, _ in pairs]
    cases = [{kind: list[Case]() for kind in KINDS} for _ in pairs]
    counts = [Counter(dict.fromkeys(KINDS, 0)) for _ in pairs]
    options |= {"threshold": 0, "recall": None}
    results = map_in_order(lambda s: detector.detect_and_explain(s.image, **options), data)
    for index, (detections, explanations) in enumerate(track(results, "detecting", len(data))):
        sample = data[index]
        judged = sample.covers(detections.boxes)
        found.append(detections[judged])
        for i, (model, truths) in enumerate(pairs):
            own, name = (
                np.flatnonzero((detections.labels == model.name) & judged),
                short_name(sample.image, index),
            )
            for kind, pairings in _cases(
                sample, truths[index], detections[own], thresholds[i]
            ).items():
                counts[i][kind] += len(pairings)
                kept = cases[i][kind]
                for which, labelled in pairings[:_SHOWN]:
                    one = detections[own[[which] if which >= 0 else []]]
                    why = explanations[own[which]] if which >= 0 else None
                    boxes = truths[index].boxes
                    near = [labelled] if labelled >= 0 else _core.nearest(boxes, one.boxes)[0] > 0.1
                    kept.append(Case(sample.image, name, one, boxes[near], why))
                # Explanations are too large to keep them all.
                kept.sort(key=lambda case: case.score, reverse=kind != "misses")
                del kept[_SHOWN:]
    reviews = [
        Review(model, thresholds[i], ranking, cases[i], counts[i])
        for i, (model, ranking) in enumerate(scorer.rankings(found))
    ]
    wholes = (
        _whole(sample, index, own[own.reaching(by_name)], [(m.name, t[index]) for m, t in pairs])
        for index, (sample, own) in enumerate(zip(data, found, strict=True))
    )
    worst = [one for one in nlargest(_WORST, wholes, lambda one: one.mistakes) if one.mistakes]
    return Results(scorer.evaluation(found, by_name, chosen.min_size), reviews, worst)


def _whole(
    sample: Sample, index: int, found: Detections, truths: list[tuple[str, Truth]]
) -> WholeImage:
    hits, missed = np.zeros(len(found), bool), []
    for name, truth in truths:
        matches = match(found.boxes[found.labels == name], truth)
        hits[found.labels == name] = matches >= 0
        missed.append(truth.boxes[np.setdiff1d(np.flatnonzero(~truth.ignored), matches)])
    return WholeImage(sample.image, short_name(sample.image, index), found, hits, np.vstack(missed))


def _cases(sample: Sample, truth: Truth, found: Detections, threshold: float) -> dict[str, Array]:
    """For each kind, the most telling first: an index into `found` and one into `truth`, or -1."""
    accepted = found.boxes[found.scores >= np.float32(threshold)]
    matches = match(accepted, truth)
    within = _core.nearest(accepted, truth.boxes, np.ones(len(truth.boxes), bool))[0]
    covered = np.maximum(within, _core.nearest(accepted, sample.boxes)[0])
    alone = (covered < _NEAR) & (found.scores[: len(accepted)] >= _CONFIDENT)
    pairings = np.column_stack([np.arange(len(accepted)), matches])
    missed = np.setdiff1d(np.flatnonzero(~truth.ignored), matches)
    overlaps, attempts = _core.nearest(truth.boxes[missed], found.boxes)
    misses = np.column_stack([np.where(overlaps > _NEAR, attempts, -1), missed])
    return {
        "hits": pairings[np.append(~truth.ignored, False)[matches]],
        "false alarms": pairings[(matches < 0) & ~alone],
        "misses": misses[np.argsort(np.r_[found.scores, 0][misses[:, 0]], kind="stable")],
        "unlabelled": pairings[(matches < 0) & alone],
    }
