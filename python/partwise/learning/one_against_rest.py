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


class CentredSum:
    """A sum of kernels, less the examples' mean in its feature space.

    A large common part would make each of the solver's steps undo the others. Each kernel's
    variance is set by its weight. The matrices are overwritten.
    """

    def __init__(self, grams: list[Floats], weights: list[float] | None = None) -> None:
        weights = weights or [1.0] * len(grams)
        spreads = [float(g.diagonal().mean(dtype=float) - g.mean(dtype=float)) for g in grams]
        self._scales = (np.divide(weights, np.maximum(spreads, 1e-6)) / sum(weights)).tolist()
        total = self._summed(grams)
        self._means = total.mean(axis=1, dtype=float)
        self.gram = self._centred(total)

    def rows(self, values: list[Floats]) -> Floats:
        """From each kernel's values between other inputs and the examples."""
        return self._centred(self._summed(values))

    def machines(self, weights: Floats, biases: Array, margins: Array) -> Machines:
        """The centring is undone, so that predictions take the kernels' own values."""
        centred = weights - weights.mean(axis=1, keepdims=True)
        intercepts = (biases - centred @ self._means).astype(np.float32)
        return Machines([centred * np.float32(s) for s in self._scales], intercepts, margins)

    def _summed(self, values: list[Floats]) -> Floats:
        for own, scale in zip(values, self._scales, strict=True):
            own *= scale
        for own in values[1:]:
            values[0] += own
        return values[0]

    def _centred(self, total: Floats) -> Floats:
        total -= self._means.astype(np.float32)
        total -= total.mean(axis=1, dtype=float, keepdims=True).astype(np.float32)
        return total


def costs_to_try(cost: float | None, usual: tuple[float, ...] = _COSTS) -> tuple[float, ...]:
    if cost is None:
        return usual
    require_positive("C", cost)
    return (cost,)


def fit_one_against_rest(
    kernel: CentredSum, codes: Array, folds: Array, cost: float | None
) -> Machines:
    """Without `cost`, validation chooses."""
    gram, values = kernel.gram, costs_to_try(cost)

    def validate(label: int) -> list[tuple[Array, Array]]:
        whole, results = None, []
        for value in values:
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
    return kernel.machines(chosen, chosen.sum(axis=1), margins.T)
