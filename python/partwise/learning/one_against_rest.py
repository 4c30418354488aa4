"""One SVM for each class, over the sum of some Gram matrices."""

from dataclasses import dataclass

import numpy as np

from partwise._util.arrays import Array, Floats
from partwise._util.progress import track
from partwise._util.threads import map_in_order
from partwise.errors import require_positive
from partwise.learning.svm import FOLDS, fit_svm

_COSTS = (1.0, 4.0, 30.0)


@dataclass(frozen=True, eq=False)
class Machines:
    coefficients: list[Floats]
    """For each kernel: classes x examples, for its values as they were given."""
    intercepts: Floats
    margins: Array
    """Examples x classes, out of fold."""


def fit_one_against_rest(
    grams: list[Floats],
    codes: Array,
    folds: Array,
    cost: float | None,
    weights: list[float] | None = None,
) -> Machines:
    """Each kernel's variance in its feature space is set by its weight. Without `cost`, validation
    chooses. The matrices are overwritten.
    """
    if cost is not None:
        require_positive("C", cost)
    gram, scales, means = _sum_centred(grams, weights or [1.0] * len(grams))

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
    # Classes x costs x (coefficients, margins out of fold) x examples.
    results = np.array(list(track(map_in_order(validate, range(classes)), "training", classes)))
    accuracies = (results[:, :, 1].argmax(axis=0) == codes).mean(axis=1)
    chosen, margins = results[:, accuracies.argmax()].swapaxes(0, 1)
    # The centring is undone, so that predictions take the kernels' own values.
    centred = chosen - chosen.mean(axis=1, keepdims=True)
    intercepts = chosen.sum(axis=1) - centred @ means
    coefficients = [centred * np.float32(scale) for scale in scales]
    return Machines(coefficients, intercepts.astype(np.float32), margins.T)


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
