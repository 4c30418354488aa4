"""`partwise predict`: from the inputs to an answer for each image and frame."""

import io
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, groupby
from pathlib import Path
from typing import Any

import numpy as np

from partwise._util.clusters import distribute, is_distributing
from partwise._util.progress import showing_progress, step, track
from partwise._util.threads import batched, map_in_order
from partwise.cli.console import tell
from partwise.cli.outputs import Answer, Outputs, Subject
from partwise.data.folders import is_video
from partwise.detection.detections import Detections
from partwise.detection.detector import Detector
from partwise.errors import PartwiseError
from partwise.images.decoding import as_huge
from partwise.images.pixels import image_size

_BATCH = 32


@dataclass(frozen=True)
class _Job:
    model: Any
    options: dict[str, Any]
    outputs: Outputs


def predict_files(
    model: Any, files: dict[Path, Path], options: dict[str, Any], outputs: Outputs
) -> int:
    """Returns the number of inputs that could not be read."""
    job, failures = _Job(model, options, outputs), 0
    if isinstance(model, Detector) and options and (len(files) > 1 or is_video(next(iter(files)))):
        model.detect(np.zeros((256, 256), np.uint8), **options)  # A wrong option is one error.
    # In a terminal, the answers themselves show how far it is, and a bar would tear them.
    with outputs.opened(model, files) as write, showing_progress(not sys.stdout.isatty()):
        for huge, group in groupby(
            files, lambda file: isinstance(model, Detector) and _is_huge(file)
        ):
            for some in batched(group, 1) if huge else [list(group)]:
                with step(len(some) / len(files)):
                    for answer in _huge_answer(job, *some) if huge else _answers(job, some):
                        if isinstance(answer, PartwiseError):
                            failures += 1
                            tell(f"error: {answer}")
                        else:
                            write(answer)
    return failures


def _is_huge(file: Path) -> bool:
    with suppress(PartwiseError):  # It is reported in its turn.
        return as_huge(file) is not None
    return False


def _huge_answer(job: _Job, file: Path) -> list[Answer | PartwiseError]:
    """Its windows share out the threads, or the cluster."""
    with showing_progress():
        return _answer(job, [Subject(file, file)])


def _answers(job: _Job, files: list[Path]) -> Iterator[Answer | PartwiseError]:
    remote = is_distributing()  # Asked now: joblib reads the subjects from threads of its own.
    subjects = chain.from_iterable(_subjects(file, remote) for file in files)
    videos = any(map(is_video, files))
    if remote or (len(files) == 1 and not videos) or not isinstance(job.model, Detector):
        work = _answer if remote else step(0)(_answer)  # A classifier would fill the bar itself.
        batches = distribute(work, job, batched(subjects, _BATCH))
    else:
        batches = map_in_order(lambda subject: _answer(job, [subject]), subjects)
    answers = chain.from_iterable(batches)
    return track(answers, "frames" if videos else "images", None if videos else len(files))


def _subjects(file: Path, remote: bool) -> Iterator[Subject | PartwiseError]:
    if not is_video(file):
        yield Subject(file, file.absolute() if remote else file)
        return
    try:
        from partwise.images.video import read_frames

        yield from (Subject(file, frame.pixels, frame) for frame in read_frames(file))
    except PartwiseError as error:
        yield error


def _answer(job: _Job, subjects: list[Subject | PartwiseError]) -> list[Answer | PartwiseError]:
    """A batch that fails is halved, until the failure has been pinned on its image."""
    first, half = subjects[0], len(subjects) // 2
    if all(isinstance(one, Subject) for one in subjects):
        try:
            answers = _answer_all(job, [one for one in subjects if isinstance(one, Subject)])
            return [_with_pictures(answer, job.outputs) for answer in answers]
        except PartwiseError as error:
            if not half and isinstance(first, Subject):
                named = first.file.name in str(error)
                return [error if named else PartwiseError(f"{first.file}: {error}")]
    if not half and isinstance(first, PartwiseError):
        return [first]
    return _answer(job, subjects[:half]) + _answer(job, subjects[half:])


def _answer_all(job: _Job, subjects: list[Subject]) -> list[Answer]:
    model = job.model
    if isinstance(model, Detector):
        return [Answer(one, model.detect(one.image, **job.options)) for one in subjects]
    answers, labels = [], model.classes_.tolist()
    for one, row in zip(
        subjects, model.predict_proba([s.image for s in subjects], channels="rgb"), strict=True
    ):
        label, size = labels[row.argmax()], image_size(one.image)
        found = Detections.of_whole_image(size, str(label), row.max(), model.reading_)
        answers.append(Answer(one, replace(found, classes=tuple(map(str, labels))), label))
    return answers


def _with_pictures(answer: Answer, outputs: Outputs) -> Answer:
    subject, found = answer.subject, answer.found
    if outputs.crops:
        answer = replace(answer, crops=[_encoded(one, "PNG") for one in found.crops(subject.image)])
    if not outputs.draw:
        return answer
    picture = found.draw(subject.image, style=outputs.style)
    if subject.frame:
        return replace(answer, picture=np.asarray(picture))
    lossy = subject.file.suffix.lower() in (".jpg", ".jpeg")
    return replace(answer, picture=_encoded(picture, "JPEG" if lossy else "PNG"))


def _encoded(picture: Any, format: str) -> bytes:
    content = io.BytesIO()
    picture.save(content, format, quality=90, compress_level=3)
    return content.getvalue()
