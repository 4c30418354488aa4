"""Opening any model file."""

from pathlib import Path
from typing import Any

from partwise.classification.methods import METHODS, classifier_type
from partwise.detection.detector import Detector, SavedDetector
from partwise.errors import PartwiseError
from partwise.files import PathLike
from partwise.models.archive import Archive, is_archive


def load(path: PathLike, *more: PathLike) -> Any:
    """The detector or classifier in a .partwise file, a voc-release5 .mat or an OpenCV dpm .xml.

    Several files give one detector that finds the classes of all.
    """
    if more:
        models = {one: load(one) for one in (path, *more)}
        if others := [one for one, model in models.items() if not isinstance(model, Detector)]:
            raise PartwiseError(f"{others[0]}: is a classifier; only detectors can be combined")
        return Detector.combine(models.values())
    try:
        return _read(Path(path))
    except PartwiseError:
        raise
    except OSError as error:
        raise PartwiseError(
            f"{path}: cannot be opened ({error.strerror}); check the path"
        ) from None
    except (ValueError, TypeError, RuntimeError) as error:
        raise PartwiseError(
            f"{path}: is a damaged model ({error}); copy or train it again"
        ) from None


def _read(file: Path) -> Any:
    if is_archive(file):
        archive = Archive(file)
        if archive.kind in METHODS:
            return classifier_type(archive.kind).from_archive(archive)
        return Detector.from_saved(archive.read(SavedDetector))
    with file.open("rb") as stream:
        start = stream.read(8)
    if start.startswith(b"MATLAB"):
        from partwise.models.voc_release5 import read_voc_release5

        return Detector.from_saved(SavedDetector((read_voc_release5(file),), {}))
    if b"<" in start:
        from partwise.models.opencv import read_opencv

        return Detector.from_saved(SavedDetector((read_opencv(file),), {}))
    raise PartwiseError(
        f"{file}: is no model; give a .partwise file, a voc-release5 .mat or an OpenCV dpm .xml"
    )
