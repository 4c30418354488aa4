"""The kernel SVM, over a precomputed Gram matrix."""

from dataclasses import dataclass

import numpy as np

from partwise import _core
from partwise.arrays import Array, Floats

FOLDS = 5


@dataclass(frozen=True)
class KernelSvm:
    """margin(x) = coefficients . K(x, examples) + intercept"""

    coefficients: Floats
    margins: Floats
    """Of the examples; out of sample for those of zero cost."""

    @property
    def intercept(self) -> float:
        return float(self.coefficients.sum())


def fit_svm(
    gram: Floats, positive: Array, costs: Array, start: Array | None = None, tolerance: float = 0.01
) -> KernelSvm:
    """A cost of zero leaves an example out, so folds need no copy of the matrix.

    `start` holds the coefficients of a similar problem.
    """
    labels = np.where(positive, 1, -1).astype(np.float32)
    multipliers = np.zeros_like(labels) if start is None else start * labels
    margins, multipliers = _core.fit_kernel_svm(gram, labels, costs, multipliers, tolerance, 1.0)
    return KernelSvm(multipliers * labels, margins)


def ranking_quality(margins: Array, signs: Array) -> float:
    """Average precision of the examples with the sign +1 against those with -1."""
    hits = signs[signs != 0][np.argsort(-margins[signs != 0], kind="stable")] > 0
    return float((np.cumsum(hits) / np.arange(1, len(hits) + 1))[hits].mean())
