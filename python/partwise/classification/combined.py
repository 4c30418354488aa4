"""The classifier to reach for first."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from partwise.arrays import Floats
from partwise.classification.base import Labelled
from partwise.classification.gram_classifier import GramClassifier
from partwise.classification.object_to_class import ObjectToClassClassifier, ObjectToClassTerm
from partwise.classification.pyramid_match import PyramidMatchClassifier, PyramidMatchTerm
from partwise.classification.whole_image import WholeImageTerm
from partwise.learning.one_against_rest import Draft
from partwise.seeds import RandomState


@dataclass(frozen=True, eq=False)
class CombinedState:
    intercepts: Floats
    pyramid_match: PyramidMatchTerm
    object_to_class: ObjectToClassTerm
    whole_image: WholeImageTerm | None = None


class ImageClassifier(GramClassifier):
    """One SVM for each class over the sum of the pyramid match and object-to-class kernels.

    Parameters
    ----------
    C : the SVM's cost; by default it is chosen by cross-validation.
    backbone : a Hugging Face name or folder, or a callable from an image to a feature map.
    channels : "bgr" for arrays from OpenCV.
    """

    KIND = "combined"
    State = CombinedState

    def __init__(
        self,
        *,
        C: float | None = None,
        backbone: Any = None,
        channels: str = "rgb",
        random_state: RandomState = 0,
    ) -> None:
        self.C = C
        self.backbone = backbone
        self.channels = channels
        self.random_state = random_state

    def _drafts(self, data: Labelled, rng: np.random.Generator) -> list[Draft]:
        members = PyramidMatchClassifier(inputs="images"), ObjectToClassClassifier()
        return [draft for member in members for draft in member._drafts(data, rng)]
