"""Images with one label each."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from partwise._util.arrays import Array
from partwise._util.notebook import ShownInNotebooks
from partwise._util.seeds import RandomState, generator
from partwise.data.dataset import held_out, require_classes, require_share
from partwise.data.doubts import Doubt
from partwise.data.groups import groups_of_images, named_groups
from partwise.images.pixels import PLAIN, ImageLike, ReadOptions


@dataclass(frozen=True, eq=False)
class LabelledImages(ShownInNotebooks):
    """What `pw.load_dataset` gives for a folder with one folder for each class."""

    images: Sequence[ImageLike] = field(repr=False)
    labels: Array = field(repr=False)
    source: str = "the data"
    split_name: str | None = None
    reading: ReadOptions = field(default=PLAIN, repr=False)
    doubts: Sequence[Doubt] = field(default=(), repr=False)
    format: str = "class folders"
    splits: Sequence[str | None] = field(default=(), repr=False)
    """The split of each image, if the files had any."""
    group: str | None = field(default=None, repr=False)
    """A regular expression. Images in whose paths it finds the same are never split apart."""

    def __len__(self) -> int:
        return len(self.images)

    @property
    def classes(self) -> dict[str, int]:
        """The number of images of each class, by name."""
        return dict(sorted(Counter(self.labels.tolist()).items()))

    def subset(self, indices: Iterable[int]) -> Self:
        """The images at these places."""
        chosen = list(indices)
        images = [self.images[i] for i in chosen]
        splits = [self.splits[i] for i in chosen] if self.splits else ()
        return replace(self, images=images, labels=self.labels[chosen], splits=splits)

    def only(self, classes: Sequence[str]) -> Self:
        """The images of these classes."""
        require_classes(self.source, classes, self.classes)
        return self.subset(np.flatnonzero(np.isin(self.labels, classes)))

    def split(self, test_size: float = 0.25, random_state: RandomState = 0) -> tuple[Self, Self]:
        """A training part, and a test part with the share `test_size` of each class."""
        require_share(test_size, len(self))
        photos = groups_of_images(
            self.images, self.labels, named_groups(self.images, self.group), self.reading
        )
        rng, held = generator(random_state), np.zeros(len(self), bool)
        for label in self.classes:
            own = photos[self.labels == label]
            held |= np.isin(photos, own[held_out(own, test_size, rng)])
        return self.subset(np.flatnonzero(~held)), self.subset(np.flatnonzero(held))
