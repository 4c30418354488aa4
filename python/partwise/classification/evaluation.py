"""Accuracy and confusions."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from partwise._util.arrays import Array
from partwise.detection.evaluation import confusion_records


@dataclass(frozen=True, eq=False)
class ClassifierEvaluation:
    """Printing it gives a table."""

    truth: Array
    predicted: Array

    @property
    def accuracy(self) -> float:
        """The share of the images that got their own label."""
        return float(np.mean(self.truth == self.predicted))

    @property
    def per_class(self) -> dict[Any, float]:
        """The share of each class's images that got their own label."""
        labels = np.unique(self.truth).tolist()
        return {
            label: float(np.mean(self.predicted[self.truth == label] == label)) for label in labels
        }

    @property
    def confusions(self) -> list[tuple[Any, Any, int]]:
        """The true label, the predicted one and the count of each mistake, commonest first."""
        pairs = Counter(zip(self.truth.tolist(), self.predicted.tolist(), strict=True))
        return [
            (true, given, count) for (true, given), count in pairs.most_common() if true != given
        ]

    def matrix(self) -> tuple[list[Any], Array]:
        """The labels, and the counts of true x predicted."""
        labels, codes = np.unique([self.truth, self.predicted], return_inverse=True)
        counts = np.zeros((len(labels), len(labels)), int)
        np.add.at(counts, tuple(codes.reshape(2, -1)), 1)
        return labels.tolist(), counts

    def to_record(self) -> dict[str, Any]:
        """Plain values, ready for JSON."""
        confusions = confusion_records(self.confusions)
        return {"accuracy": self.accuracy, "per_class": self.per_class, "confusions": confusions}

    def __str__(self) -> str:
        per_class, confusions = self.per_class, self.confusions
        width = max(5, *(len(str(label)) for label in per_class))
        lines = [f"{'class':{width}}  accuracy  taken for"]
        for label, share in per_class.items():
            mistakes = [f"{given} ({count})" for true, given, count in confusions if true == label]
            lines.append(f"{label!s:{width}}  {share:8.3f}  {', '.join(mistakes[:3])}".rstrip())
        return "\n".join([*lines, f"{'all':{width}}  {self.accuracy:8.3f}"])
