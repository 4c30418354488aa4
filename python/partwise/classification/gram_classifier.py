"""Classifiers that are one SVM for each class over a sum of kernels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from partwise.arrays import Array, Floats
from partwise.classification.base import Classifier, Labelled
from partwise.learning.one_against_rest import fit_one_against_rest


@dataclass(frozen=True, eq=False)
class Draft:
    """A kernel between the training inputs, waiting for its coefficients."""

    gram: Floats
    finish: Callable[[Floats], Any]
    """Gives a term: a dataclass whose `scorer()` gives a function from inputs to margins."""


class GramClassifier(Classifier):
    """`State` is built from the intercepts and then one term for each draft."""

    C: float | None

    def _drafts(self, data: Labelled, rng: np.random.Generator) -> list[Draft]:
        raise NotImplementedError

    def _learn(self, data: Labelled, rng: np.random.Generator) -> tuple[Any, Array]:
        drafts = self._drafts(data, rng)
        fitted = fit_one_against_rest([d.gram for d in drafts], data.codes, data.folds, self.C)
        terms = [draft.finish(own) for draft, own in zip(drafts, fitted.coefficients, strict=True)]
        return self.State(fitted.intercepts, *terms), fitted.margins

    def _prepare(self) -> list[Callable[[Sequence[Any]], Array]]:
        _, *terms = vars(self.state_).values()
        return [term.scorer() for term in terms if term is not None]

    def _margins(self, inputs: Sequence[Any]) -> Array:
        return self.state_.intercepts + sum(scorer(inputs) for scorer in self._engine)
