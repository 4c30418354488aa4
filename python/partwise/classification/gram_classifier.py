"""Classifiers that are one SVM for each class over a sum of kernels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from partwise._util.arrays import Array, Floats
from partwise._util.progress import step
from partwise.classification.base import Classifier, Labelled
from partwise.classification.terms.base import FittedTerm, GramTerm
from partwise.classification.terms.object_to_class import ObjectToClassTerm
from partwise.classification.terms.pyramid_match import PyramidMatchTerm
from partwise.classification.terms.whole_image import WholeImageGram, WholeImageTerm
from partwise.classification.verdict import Verdict
from partwise.learning.landmarks import fit_on_landmarks
from partwise.learning.one_against_rest import CentredSum, Machines, fit_one_against_rest


@dataclass(frozen=True, eq=False)
class GramState:
    intercepts: Floats
    pyramid_match: PyramidMatchTerm | None = None
    object_to_class: ObjectToClassTerm | None = None
    whole_image: WholeImageTerm | None = None

    @property
    def terms(self) -> dict[str, FittedTerm]:
        """Those that it has, by the names that explanations give them."""
        named = {
            "pyramid match": self.pyramid_match,
            "object to class": self.object_to_class,
            "whole image": self.whole_image,
        }
        return {name: term for name, term in named.items() if term}


def fit_machines(terms: Sequence[GramTerm], data: Labelled, cost: float | None) -> Machines:
    """The terms are those of `data.at_landmarks()`."""
    kernel = CentredSum([term.gram for term in terms], [term.WEIGHT for term in terms])
    if data.landmarks is None:
        return fit_one_against_rest(kernel, data.codes, data.folds, cost)

    def values_of(indices: Array) -> list[Floats]:
        return [term.rows(data.subset(indices).inputs) for term in terms]

    return fit_on_landmarks(kernel, data.landmarks, values_of, data.codes, data.folds, cost)


@dataclass(eq=False, repr=False, kw_only=True)
class GramClassifier(Classifier[GramState]):
    """Subclasses only choose the terms."""

    State = GramState
    C: float | None = None

    def _gram_terms(self, data: Labelled, rng: np.random.Generator) -> list[GramTerm]:
        raise NotImplementedError

    def _learn(self, data: Labelled, rng: np.random.Generator) -> tuple[GramState, Array]:
        few = data.at_landmarks()
        with step(len(few.inputs) / len(data.inputs)):
            terms = self._gram_terms(few, rng)
        if self.backbone is not None:
            terms.append(WholeImageGram(few.inputs, rng))
        svms = fit_machines(terms, data, self.C)
        fitted: dict[str, Any] = {
            term.NAME: term.fitted(own) for term, own in zip(terms, svms.coefficients, strict=True)
        }
        return GramState(svms.intercepts, **fitted), svms.margins

    def _margins(self, inputs: Sequence[Any]) -> Array:
        added = (term.contribution(inputs).margins for term in self.state_.terms.values())
        return self.state_.intercepts + sum(added)

    def _verdicts(self, inputs: Sequence[Any]) -> list[Verdict]:
        state = self.state_
        added = {name: term.contribution(inputs) for name, term in state.terms.items()}
        verdicts = []
        for i, margins in enumerate(state.intercepts + sum(one.margins for one in added.values())):
            best = margins.argmax()
            verdict = Verdict(self.classes_[best].item(), float(margins[best]))
            for name, one in added.items():
                verdict.terms[name] = float(one.margins[i, best])
                if one.similarities is not None:
                    verdict.matches[:] = self._most_similar(one.similarities[i])
                if one.by_object is not None and state.object_to_class:
                    verdict.objects.update(state.object_to_class.pulls(one.by_object[i], best))
            verdict.terms["bias"] = float(state.intercepts[best])
            verdicts.append(verdict)
        return verdicts

    def _validate_state(self) -> None:
        state = self.state_
        self._require_weights(state.intercepts, state.pyramid_match, state.whole_image)

    def _takes_sets_of(self) -> int | None:
        term = self.state_.pyramid_match
        return term.layout.dimensions if term and not term.descriptors else None
