"""One SVM for each class, over the sum of some Gram matrices."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from partwise.arrays import Array, Floats
from partwise.errors import require_positive
from partwise.learning.svm import FOLDS, fit_svm
from partwise.progress import track
from partwise.runtime import map_in_order

_COSTS = (1.0, 4.0, 30.0)


@dataclass(frozen=True, eq=False)
class Draft:
    """A kernel between the training inputs, waiting for its coefficients."""

    gram: Floats
    finish: Callable[[Floats], Any]
    """From classes x examples of coefficients for its values as they are, to a fitted term."""
    weight: float = 1.0


@dataclass(frozen=True, eq=False)
class Machines:
    terms: list[Any]
    intercepts: Floats
    margins: Array
    """Examples x classes, out of fold."""


def fit_one_against_rest(
    drafts: list[Draft], codes: Array, folds: Array, cost: float | None
) -> Machines:
    """Each kernel's variance in its feature space is set by its weight. Without `cost`, validation
    chooses. The matrices are overwritten.
    """
    if cost is not None:
        require_positive("C", cost)
    gram, scales, means = _sum_centred([d.gram for d in drafts], [d.weight for d in drafts])

    def validate(label: int) -> list[tuple[Array, Array]]:
        whole, results = None, []
        for value in _COSTS if cost is None else (cost,):
            costs, own = np.full(len(codes), value), codes == label
            whole = fit_svm(gram, own, costs, whole).coefficients
            by_fold = [
                fit_svm(gram, own, costs * (folds != k), whole).margins for k in range(FOLDS)
            ]
            results.append((whole, np.choose(folds, by_fold)))
        return results

    classes = int(codes.max()) + 1
    results = np.array(list(track(map_in_order(validate, range(classes)), "training", classes)))
    accuracies = (results[:, :, 1].argmax(axis=0) == codes).mean(axis=1)
    weights, margins = results[:, accuracies.argmax()].swapaxes(0, 1)
    centred = weights - weights.mean(axis=1, keepdims=True)
    intercepts = weights.sum(axis=1) - centred @ means
    terms = [d.finish(centred * np.float32(s)) for d, s in zip(drafts, scales, strict=True)]
    return Machines(terms, intercepts.astype(np.float32), margins.T)


def _sum_centred(grams: list[Floats], weights: list[float]) -> tuple[Floats, list[float], Array]:
    """A large common part would make each of the solver's steps undo the others."""
    spreads = [float(gram.diagonal().mean(dtype=float) - gram.mean(dtype=float)) for gram in grams]
    scales = (np.divide(weights, np.maximum(spreads, 1e-6)) / sum(weights)).tolist()
    total = grams[0]
    total *= scales[0]
    for gram, scale in zip(grams[1:], scales[1:], strict=True):
        gram *= scale
        total += gram
    means = total.mean(axis=1, dtype=float)
    total -= means.astype(np.float32)
    total -= (means - means.mean()).astype(np.float32)[:, None]
    return total, scales, means
