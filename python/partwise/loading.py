"""Opening any model file."""

from pathlib import Path

from partwise.detection.detector import Detector, SavedDetector
from partwise.errors import PartwiseError
from partwise.files import PathLike
from partwise.models.archive import Archive, is_archive


def load(path: PathLike, *more: PathLike) -> Detector:
    """Open a .partwise file, a voc-release5 .mat or an OpenCV dpm .xml.

    Several files give one detector that finds the classes of all.
    """
    if more:
        return Detector.combine(load(one) for one in (path, *more))
    file = Path(path)
    try:
        with file.open("rb") as stream:
            start = stream.read(64)
    except OSError as error:
        raise PartwiseError(
            f"{file}: cannot be opened ({error.strerror}); check the path"
        ) from None
    if is_archive(file):
        archive = Archive(file)
        if archive.kind != SavedDetector.KIND:
            raise archive.damaged(f"its kind is {archive.kind!r}")
        saved = archive.read(SavedDetector)
    elif start.startswith(b"MATLAB"):
        from partwise.models.voc_release5 import read_voc_release5

        saved = SavedDetector((read_voc_release5(file),), {})
    elif b"<" in start[:8]:
        from partwise.models.opencv import read_opencv

        saved = SavedDetector((read_opencv(file),), {})
    else:
        raise PartwiseError(
            f"{file}: is no model; give a .partwise file, a voc-release5 .mat or an OpenCV dpm .xml"
        )
    try:
        return Detector.from_saved(saved)
    except (ValueError, TypeError, RuntimeError) as error:
        raise PartwiseError(
            f"{file}: is a damaged model ({error}); copy or train it again"
        ) from None
