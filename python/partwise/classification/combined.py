"""The classifier to reach for first."""

from dataclasses import dataclass

import numpy as np

from partwise.arrays import Floats
from partwise.classification.base import Labelled
from partwise.classification.gram_classifier import Draft, GramClassifier
from partwise.classification.object_to_class import ObjectToClassClassifier, ObjectToClassTerm
from partwise.classification.pyramid_match import PyramidMatchClassifier, PyramidMatchTerm


@dataclass(frozen=True, eq=False)
class CombinedState:
    intercepts: Floats
    pyramid_match: PyramidMatchTerm
    object_to_class: ObjectToClassTerm


class ImageClassifier(GramClassifier):
    """One SVM for each class over the sum of the pyramid match and object-to-class kernels.

    Parameters
    ----------
    C : the SVM's cost; by default it is chosen by cross-validation.
    """

    KIND = "combined"
    State = CombinedState

    def __init__(self, *, C: float | None = None, random_state: int | None = 0) -> None:
        self.C = C
        self.random_state = random_state

    def _drafts(self, data: Labelled, rng: np.random.Generator) -> list[Draft]:
        members = PyramidMatchClassifier(inputs="images"), ObjectToClassClassifier()
        return [draft for member in members for draft in member._drafts(data, rng)]
