"""What one training leaves for the next, and whether it still serves."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Self

from partwise._util.arrays import Array
from partwise.data.dataset import Dataset
from partwise.data.sample import Sample
from partwise.detection.training.family import FamilyTrainer
from partwise.detection.training.images import TrainingSet
from partwise.detection.training.options import TrainingOptions
from partwise.images.photos import fingerprints


@dataclass(frozen=True, eq=False)
class Contents:
    """A data set, as far as it takes to tell what has changed in it."""

    settings: tuple[object, ...]
    fingerprints: Array
    pictures: list[Hashable]
    marks: list[Hashable]
    lessons: tuple[set[Hashable], set[Hashable]]
    """The objects; and the finished images and rectangles, which are the background."""

    @classmethod
    def of(cls, data: Dataset, names: list[str], options: TrainingOptions) -> Self:
        prints = fingerprints(sample.image for sample in data)
        pictures = [(one.name, own) for one, own in zip(data, prints.tolist(), strict=True)]
        objects, areas = set[Hashable](), set[Hashable]()
        for picture, one in zip(pictures, data, strict=True):
            pairs = zip(one.labels, one.boxes.tolist(), strict=True)
            objects.update((picture, label, *box) for label, box in pairs)
            finished = [[]] if one.finished is None else one.finished.tolist()
            areas.update((picture, *box) for box in finished)
        return cls(
            # A generator gives another seed each time, and no seed makes earlier work wrong.
            (names, replace(options, seed=0), data.reading, data.group, data.point_size),
            prints,
            list(pictures),
            list(map(_marks, data)),
            (objects, areas),
        )


def _marks(sample: Sample) -> Hashable:
    arrays = sample.boxes, sample.crowd, sample.difficult, sample.rejected, sample.finished
    return *sample.labels, *(None if one is None else one.tobytes() for one in arrays)


@dataclass(eq=False)
class WarmStart:
    contents: Contents
    data: TrainingSet
    trainers: list[FamilyTrainer]
    numbers: dict[Hashable, int]
    """Of each picture in `data`. Those that only repeat another are not among them."""
    learned_from: Contents
    """On which the filters were trained."""

    def growth(self, contents: Contents) -> float:
        """1, and what is new or gone since the filters were trained, as a fraction of that."""
        return 1 + max(
            max(len(now - then), len(then - now)) / max(len(then), 1)
            for now, then in zip(contents.lessons, self.learned_from.lessons, strict=True)
        )

    def changes(self, contents: Contents) -> dict[int, int] | None:
        """For each new or changed sample, by its index, its number. None if all must be redone."""
        before = dict(zip(self.contents.pictures, self.contents.marks, strict=True))
        pictures = set(contents.pictures)
        if (
            contents.settings != self.contents.settings
            or len(pictures) < len(contents.pictures)
            or len(before) < len(self.contents.pictures)
            or not self.numbers.keys() <= pictures
            or (self.data.options.rotations or 1) > 1  # All objects are aligned together.
        ):
            return None
        pairs = enumerate(zip(contents.pictures, contents.marks, strict=True))
        return {
            index: self.numbers.setdefault(picture, len(self.numbers))
            for index, (picture, marks) in pairs
            if before.get(picture) != marks
        }
