"""Opening a detector's file, whether it is ours, voc-release5's or OpenCV's."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from partwise._util.files import PathLike, as_path
from partwise.detection.detector import Detector, SavedDetector
from partwise.errors import PartwiseError
from partwise.models.archive import Archive, is_archive, reporting_damage

_PERSON = Path(__file__).parents[1] / "shipped/person.partwise"


@contextmanager
def opening(path: PathLike) -> Iterator[Archive | Path]:
    """Gives a .partwise file's content, or else the path. Whatever goes wrong names the file."""
    file = as_path("path", path)
    file = _PERSON if path == "person" and not file.is_file() else file
    try:
        with reporting_damage(file):
            yield Archive(file) if is_archive(file) else file
    except OSError as error:
        raise PartwiseError(
            f"{file}: cannot be opened ({error.strerror}); check the path"
        ) from None


def read_detector(path: PathLike) -> Detector:
    with opening(path) as source:
        return detector_in(source)


def detector_in(file: Archive | Path) -> Detector:
    if isinstance(file, Archive):
        if file.kind != SavedDetector.KIND:
            raise PartwiseError(f"{file.path}: is a classifier, where a detector is needed")
        saved = file.read(SavedDetector)
        return Detector.of(saved.families, saved.order, **saved.parameters)
    with file.open("rb") as stream:
        start = stream.read(8)
    if start.startswith(b"\x01\x02\x01\x01") or file.suffix.lower() == ".svm":
        raise PartwiseError(
            f"{file}: is a dlib detector, which Partwise does not run; train again from the imglab "
            "file that it was made from: partwise train training.xml -o model.partwise"
        )
    if start.startswith(b"MATLAB"):
        from partwise.models.voc_release5 import read_voc_release5

        return Detector.of([read_voc_release5(file)])
    if b"<" in start:
        from partwise.models.opencv import read_opencv

        return Detector.of([read_opencv(file)])
    raise PartwiseError(
        f"{file}: is no model; give a .partwise file, a voc-release5 .mat or an OpenCV dpm .xml"
    )
