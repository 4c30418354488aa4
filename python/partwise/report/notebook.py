"""How data sets, detectors and detections show themselves in a notebook."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import singledispatch

import numpy as np

from partwise.data.class_folders import LabelledImages
from partwise.data.dataset import Dataset
from partwise.data.doubts import each_of, files_by_kind
from partwise.data.survey import box_sizes
from partwise.detection.detections import Detections
from partwise.detection.detector import Detector
from partwise.errors import PartwiseError, counted
from partwise.report import figures
from partwise.report.pictures import crop_of_case, thumbnail
from partwise.report.rendering import render
from partwise.report.review import Case

_PICTURES = 6
_ROWS = 30


@singledispatch
def html_of(_: object) -> str | None:
    return None


@html_of.register
def _dataset(data: Dataset) -> str:
    sizes, pictures = box_sizes(data), []
    nothing = Detections.none(data.reading)
    for sample in [sample for sample in data if len(sample.boxes)][:_PICTURES]:
        with suppress(PartwiseError):
            pictures.append(crop_of_case(Case(sample.image, "", nothing, sample.boxes), 160))
    return _summary(
        f"{data.source}: {counted(len(data), 'image')}",
        ["class", "boxes", "smallest", "median", "largest"],
        [[name, count, *map(round, sizes[name].values())] for name, count in data.classes.items()],
        pictures,
        [f"{each_of(files)}: {what}" for what, files in files_by_kind(data.doubts).items()],
    )


@html_of.register
def _labelled_images(data: LabelledImages) -> str:
    pictures = []
    for index in np.unique(data.labels, return_index=True)[1][:_PICTURES]:
        with suppress(PartwiseError):
            pictures.append(thumbnail(data.images[index], 160, data.reading))
    heading = f"{data.source}: {counted(len(data), 'image')}"
    return _summary(heading, ["class", "images"], list(data.classes.items()), pictures)


@html_of.register
def _detector(detector: Detector) -> str | None:
    if not hasattr(detector, "families_"):
        return None
    rows = [
        [
            model.name,
            f"{model.validation.ap50:.3f}" if model.validation else "",
            f"{model.threshold:.2f}",
            f"{detector.family_of(model.name).star.min_size:.0f} px",
        ]
        for model in detector.models_
    ]
    return _summary(
        f"Detector of {counted(len(rows), 'class')}",
        ["class", "AP50, out of fold", "threshold", "smallest object"],
        rows,
        [figures.components(detector, family.names[0])[0] for family in detector.families_[:3]],
    )


@html_of.register
def _detections(found: Detections) -> str:
    rows = [
        [label, f"{score:.3f}", *map(round, box)]
        for label, score, box in zip(found.labels, found.scores, found.boxes.tolist(), strict=True)
    ]
    return _summary(
        counted(len(found), "detection"), ["label", "score", "x1", "y1", "x2", "y2"], rows
    )


def _summary(
    heading: str,
    titles: list[str],
    rows: Sequence[Sequence[object]],
    pictures: Iterable[object] = (),
    notes: Sequence[str] = (),
) -> str:
    notes = [*notes, *[f"and {counted(len(rows) - _ROWS, 'more row')}"] * (len(rows) > _ROWS)]
    return render(
        "notebook",
        heading=heading,
        titles=titles,
        rows=rows[:_ROWS],
        pictures=pictures,
        notes=notes,
    )
