"""The kernel SVM, over a precomputed Gram matrix."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from partwise import _core
from partwise._util.arrays import Array, Floats
from partwise.errors import warn

FOLDS = 5
WITHOUT_EACH_FOLD = ~np.eye(FOLDS + 1, FOLDS, dtype=bool)
"""Machines x the folds that each learns from. The last learns from all."""


@dataclass(frozen=True)
class SolverOptions:
    """cpp/include/partwise/svm.h explains them."""

    tolerance: float = 0.01
    bias_feature: float = 1.0
    max_passes: int = 1000


class KernelSvm(NamedTuple):
    """margin(x) = coefficients . (K(x, examples) + 1)"""

    coefficients: Floats
    margins: Floats
    """Of the examples; out of sample for those of zero cost."""


def fit_svm(
    gram: Floats, positive: Array, costs: Array, start: Array | None = None, tolerance: float = 0.01
) -> KernelSvm:
    """A cost of zero leaves an example out, so folds need no copy of the matrix.

    `start` holds the coefficients of a similar problem.
    """
    labels = np.where(positive, 1, -1).astype(np.float32)
    multipliers = np.zeros_like(labels) if start is None else start * labels
    svm = _core.fit_kernel_svm(gram, labels, costs, multipliers, SolverOptions(tolerance))
    warn_if_unfinished(svm)
    return KernelSvm(svm.multipliers * labels, svm.margins)


def warn_if_unfinished(svm: _core.SvmSolution) -> None:
    if not svm.converged:
        warn(
            "an SVM's solver ran out of passes before it converged, so the model may be less "
            "accurate; look for equal examples with different labels, or lower C"
        )


def ranking_quality(margins: Array, signs: Array) -> float:
    """Average precision of the examples with the sign +1 against those with -1."""
    hits = signs[signs != 0][np.argsort(-margins[signs != 0], kind="stable")] > 0
    return float((np.cumsum(hits) / np.arange(1, len(hits) + 1))[hits].mean())
