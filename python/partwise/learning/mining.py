"""A kernel SVM over more examples than one Gram matrix can hold."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from partwise import _core
from partwise._util.arrays import Array, Floats
from partwise._util.threads import map_in_order
from partwise.learning.svm import WITHOUT_EACH_FOLD, fit_svm
from partwise.models.types import KernelModel, Projection, Quantised

_BATCH = 2048


@dataclass(frozen=True)
class MiningOptions:
    new_negatives: int = 1200
    """In each round. The Gram matrix grows with the square of the working set."""
    rounds: int = 4
    """The most. Each scores every negative."""
    easy_margin: float = -1.05
    """A negative below this is no support vector, and leaves the working set."""
    few_violators: int = 100
    """With fewer negatives well inside the margin, another round would change little."""


class ExampleKernel:
    """The kernel between examples as they will be stored, which is in bytes."""

    def __init__(self, coded: Quantised, projections: tuple[Projection, ...]) -> None:
        self._coded, self._projections = coded, projections
        self._terms = [projection.term for projection in projections]

    def model(self, members: Array, weights: Floats) -> tuple[KernelModel, Array]:
        """With an output for each row of `weights`. Also gives its support vectors' indices."""
        needed = weights.any(axis=0)
        support = Quantised(self._coded.codes[members[needed]], self._coded.scales)
        model = KernelModel(self._projections, support, weights[:, needed], weights.sum(axis=1))
        return model, members[needed]

    def _vectors(self, chosen: Array) -> Floats:
        return self._coded.codes[chosen] * self._coded.scales

    def against(self, references: Array) -> Callable[[Array], Floats]:
        """Gives the kernel's values for some examples x `references`."""
        kernel = _core.StructureKernel(self._terms, self._vectors(references), shorts=True)
        return lambda chosen: kernel(self._vectors(chosen))

    def gram(self, chosen: Array) -> Floats:
        return self.against(chosen)(chosen)

    def predict(self, chosen: Array, members: Array, weights: Floats) -> Array:
        """One column for each row of `weights`, whose sum is its intercept."""
        needed = weights.any(axis=0)
        kernel, weights = self.against(members[needed]), np.ascontiguousarray(weights[:, needed])
        batches = np.array_split(chosen, 1 + len(chosen) // _BATCH)
        sums = [_core.dot_products(kernel(batch), weights) for batch in batches]
        return np.concatenate(sums) + weights.sum(axis=1)


def fit_with_mining(
    kernel: ExampleKernel,
    positives: Array,
    negatives: Array,
    folds: Array,
    cost: float,
    options: MiningOptions,
    lessons: Array = WITHOUT_EACH_FOLD,
) -> tuple[Array, Floats]:
    """The working set, and its weights for each row of `lessons`, which flags the folds to use.

    `positives` and `negatives` are indices, the negatives in random order.
    """
    positive, costs = np.isin(np.arange(len(folds)), positives), np.full(len(folds), cost)
    weights = np.zeros(len(folds), np.float32)
    members = np.concatenate([positives, negatives[: options.new_negatives]])
    for _ in range(options.rounds if len(negatives) > options.new_negatives else 0):
        svm = fit_svm(
            kernel.gram(members), positive[members], costs[members], weights[members], 0.05
        )
        weights[members] = svm.coefficients
        # Easy examples leave. Support vectors stay, or the next machine would forget their kind.
        staying = members[positive[members] | (svm.margins > options.easy_margin)]
        others = negatives[~np.isin(negatives, staying)]
        margins = kernel.predict(others, members, svm.coefficients[None])[:, 0]
        hardest = np.argsort(-margins, kind="stable")[: options.new_negatives]
        members = np.concatenate([staying, others[hardest[margins[hardest] > options.easy_margin]]])
        if (margins > -0.9).sum() < options.few_violators:
            break
    gram = kernel.gram(members)
    whole = fit_svm(gram, positive[members], costs[members], weights[members]).coefficients

    def learn(used: Array) -> Floats:
        fold_costs = costs[members] * used[folds[members]]
        return (
            whole
            if used.all()
            else fit_svm(gram, positive[members], fold_costs, whole).coefficients
        )

    return members, np.array(list(map_in_order(learn, lessons)))
