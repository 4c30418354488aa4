"""A kernel SVM over more examples than one Gram matrix can hold."""

import numpy as np

from partwise import _core
from partwise.arrays import Array, Floats
from partwise.learning.svm import FOLDS, fit_svm
from partwise.models.types import KernelTerm, Quantised
from partwise.runtime import map_in_order

_NEW_NEGATIVES = 1200
_EASY = -1.05
_ROUNDS = 4
_FEW_VIOLATORS = 100
_BATCH = 2048


class ExampleKernel:
    """The kernel between examples as they will be stored, which is in bytes."""

    def __init__(self, coded: Quantised, terms: list[KernelTerm]) -> None:
        self._coded = coded
        self._terms = terms

    def _vectors(self, chosen: Array) -> Floats:
        return self._coded.codes[chosen] * self._coded.scales

    def gram(self, chosen: Array) -> Floats:
        vectors = self._vectors(chosen)
        return _core.StructureKernel(self._terms, vectors, shorts=True)(vectors)

    def predict(self, chosen: Array, members: Array, weights: Floats) -> Array:
        """One column for each row of `weights`, whose sum is its intercept."""
        needed = weights.any(axis=0)
        kernel = _core.StructureKernel(self._terms, self._vectors(members[needed]), shorts=True)
        weights = np.ascontiguousarray(weights[:, needed])
        batches = np.array_split(chosen, 1 + len(chosen) // _BATCH)
        sums = [_core.dot_products(kernel(self._vectors(batch)), weights) for batch in batches]
        return np.concatenate(sums) + weights.sum(axis=1)


def fit_with_mining(
    kernel: ExampleKernel, positives: Array, negatives: Array, folds: Array, cost: float
) -> tuple[Array, Floats]:
    """The working set, and its weights without each fold and then with all.

    `positives` and `negatives` are indices, the negatives in random order.
    """
    positive, costs = np.isin(np.arange(len(folds)), positives), np.full(len(folds), cost)
    weights = np.zeros(len(folds), np.float32)
    members = np.concatenate([positives, negatives[:_NEW_NEGATIVES]])
    for _ in range(_ROUNDS if len(negatives) > _NEW_NEGATIVES else 0):
        svm = fit_svm(
            kernel.gram(members), positive[members], costs[members], weights[members], 0.05
        )
        weights[members] = svm.coefficients
        # Easy examples leave. Support vectors stay, or the next machine would forget their kind.
        staying = members[positive[members] | (svm.margins > _EASY)]
        others = negatives[~np.isin(negatives, staying)]
        margins = kernel.predict(others, members, svm.coefficients[None])[:, 0]
        hardest = np.argsort(-margins, kind="stable")[:_NEW_NEGATIVES]
        members = np.concatenate([staying, others[hardest[margins[hardest] > _EASY]]])
        if (margins > -0.9).sum() < _FEW_VIOLATORS:
            break
    gram = kernel.gram(members)
    whole = fit_svm(gram, positive[members], costs[members], weights[members]).coefficients

    def without(fold: int) -> Floats:
        fold_costs = costs[members] * (folds[members] != fold)
        return fit_svm(gram, positive[members], fold_costs, whole).coefficients

    return members, np.array([*map_in_order(without, range(FOLDS)), whole])
