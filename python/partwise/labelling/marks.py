"""What the user has marked on one image, and the edits that change it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from partwise._util.arrays import Array, Size
from partwise.data.boxes import are_dots, around_dots, clipped, is_usable, sides
from partwise.data.sample import Sample
from partwise.errors import PartwiseError, require_choice, require_flag, require_whole
from partwise.images.pixels import ImageLike

OBJECTS = ("box", "dot")
KINDS = (*OBJECTS, "finished", "rejected")


class Mark(NamedTuple):
    kind: str
    box: tuple[float, ...]
    """A dot's has no area."""
    label: int = 0
    """An index into the classes, so that renaming one changes no mark."""
    crowd: bool = False
    difficult: bool = False

    @classmethod
    def checked(cls, given: Mapping[str, Any], size: Size, classes: int) -> Self:
        """From the page. It is clipped to the image."""
        mark = cls(**given)
        require_choice("a mark's kind", mark.kind, KINDS)
        require_whole("a mark's class", mark.label, 0, classes - 1)
        require_flag("crowd", mark.crowd)
        require_flag("difficult", mark.difficult)
        (box,) = clipped(Sample.of("", [mark.box]).boxes, size).round(2)
        if mark.kind != "dot" and not is_usable(box[None], size)[0]:
            raise PartwiseError("a box must be at least 2 pixels wide and high, within the image")
        return mark._replace(box=tuple(box.tolist()))


@dataclass(frozen=True)
class ImageLabels:
    size: Size
    marks: Mapping[str, Mark] = field(default_factory=dict)
    """By names that last while the server runs, so that two tabs' edits can be merged."""
    finished: bool = False
    """Whether every object in the image is marked."""
    split: str | None = None

    @classmethod
    def of(cls, sample: Sample, size: Size, classes: list[str], dot_size: float | None) -> Self:
        """Squares of `dot_size` are dots."""
        dots = are_dots(sample.boxes) | (np.abs(sides(sample.boxes) - (dot_size or 0)) < 0.02).all(
            1
        )
        centres = np.tile(sample.boxes[:, :2] + sample.boxes[:, 2:], 2) / 2
        columns = (
            np.where(dots, "dot", "box").tolist(),
            map(tuple, np.where(dots[:, None], centres, sample.boxes).round(2).tolist()),
            map(classes.index, sample.labels),
            sample.crowd.tolist(),
            sample.difficult.tolist(),
        )
        marks = list(map(Mark, *columns, strict=True))
        for kind, boxes in (("finished", sample.finished), ("rejected", sample.rejected)):
            marks += [Mark(kind, tuple(box)) for box in ([] if boxes is None else boxes.tolist())]
        return cls(size, numbered(marks), sample.finished is None, sample.split)

    def edited(self, edit: Mapping[str, Any], classes: int) -> Self:
        """An edit has "marks", each one a new state or None, and may have "finished"."""
        marks = dict(self.marks)
        for name, given in edit.get("marks", {}).items():
            if given is None:
                marks.pop(name, None)
            else:
                marks[name] = Mark.checked(given, self.size, classes)
        require_flag("finished", finished := edit.get("finished", self.finished))
        return replace(self, marks=marks, finished=bool(finished))

    def of_kind(self, *kinds: str) -> list[Mark]:
        return [mark for mark in self.marks.values() if mark.kind in kinds]

    def boxes(self, *kinds: str) -> Array:
        return np.array([mark.box for mark in self.of_kind(*kinds)], float).reshape(-1, 4)

    def sample(self, image: ImageLike, classes: list[str], dot_size: float) -> Sample:
        objects = self.of_kind(*OBJECTS)
        sample = Sample.of(
            image,
            around_dots(self.boxes(*OBJECTS), dot_size),
            [classes[mark.label] for mark in objects],
            [mark.crowd for mark in objects],
            [mark.difficult for mark in objects],
        )
        finished = None if self.finished else self.boxes("finished")
        return replace(sample, split=self.split, finished=finished, rejected=self.boxes("rejected"))


def numbered(marks: Iterable[Mark]) -> dict[str, Mark]:
    return {f"saved {number}": mark for number, mark in enumerate(marks)}
