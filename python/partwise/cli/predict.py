"""`partwise predict`: from the inputs to an answer for each image and frame."""

import io
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from partwise._util.clusters import distribute, is_distributing
from partwise._util.threads import batched, map_in_order
from partwise.cli.console import tell
from partwise.cli.outputs import Answer, Outputs, Subject
from partwise.data.folders import expand_inputs, is_video
from partwise.detection.detections import Detections
from partwise.detection.detector import Detector
from partwise.errors import PartwiseError
from partwise.images.pixels import image_size

_BATCH = 32


@dataclass(frozen=True)
class _Job:
    model: Any
    options: dict[str, Any]
    drawing: bool


def predict_files(model: Any, inputs: list[Path], options: dict[str, Any], outputs: Outputs) -> int:
    """Returns the number of inputs that could not be read."""
    files, failures = expand_inputs(inputs), 0
    job = _Job(model, options, outputs.draw is not None)
    remote = is_distributing()  # Asked now: joblib reads the subjects from threads of its own.
    subjects = chain.from_iterable(_subjects(file, remote) for file in files)
    alone = len(files) == 1 and not is_video(next(iter(files)))
    if isinstance(model, Detector) and options and not alone:
        model.detect(np.zeros((256, 256), np.uint8), **options)  # A wrong option is one error.
    with outputs.opened(model, files) as write:
        if remote or alone or not isinstance(model, Detector):
            batches = distribute(_answer, job, batched(subjects, _BATCH))
        else:
            batches = map_in_order(lambda subject: _answer(job, [subject]), subjects)
        for answer in chain.from_iterable(batches):
            if isinstance(answer, PartwiseError):
                failures += 1
                tell(f"error: {answer}")
            else:
                write(answer)
    return failures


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
            return [_drawn(answer) if job.drawing else answer for answer in answers]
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
        answers.append(Answer(one, found, label))
    return answers


def _drawn(answer: Answer) -> Answer:
    subject, picture = answer.subject, answer.found.draw(answer.subject.image)
    if subject.frame:
        return replace(answer, picture=np.asarray(picture))
    content, lossy = io.BytesIO(), subject.file.suffix.lower() in (".jpg", ".jpeg")
    picture.save(content, "JPEG" if lossy else "PNG", quality=90, compress_level=3)
    return replace(answer, picture=content.getvalue())
