"""The classifier to reach for first."""

import numpy as np

from partwise.classification.base import Labelled
from partwise.classification.gram_classifier import GramClassifier
from partwise.classification.terms.base import GramTerm
from partwise.classification.terms.object_to_class import ObjectToClassGram, ObjectToClassOptions
from partwise.classification.terms.pyramid_match import PyramidMatchGram
from partwise.learning.bins import BinOptions

_ANCHORS = 45
"""For all the classes together. More would only enlarge the model."""
_DISTANCE_WEIGHT = 0.5


class ImageClassifier(GramClassifier):
    """One SVM for each class over the sum of the pyramid match and object-to-class kernels.

    They are those of `PyramidMatchClassifier` and `ObjectToClassClassifier`: a spatial pyramid of
    HOG words, and linear kernels on an object bank's responses and distances. Here the distances
    have fewer anchors and less weight. A backbone adds a kernel on the whole image.

    Parameters
    ----------
    C : the SVM's cost; by default it is chosen by cross-validation.
    backbone : "mobilenet", "dinov2", an .onnx file, a Hugging Face name or folder, or a callable
        from an image to a feature map.
    channels : "bgr" for arrays from OpenCV.
    """

    KIND = "combined"

    def _gram_terms(self, data: Labelled, rng: np.random.Generator) -> list[GramTerm]:
        anchors = int(np.clip(_ANCHORS // len(data.classes), 1, ObjectToClassOptions.anchors))
        options = ObjectToClassOptions(anchors=anchors)
        return [
            PyramidMatchGram(data.inputs, are_images=True, options=BinOptions(), rng=rng),
            ObjectToClassGram(data.inputs, data.codes, options, rng, _DISTANCE_WEIGHT),
        ]
