"""Average precision as pycocotools computes it at an overlap of 0.5, with no cap on detections."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from partwise import _core
from partwise._util.arrays import Array
from partwise.data.boxes import around_dots
from partwise.data.dataset import Dataset
from partwise.data.sample import Sample
from partwise.detection.detections import Detections
from partwise.models.types import ClassModel, ClassScore

MATCH_OVERLAP = 0.5
HIT, FALSE_ALARM, IGNORED = 1, 0, -1


@dataclass(frozen=True)
class Truth:
    """The boxes of one class in one image."""

    boxes: Array
    ignored: Array
    crowd: Array

    @classmethod
    def of(cls, sample: Sample, label: str, point_size: float | None = None) -> "Truth":
        own = sample.labels == label
        return cls(
            around_dots(sample.boxes[own], point_size), sample.ignored[own], sample.crowd[own]
        )

    @property
    def objects(self) -> Array:
        return self.boxes[~self.ignored]


def match(boxes: Array, truth: Truth) -> Array:
    """For each of `boxes`, which come best first, the index of its box in `truth`, or -1."""
    return _core.match(boxes, truth.boxes, truth.ignored, truth.crowd, MATCH_OVERLAP)


def judge(boxes: Array, truth: Truth) -> Array:
    """HIT, FALSE_ALARM or IGNORED for each of `boxes`."""
    return np.append(np.where(truth.ignored, IGNORED, HIT), FALSE_ALARM)[match(boxes, truth)]


@dataclass(frozen=True)
class Ranking:
    """All detections of one class, best first."""

    scores: Array
    hits: Array
    images: Array
    """The index of each one's image."""
    counts: Array
    """The objects in each image."""

    @classmethod
    def of(cls, images: Iterable[tuple[Array, Array, Truth]]) -> "Ranking":
        """From each image's boxes and scores, best first, and its truth."""
        scores, outcomes, counts = [np.zeros(0)], [np.zeros(0)], []
        for boxes, image_scores, truth in images:
            scores.append(image_scores)
            outcomes.append(judge(boxes, truth))
            counts.append(len(truth.objects))
        all_scores, all_outcomes = np.concatenate(scores), np.concatenate(outcomes)
        owners = np.repeat(np.arange(-1, len(counts)), [len(own) for own in scores])
        order = np.argsort(-all_scores, kind="stable")
        order = order[all_outcomes[order] != IGNORED]
        return cls(all_scores[order], all_outcomes[order] == HIT, owners[order], np.array(counts))

    @classmethod
    def of_class(
        cls, found: Iterable[Detections], data: Dataset, model: ClassModel, label: str
    ) -> "Ranking":
        """The detections of `model`, against the boxes called `label`."""
        return cls.of(
            (own.boxes[chosen], own.scores[chosen], Truth.of(sample, label, model.point_size))
            for own, sample in zip(found, data, strict=True)
            for chosen in [own.labels == model.name]
        )

    @property
    def objects(self) -> int:
        return int(self.counts.sum())

    def average_precision(self) -> float:
        found = np.cumsum(self.hits)
        precision = np.maximum.accumulate((found / np.arange(1, len(found) + 1))[::-1])[::-1]
        reached = np.searchsorted(found / max(self.objects, 1), np.linspace(0, 1, 101))
        return float(np.append(precision, 0)[reached].mean())

    def f1_scores(self) -> Array:
        """With the threshold just below each detection in turn."""
        return 2 * np.cumsum(self.hits) / (np.arange(1, len(self.hits) + 1) + self.objects)

    def score(self, threshold: float) -> ClassScore:
        accepted = self.scores >= np.float32(threshold)
        found = int(self.hits[accepted].sum())
        surplus = np.bincount(self.images[accepted], minlength=len(self.counts)) - self.counts
        return ClassScore(
            self.average_precision(),
            found / max(int(accepted.sum()), 1),
            found / max(self.objects, 1),
            self.objects,
            float(np.abs(surplus).mean()),
            float(surplus.mean()),
        )


@dataclass(frozen=True)
class Evaluation:
    """Scores by class. Printing it gives a table."""

    classes: dict[str, ClassScore]

    @property
    def per_class(self) -> dict[str, float]:
        """AP50 of each class."""
        return {name: score.ap50 for name, score in self.classes.items()}

    @property
    def ap50(self) -> float:
        return float(np.mean(list(self.per_class.values())))

    def to_record(self) -> dict[str, Any]:
        columns = {
            column: {name: getattr(score, column) for name, score in self.classes.items()}
            for column in ("precision", "recall", "objects", "count_error", "count_bias")
        }
        return {"ap50": self.ap50, "per_class": self.per_class, **columns}

    def __str__(self) -> str:
        width = max(5, *map(len, self.classes))
        lines = [f"{'class':{width}}   AP50  precision  recall  objects  count error"]
        lines += [
            f"{name:{width}}  {s.ap50:.3f}  {s.precision:9.3f}  {s.recall:6.3f}  {s.objects:7}"
            + ("" if s.count_error is None else f"  {s.count_error:11.2f}")
            for name, s in self.classes.items()
        ]
        if len(self.classes) > 1:
            lines.append(f"{'mean':{width}}  {self.ap50:.3f}")
        return "\n".join(lines)
