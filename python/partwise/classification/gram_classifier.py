"""Classifiers that are one SVM for each class over a sum of kernels."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from partwise.arrays import Array
from partwise.classification.base import Classifier, Labelled
from partwise.classification.verdict import Verdict
from partwise.classification.whole_image import draft_whole_image
from partwise.learning.one_against_rest import Draft, fit_one_against_rest


class GramClassifier(Classifier):
    """`State` is built from the intercepts and then one term for each draft.

    A term is a dataclass whose `scorer()` gives a function from inputs to margins. It may have
    `similarities()` to the training inputs, or shares `by_object()`, to explain them.
    """

    C: float | None

    def _drafts(self, data: Labelled, rng: np.random.Generator) -> list[Draft]:
        raise NotImplementedError

    def _learn(self, data: Labelled, rng: np.random.Generator) -> tuple[Any, Array]:
        drafts = self._drafts(data, rng)
        if self.backbone is not None:
            drafts.append(draft_whole_image(data.inputs, rng))
        fitted = fit_one_against_rest(drafts, data.codes, data.folds, self.C)
        return self.State(fitted.intercepts, *fitted.terms), fitted.margins

    def _terms(self) -> dict[str, Any]:
        _, *terms = vars(self.state_).items()
        return {name.replace("_", " "): term for name, term in terms if term is not None}

    def _validate_state(self) -> None:
        classes, examples = len(self.classes_), len(self.common_.validation_codes)
        shapes = {
            t.coefficients.shape for t in self._terms().values() if hasattr(t, "coefficients")
        }
        if self.state_.intercepts.shape != (classes,) or shapes - {(classes, examples)}:
            raise ValueError("its weights do not fit its classes and training images")

    def _prepare(self) -> list[Callable[[Sequence[Any]], Array]]:
        return [term.scorer() for term in self._terms().values()]

    def _margins(self, inputs: Sequence[Any]) -> Array:
        return self.state_.intercepts + sum(scorer(inputs) for scorer in self._engine)

    def _explain(self, inputs: Sequence[Any], verdicts: list[Verdict], codes: Array) -> None:
        for (name, term), scorer in zip(self._terms().items(), self._engine, strict=True):
            for verdict, code, margins in zip(verdicts, codes, scorer(inputs), strict=True):
                verdict.terms[name] = float(margins[code])
            if hasattr(term, "similarities"):
                for verdict, row in zip(verdicts, term.similarities()(inputs), strict=True):
                    verdict.matches[:] = self._most_similar(row)
            if hasattr(term, "by_object"):
                for verdict, code, own in zip(
                    verdicts, codes, term.by_object()(inputs), strict=True
                ):
                    verdict.objects.update(term.pulls(own, code))
        for verdict, code in zip(verdicts, codes, strict=True):
            verdict.terms["bias"] = float(self.state_.intercepts[code])
