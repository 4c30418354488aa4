"""Object detection and image classification with part-based models and kernel machines.

Names are imported when first used, so that a program pays only for what it needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from partwise import kernels as kernels
    from partwise.classification.combined import ImageClassifier as ImageClassifier
    from partwise.classification.object_bank import ObjectBank as ObjectBank
    from partwise.classification.object_to_class import (
        ObjectToClassClassifier as ObjectToClassClassifier,
    )
    from partwise.classification.pyramid_match import (
        PyramidMatchClassifier as PyramidMatchClassifier,
    )
    from partwise.classification.structure.classifier import (
        StructureKernelClassifier as StructureKernelClassifier,
    )
    from partwise.data.class_folders import LabelledImages as LabelledImages
    from partwise.data.dataset import Dataset as Dataset
    from partwise.data.load import load_dataset as load_dataset
    from partwise.detection.detections import Detections as Detections
    from partwise.detection.detector import Detector as Detector
    from partwise.errors import PartwiseError as PartwiseError
    from partwise.errors import PartwiseWarning as PartwiseWarning
    from partwise.features import distance_transform as distance_transform
    from partwise.features import hog as hog
    from partwise.features import hog_pyramid as hog_pyramid
    from partwise.features import resize as resize
    from partwise.kernels.object_to_class_kernel import ObjectToClass as ObjectToClass
    from partwise.loading import load as load
    from partwise.report import figures as figures
    from partwise.report.page import write_report as write_report
    from partwise.runtime import set_threads as set_threads

_HOMES = {
    "Dataset": "data.dataset",
    "Detections": "detection.detections",
    "Detector": "detection.detector",
    "ImageClassifier": "classification.combined",
    "ObjectBank": "classification.object_bank",
    "ObjectToClass": "kernels.object_to_class_kernel",
    "ObjectToClassClassifier": "classification.object_to_class",
    "PyramidMatchClassifier": "classification.pyramid_match",
    "LabelledImages": "data.class_folders",
    "StructureKernelClassifier": "classification.structure.classifier",
    "PartwiseError": "errors",
    "PartwiseWarning": "errors",
    "distance_transform": "features",
    "hog": "features",
    "hog_pyramid": "features",
    "load": "loading",
    "load_dataset": "data.load",
    "resize": "features",
    "set_threads": "runtime",
    "write_report": "report.page",
}
_MODULES = {"figures": "report.figures", "kernels": "kernels"}
__all__ = [*_HOMES, *_MODULES]


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("partwise")
    if name in _MODULES:
        return import_module(f"partwise.{_MODULES[name]}")
    if name not in _HOMES:
        raise AttributeError(f"module 'partwise' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"partwise.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
