"""Average precision as pycocotools computes it, with no cap on detections."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Self

import numpy as np

from partwise import _core
from partwise._util.arrays import Array, Columns
from partwise.data.boxes import around_dots
from partwise.data.sample import Sample
from partwise.detection.detections import Detections
from partwise.models.types import ClassScore

OVERLAPS = tuple(np.linspace(0.5, 0.95, 10).tolist())
HIT, FALSE_ALARM, IGNORED = 1, 0, -1
_COLUMNS = [
    (" AP50", "", 3),
    ("AP50:95", "", 3),
    ("precision", "", 3),
    ("recall", "", 3),
    ("objects", "", 0),
    ("count error", "", 2),
    ("count bias", "+", 2),
]
_MISTAKES = 8


@dataclass(frozen=True, eq=False)
class Truth(Columns):
    """The boxes of some classes in one image."""

    boxes: Array
    ignored: Array
    crowd: Array
    labels: Array
    """Indices into those classes."""

    @classmethod
    def of(cls, sample: Sample, names: Sequence[str], point_size: float | None = None) -> Self:
        indices = {name: index for index, name in enumerate(names)}
        labels = np.array([indices.get(label, -1) for label in sample.labels], int)
        boxes = around_dots(sample.boxes, point_size)
        return cls(boxes, sample.ignored, sample.crowd, labels)[labels >= 0]

    @property
    def objects(self) -> Array:
        return self.boxes[~self.ignored]


def match(boxes: Array, truth: Truth, overlap: float = OVERLAPS[0]) -> Array:
    """For each of `boxes`, which come best first, the index of its box in `truth`, or -1."""
    return _core.match(boxes, truth.boxes, truth.ignored, truth.crowd, overlap)


def judge(boxes: Array, truth: Truth, overlaps: Sequence[float] = OVERLAPS) -> Array:
    """Boxes x overlaps of HIT, FALSE_ALARM or IGNORED."""
    outcomes = np.append(np.where(truth.ignored, IGNORED, HIT), FALSE_ALARM).astype(np.int8)
    return outcomes[np.column_stack([match(boxes, truth, overlap) for overlap in overlaps])]


def average_precision(hits: Array, objects: int) -> float:
    """Of detections that come best first."""
    found = np.cumsum(hits)
    precision = np.maximum.accumulate((found / np.arange(1, len(found) + 1))[::-1])[::-1]
    reached = np.searchsorted(found / max(objects, 1), np.linspace(0, 1, 101))
    return float(np.append(precision, 0)[reached].mean())


@dataclass(frozen=True)
class Ranking:
    """All detections of one class, best first."""

    scores: Array
    outcomes: Array
    """For each, at each overlap."""
    images: Array
    """The index of each one's image."""
    counts: Array
    """The objects in each image."""

    @classmethod
    def of(
        cls, images: Iterable[tuple[Array, Array, Truth]], overlaps: Sequence[float] = OVERLAPS
    ) -> Self:
        """From each image's boxes and scores, best first, and its truth."""
        scores, outcomes, counts = [np.zeros(0)], [np.zeros((0, len(overlaps)), np.int8)], []
        for boxes, image_scores, truth in images:
            scores.append(image_scores)
            outcomes.append(judge(boxes, truth, overlaps))
            counts.append(len(truth.objects))
        all_scores = np.concatenate(scores)
        owners = np.repeat(np.arange(-1, len(counts)), [len(own) for own in scores])
        order = np.argsort(-all_scores, kind="stable")
        return cls(all_scores[order], np.vstack(outcomes)[order], owners[order], np.array(counts))

    @classmethod
    def of_class(cls, found: Iterable[Detections], truths: Iterable[Truth], label: str) -> Self:
        return cls.of(
            (own.boxes[own.labels == label], own.scores[own.labels == label], truth)
            for own, truth in zip(found, truths, strict=True)
        )

    @property
    def objects(self) -> int:
        return int(self.counts.sum())

    @property
    def judged(self) -> tuple[Array, Array]:
        """The scores of those that count at the first overlap, and whether each is a hit."""
        counted = self.outcomes[:, 0] != IGNORED
        return self.scores[counted], self.outcomes[counted, 0] == HIT

    def average_precision(self, overlap: int = 0) -> float:
        outcomes = self.outcomes[:, overlap]
        return average_precision(outcomes[outcomes != IGNORED], self.objects)

    def f1_scores(self) -> Array:
        """With the threshold just below each judged detection in turn."""
        hits = self.judged[1]
        return 2 * np.cumsum(hits) / (np.arange(1, len(hits) + 1) + self.objects)

    def score(self, threshold: float) -> ClassScore:
        accepted = (self.scores >= np.float32(threshold)) & (self.outcomes[:, 0] != IGNORED)
        found = int(self.outcomes[accepted, 0].sum())
        surplus = np.bincount(self.images[accepted], minlength=len(self.counts)) - self.counts
        precisions = [self.average_precision(i) for i in range(self.outcomes.shape[1])]
        return ClassScore(
            ap50=precisions[0],
            precision=found / max(int(accepted.sum()), 1),
            recall=found / max(self.objects, 1),
            objects=self.objects,
            count_error=float(np.abs(surplus).mean()),
            count_bias=float(surplus.mean()),
            ap=float(np.mean(precisions)),
        )


