"""Opening any model file."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, overload

import partwise
from partwise._util.files import PathLike
from partwise.detection.detector import Detector
from partwise.detection.loading import detector_in, opening, read_detector
from partwise.errors import require_choice
from partwise.images.pixels import ReadOptions
from partwise.models.archive import Archive

if TYPE_CHECKING:
    from partwise.classification.base import Classifier

type Model = Detector | Classifier[Any]
_CLASSIFIERS = {
    "combined": "ImageClassifier",
    "structure": "StructureKernelClassifier",
    "pyramid-match": "PyramidMatchClassifier",
    "object-to-class": "ObjectToClassClassifier",
}


@overload
def load(
    path: Literal["person"],
    *more: PathLike,
    backbone: Any = None,
    channel: int | None = None,
    page: int | None = None,
) -> Detector: ...
@overload
def load(
    path: PathLike,
    *more: PathLike,
    backbone: Any = None,
    channel: int | None = None,
    page: int | None = None,
) -> Model: ...
def load(
    path: PathLike,
    *more: PathLike,
    backbone: Any = None,
    channel: int | None = None,
    page: int | None = None,
) -> Model:
    """The detector or classifier in a .partwise file, a voc-release5 .mat or an OpenCV dpm .xml.

    "person" is the model that comes with Partwise. Several files give one detector that finds the
    classes of all. `backbone` is the callable that a model was trained with, or a copy of its
    network. `channel` and `page` replace those that it was trained on.
    """
    return read_models([path, *more]).prepare(backbone, **ReadOptions(channel, page).plane)


def classifier_type(method: str) -> Any:
    """By the name that the command line and model files use."""
    require_choice("method", method, _CLASSIFIERS)
    return getattr(partwise, _CLASSIFIERS[method])


def read_models(paths: Sequence[PathLike]) -> Model:
    """Without opening any backbone."""
    if len(paths) > 1:
        return Detector.combine(map(read_detector, dict.fromkeys(paths)))
    with opening(paths[0]) as source:
        if isinstance(source, Archive) and source.kind in _CLASSIFIERS:
            return classifier_type(source.kind).from_archive(source)
        return detector_in(source)
