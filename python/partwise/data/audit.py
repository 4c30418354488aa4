"""Checks of a whole data set, for faults that no single file shows."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from partwise.data.doubts import Doubt
from partwise.data.formats.entry import Folder
from partwise.data.formats.parsing import start_of
from partwise.data.sample import Sample
from partwise.errors import listing
from partwise.images.photos import original_of
from partwise.images.pixels import image_size

_LEAKED = "is a copy of a photo in the test or validation split, so training leaves it out"


def audit(samples: Sequence[Sample], folder: Folder) -> Iterator[Doubt]:
    source = str(folder.root)
    if side := _stretched_side(samples, folder):
        yield Doubt(
            source,
            f"every image is {side}x{side}, as in an export that stretched them to a square; "
            "if so, train with --stretch, so that the model works on the original photos",
        )
    if all(sample.ignored.all() for sample in samples) and any(len(s.boxes) for s in samples):
        yield Doubt(source, "every box is a crowd or difficult, so nothing is left to learn from")
    spellings = defaultdict(set)
    for label in {label for sample in samples for label in sample.labels}:
        spellings[re.sub(r"[\s_-]", "", label.casefold())].add(label)
    for alike in sorted(map(sorted, spellings.values())):
        if len(alike) > 1:
            yield Doubt(
                source,
                f"{listing(map(repr, alike))} are separate classes; if not, use --rename",
            )


def _stretched_side(samples: Sequence[Sample], folder: Folder) -> int | None:
    width, height = image_size(samples[0].image)
    places = (folder.root, *folder.root.absolute().parents[:2])
    notes = next(filter(None, (start_of(place / "README.roboflow.txt") for place in places)), b"")
    # Without its README, only the names of its files show that Roboflow has had the images.
    evidence = b"(Stretch" in notes if notes else original_of(samples[0].image)
    if width != height or len(samples) < 2 or not evidence:
        return None
    return width if all(image_size(one.image) == (width, height) for one in samples) else None


def leaked_copies(
    images: Sequence[object], splits: Sequence[str | None], held: set[str | None], folder: Folder
) -> list[bool]:
    """Whether each image is a training copy of a photo that is held out."""
    leaked = [
        split == "train" and (original := original_of(image)) is not None and original in held
        for image, split in zip(images, splits, strict=True)
    ]
    folder.doubts.extend(
        Doubt(str(i), _LEAKED) for i, out in zip(images, leaked, strict=True) if out
    )
    return leaked
