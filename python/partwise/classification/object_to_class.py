"""Classifying images by their Object Bank responses and object-to-class distances."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from partwise._util.arrays import Array
from partwise.classification.base import Labelled
from partwise.classification.gram_classifier import GramClassifier, GramState
from partwise.classification.terms.base import GramTerm
from partwise.classification.terms.object_to_class import ObjectToClassGram, ObjectToClassOptions
from partwise.errors import PartwiseError, listing
from partwise.images.pixels import ImageLike
from partwise.learning.landmarks import batches_beside


@dataclass(eq=False, repr=False)
class ObjectToClassClassifier(GramClassifier, ObjectToClassOptions):
    """Classifies scenes by the objects that respond in them.

    Parameters
    ----------
    kernel : "object-to-class" is the paper's, and "pooled" its equation 10 as printed. Its
        baselines are the "linear" SVM on the responses and the "naive-bayes" rule. "both" is the
        sum of the first and the linear kernel.
    filters, objects : as for `pw.ObjectBank`.
    variant, metric, anchors, k, m : as for `pw.ObjectToClass`.
    C : the SVM's cost; by default it is chosen by cross-validation.
    backbone : "mobilenet", "dinov2", an .onnx file, a Hugging Face name or folder, or a callable
        from an image to a feature map.
    channels : "bgr" for arrays from OpenCV.
    """

    KIND = "object-to-class"

    def reasons(
        self, image: ImageLike, label: Any = None, *, channels: str | None = None
    ) -> dict[str, float]:
        """How far each object draws the image to a class (by default its own), the most first."""
        check_is_fitted(self)
        labels = self.classes_.tolist()
        if label is None:
            return self.explain([image], channels=channels)[0].objects
        if label not in labels:
            raise PartwiseError(f"label is {label!r}, but must be one of {listing(labels, 30)}")
        term: Any = self.state_.object_to_class
        inputs = self._ready(self._inputs([image], channels), self.reading_)
        return term.pulls(term.contribution(inputs).by_object[0], labels.index(label))

    def _gram_terms(self, data: Labelled, rng: np.random.Generator) -> list[GramTerm]:
        return [ObjectToClassGram(data.inputs, data.codes, self, rng)]

    def _learn(self, data: Labelled, rng: np.random.Generator) -> tuple[GramState, Array]:
        if self.kernel != "naive-bayes":
            return super()._learn(data, rng)
        few = data.at_landmarks()
        term, margins = ObjectToClassGram(few.inputs, few.codes, self, rng).naive_bayes()
        if data.landmarks is not None:
            own, margins = margins, np.empty((len(data.codes), len(data.classes)), np.float32)
            margins[data.landmarks] = own
            for batch in batches_beside(data.landmarks, np.arange(len(margins))):
                margins[batch] = term.contribution(data.subset(batch).inputs).margins
        return GramState(np.zeros(len(data.classes), np.float32), object_to_class=term), margins
