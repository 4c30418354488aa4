"""Images with their boxes."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from partwise._util.arrays import Array
from partwise._util.files import PathLike
from partwise._util.notebook import ShownInNotebooks
from partwise._util.seeds import RandomState, generator
from partwise.data.doubts import Doubt
from partwise.data.groups import SampleGroups, named_groups
from partwise.data.pieces import pieces_of
from partwise.data.sample import Sample
from partwise.errors import PartwiseError, as_list, listing, require_number, shown
from partwise.images.photos import number_in_order
from partwise.images.pixels import PLAIN, ImageLike, ReadOptions, in_rgb


@dataclass(frozen=True, eq=False)
class Dataset(ShownInNotebooks):
    """A sequence of samples. `pw.load_dataset` reads one from files.

    >>> data = Dataset.of(["a.jpg", "b.jpg"], [[[0, 0, 9, 9]], []], [["cat"], []])
    >>> len(data), data.classes
    (2, {'cat': 1})
    """

    samples: Sequence[Sample] = field(repr=False)
    source: str = "the data"
    """What messages call it."""
    split_name: str | None = None
    reading: ReadOptions = field(default=PLAIN, repr=False)
    format: str | None = None
    doubts: Sequence[Doubt] = field(default=(), repr=False)
    """What was odd in the files."""
    point_size: float | None = field(default=None, repr=False)
    """The side of the boxes that dots were given."""
    group: str | None = field(default=None, repr=False)
    """A regular expression. Images in whose paths it finds the same are never split apart."""

    @classmethod
    def of(
        cls,
        images: Iterable[ImageLike],
        boxes: Iterable[ArrayLike],
        labels: Iterable[Any] | None = None,
    ) -> Self:
        """For each image, its boxes and their labels (or one label for all of them)."""
        images, boxes = as_list("images", images), as_list("boxes", boxes)
        labels = (
            [labels] * len(images)
            if labels is None or isinstance(labels, str)
            else as_list("labels", labels)
        )
        if not len(images) == len(boxes) == len(labels):
            raise PartwiseError(
                f"there are {len(images)} images, {len(boxes)} lists of boxes and "
                f"{len(labels)} lists of labels; each image needs one of each"
            )
        samples = []
        for index, entry in enumerate(zip(images, boxes, labels, strict=True)):
            try:
                samples.append(Sample.of(*entry))
            except (PartwiseError, TypeError) as error:
                raise PartwiseError(f"image {index}: {error}") from None
        return cls(samples)

    def __len__(self) -> int:
        return len(self.samples)

    def __iter__(self) -> Iterator[Sample]:
        return iter(self.samples)

    def __getitem__(self, index: int) -> Sample:
        return self.samples[index]

    @property
    def classes(self) -> dict[str, int]:
        """The number of boxes of each class, by name."""
        return dict(sorted(Counter(label for sample in self for label in sample.labels).items()))

    def subset(self, indices: Iterable[int]) -> Self:
        """The samples at these places, as a data set."""
        return replace(self, samples=[self.samples[i] for i in indices])

    def split(self, test_size: float = 0.25, random_state: RandomState = 0) -> tuple[Self, Self]:
        """A training part, and a test part with the fraction `test_size` of the photos.

        Copies, near copies and the images of one `group` stay together.
        """
        named = named_groups([sample.image for sample in self], self.group)
        photos = SampleGroups(self.samples, named, self.reading).numbers
        # Where a fixed camera makes all images one group, only their names can tell them apart.
        photos = photos if len(set(photos)) > 1 else number_in_order(named)
        require_share(test_size, len(set(photos)))
        held = held_out(photos, test_size, generator(random_state))
        return self.subset(np.flatnonzero(~held)), self.subset(np.flatnonzero(held))

    def in_rgb(self, channels: str) -> Self:
        """From arrays whose `channels` are "rgb" or "bgr"."""
        return replace(self, samples=[replace(s, image=in_rgb(s.image, channels)) for s in self])

    def in_pieces(self) -> Self:
        """With the labelled pieces of each huge image in its place."""
        return replace(self, samples=[piece for sample in self for piece in pieces_of(sample)])

    def export(self, format: str, output: PathLike) -> None:
        """Write it as "coco", "voc", "yolo", "csv" or "geojson", to a new folder or file."""
        from partwise.data.export import export_samples

        export_samples(self.samples, self.source, list(self.classes), format, output)


def held_out(photos: Array, share: float, rng: np.random.Generator) -> Array:
    """Whether each image is in the test part, which leaves at least one photo for training."""
    distinct = rng.permutation(np.unique(photos))
    return np.isin(photos, distinct[: min(max(round(share * len(distinct)), 1), len(distinct) - 1)])


def require_classes(source: str, names: Iterable[str], known: Collection[str]) -> None:
    if unknown := [name for name in names if name not in known]:
        raise PartwiseError(
            f"{source}: has no class {listing(map(shown, unknown))}; "
            f"choose among {listing(known, 30)}"
        )


def require_share(test_size: float, images: int) -> None:
    require_number("test_size", test_size, 0, 1)
    if not 0 < test_size < 1 or images < 2:
        raise PartwiseError(
            f"cannot split {images} different images at {test_size}; "
            "it takes two images and a test_size between 0 and 1"
        )