@dataclass(frozen=True)
class Evaluation:
    """Scores by class. Printing it gives a table."""

    classes: dict[str, ClassScore]
    taken_for: dict[tuple[str | None, str | None], int] = field(default_factory=dict, repr=False)
    """How often each class was taken for each, at the thresholds. None is the background."""
    advice: list[str] = field(default_factory=list)
    """The largest cause of lost AP50 and what to do about it, in one or two lines."""

    @property
    def per_class(self) -> dict[str, float]:
        """AP50 of each class."""
        return {name: score.ap50 for name, score in self.classes.items()}

    @property
    def ap50(self) -> float:
        """The mean over the classes of the average precision at an overlap of 0.5."""
        return self._mean(self.per_class.values())

    @property
    def ap(self) -> float:
        """AP50:95. It is NaN for the validation of a model that did not record it."""
        return self._mean(math.nan if s.ap is None else s.ap for s in self.classes.values())

    @property
    def confusions(self) -> list[tuple[str | None, str | None, int]]:
        """The true label, the predicted one and the count of each mistake, commonest first.

        A miss is predicted as None, and a false alarm's true label is None.
        """
        return [(true, given, n) for (true, given), n in self.taken_for.items() if true != given]

    def matrix(self) -> tuple[list[str | None], Array]:
        """The labels, with None last, and the counts of true x predicted."""
        seen = (label for pair in self.taken_for for label in pair if label is not None)
        labels = [*dict.fromkeys([*self.classes, *seen]), None]
        return labels, np.array([[self.taken_for.get((a, b), 0) for b in labels] for a in labels])

    @property
    def losses(self) -> dict[str, float]:
        """What AP50 would gain if each cause of errors were mended, and no other."""
        known = [asdict(score.losses) for score in self.classes.values() if score.losses]
        return {cause: self._mean(own[cause] for own in known) for cause in next(iter(known), ())}

    def _mean(self, values: Iterable[float]) -> float:
        return math.fsum(values) / len(self.classes) if self.classes else math.nan

    def to_record(self) -> dict[str, Any]:
        """Plain values, ready for JSON."""
        columns = {
            column: {name: getattr(score, column) for name, score in self.classes.items()}
            for column in ("precision", "recall", "objects", "count_error", "count_bias")
        }
        return {
            "ap50": self.ap50,
            "ap": self.ap,
            "per_class": self.per_class,
            "ap_per_class": {name: score.ap for name, score in self.classes.items()},
            **columns,
            "confusions": confusion_records(self.confusions),
            "losses": self.losses,
            "advice": self.advice,
        }

    def __str__(self) -> str:
        if not self.classes:
            return "no figures, as the images show no background"
        width = max(5, *map(len, self.classes))

        def row(name: str, *values: float | None) -> str:
            cells = (
                " " * len(title)
                if value is None or math.isnan(value)
                else f"{value:{sign}{len(title)}.{digits}f}"
                for value, (title, sign, digits) in zip(values, _COLUMNS, strict=False)
            )
            return "  ".join([f"{name:{width}}", *cells]).rstrip()

        lines = ["  ".join([f"{'class':{width}}", *(title for title, _, _ in _COLUMNS)])]
        lines += [
            row(name, s.ap50, s.ap, s.precision, s.recall, s.objects, s.count_error, s.count_bias)
            for name, s in self.classes.items()
        ]
        if len(self.classes) > 1:
            lines.append(row("mean", self.ap50, self.ap))
        if confusions := self.confusions:
            lines += ["", "Commonest mistakes:"]
            lines += [
                f"{n:7}  {_mistake(true, given)}" for true, given, n in confusions[:_MISTAKES]
            ]
        return "\n".join(lines)


def _mistake(true: str | None, given: str | None) -> str:
    return f"{true} missed" if given is None else f"{true or 'background'} taken for {given}"


def confusion_records(confusions: Iterable[tuple[Any, Any, int]]) -> list[dict[str, Any]]:
    return [{"label": true, "predicted": given, "count": n} for true, given, n in confusions]
