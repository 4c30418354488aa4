from . import kernels as kernels
from ._util.threads import set_threads as set_threads
from .classification.combined import ImageClassifier as ImageClassifier
from .classification.object_bank import ObjectBank as ObjectBank
from .classification.object_to_class import ObjectToClassClassifier as ObjectToClassClassifier
from .classification.pyramid_match import PyramidMatchClassifier as PyramidMatchClassifier
from .classification.structure.classifier import (
    StructureKernelClassifier as StructureKernelClassifier,
)
from .data.class_folders import LabelledImages as LabelledImages
from .data.dataset import Dataset as Dataset
from .data.load import load_dataset as load_dataset
from .detection.detections import Detections as Detections
from .detection.detector import Detector as Detector
from .errors import PartwiseError as PartwiseError
from .errors import PartwiseWarning as PartwiseWarning
from .features import distance_transform as distance_transform
from .features import hog as hog
from .features import hog_pyramid as hog_pyramid
from .features import resize as resize
from .kernels.object_to_class_kernel import ObjectToClass as ObjectToClass
from .labelling.run import label as label
from .loading import load as load
from .report import figures as figures
from .report.page import write_report as write_report

__version__: str
