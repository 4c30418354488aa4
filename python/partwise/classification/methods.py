"""The classifiers by the names that the command line and model files use."""

from typing import TYPE_CHECKING

import partwise
from partwise.errors import require_choice

if TYPE_CHECKING:
    from partwise.classification.base import Classifier

METHODS = {
    "combined": "ImageClassifier",
    "structure": "StructureKernelClassifier",
    "pyramid-match": "PyramidMatchClassifier",
    "object-to-class": "ObjectToClassClassifier",
}


def classifier_type(method: str) -> "type[Classifier]":
    require_choice("method", method, METHODS)
    return getattr(partwise, METHODS[method])
