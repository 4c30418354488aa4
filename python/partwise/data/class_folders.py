"""Images with one label each."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np

from partwise.arrays import Array
from partwise.data.dataset import require_classes, require_share
from partwise.data.images import ImageLike


@dataclass(frozen=True, eq=False)
class LabelledImages:
    """What `pw.load_dataset` gives for a folder with one folder for each class."""

    images: Sequence[ImageLike] = field(repr=False)
    labels: Array = field(repr=False)
    source: str = "the data"
    split_name: str | None = None

    def __len__(self) -> int:
        return len(self.images)

    @property
    def classes(self) -> dict[str, int]:
        """The number of images of each class, by name."""
        return dict(sorted(Counter(self.labels.tolist()).items()))

    def subset(self, indices: Iterable[int]) -> Self:
        chosen = list(indices)
        return type(self)(
            [self.images[i] for i in chosen], self.labels[chosen], self.source, self.split_name
        )

    def only(self, classes: Sequence[str]) -> Self:
        require_classes(self.source, classes, self.classes)
        return self.subset(np.flatnonzero(np.isin(self.labels, classes)))

    def split(self, test_size: float = 0.25, random_state: int | None = 0) -> tuple[Self, Self]:
        """A training part, and a test part with the share `test_size` of each class."""
        require_share(test_size, len(self))
        rng, held = np.random.default_rng(random_state), np.zeros(len(self), bool)
        for label, count in self.classes.items():
            own = rng.permutation(np.flatnonzero(self.labels == label))
            held[own[: min(max(round(test_size * count), 1), count - 1)]] = True
        return self.subset(np.flatnonzero(~held)), self.subset(np.flatnonzero(held))


def label_by_folder(files: Sequence[Path], root: Path) -> dict[Path, str]:
    """Each file's class: its first folder below `root`. Files in `root` itself have none."""
    places = {file: file.relative_to(root).parts for file in files if file.is_relative_to(root)}
    return {file: parts[0] for file, parts in places.items() if len(parts) > 1}
