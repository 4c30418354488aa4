"""Opening any model file."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, Union, overload

import partwise
from partwise.data.images import Reading
from partwise.detection.detector import Detector, SavedDetector
from partwise.errors import PartwiseError, require_choice
from partwise.files import PathLike, as_path
from partwise.models.archive import Archive, is_archive

if TYPE_CHECKING:
    from partwise.classification.base import Classifier

Model: TypeAlias = Union[Detector, "Classifier"]
_SHIPPED = Path(__file__).with_name("shipped")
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
    return read_models([path, *more]).prepare(backbone, **Reading(channel, page).plane)


def classifier_type(method: str) -> Any:
    """By the name that the command line and model files use."""
    require_choice("method", method, _CLASSIFIERS)
    return getattr(partwise, _CLASSIFIERS[method])


def read_models(paths: Sequence[PathLike]) -> Model:
    """Without opening any backbone."""
    if len(paths) > 1:
        return Detector.combine(map(_read_detector, dict.fromkeys(paths)))
    path = as_path("path", paths[0])
    if paths[0] == "person" and not path.is_file():
        path = _SHIPPED / "person.partwise"
    try:
        return _read(path)
    except PartwiseError:
        raise
    except OSError as error:
        raise PartwiseError(
            f"{path}: cannot be opened ({error.strerror}); check the path"
        ) from None
    except (ValueError, TypeError, RuntimeError, LookupError, AttributeError) as error:
        raise PartwiseError(
            f"{path}: is a damaged model ({error}); copy or train it again"
        ) from None


def _read_detector(path: PathLike) -> Detector:
    if not isinstance(model := read_models([path]), Detector):
        raise PartwiseError(f"{path}: is a classifier; only detectors can be combined")
    return model


def _read(file: Path) -> Model:
    if is_archive(file):
        archive = Archive(file)
        if archive.kind in _CLASSIFIERS:
            return classifier_type(archive.kind).from_archive(archive)
        return Detector.from_saved(archive.read(SavedDetector))
    with file.open("rb") as stream:
        start = stream.read(8)
    if start.startswith(b"\x01\x02\x01\x01") or file.suffix.lower() == ".svm":
        raise PartwiseError(
            f"{file}: is a dlib detector, which Partwise does not run; train again from the imglab "
            "file that it was made from: partwise train training.xml -o model.partwise"
        )
    if start.startswith(b"MATLAB"):
        from partwise.models.voc_release5 import read_voc_release5

        return Detector.from_saved(SavedDetector((read_voc_release5(file),), {}))
    if b"<" in start:
        from partwise.models.opencv import read_opencv

        return Detector.from_saved(SavedDetector((read_opencv(file),), {}))
    raise PartwiseError(
        f"{file}: is no model; give a .partwise file, a voc-release5 .mat or an OpenCV dpm .xml"
    )
