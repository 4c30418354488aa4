"""Reading a folder that holds one folder of images for each class."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from partwise.data.audit import leaked_copies
from partwise.data.class_folders import LabelledImages
from partwise.data.doubts import Doubt
from partwise.data.folders import is_image
from partwise.data.formats import FORMATS
from partwise.data.formats.entry import Folder
from partwise.data.photos import original_of
from partwise.data.splits import (
    SPLITS,
    TEST_SPLITS,
    choose_split,
    spelt,
)
from partwise.errors import PartwiseError, listing


def read_class_folders(
    source: Path, folder: Folder, split: str | None, prefer: Sequence[str]
) -> LabelledImages:
    files = list(filter(is_image, folder.files))
    places = [file.relative_to(source).parts for file in files]
    # A class may be called "train"; a split has folders in it.
    flat = {place[0] for place in places if len(place) == 2}
    nested = sorted({place[0] for place in places if len(place) > 2} - flat)
    splits = {spelt(top): source / top for top in nested if spelt(top) in SPLITS}
    name = choose_split(source, splits, split, prefer)
    roots = [splits[name]] if name else list(splits.values()) or [source]
    labels = {
        file: label for root in roots for file, label in _label_by_folder(files, root).items()
    }
    if not labels or {label.lower() for label in labels.values()} <= {"images", "jpegimages"}:
        raise PartwiseError(
            f"{source}: holds no annotations in {listing(FORMATS)}, and no folders of images by "
            "class; to see why a file is not read, name it in place of its folder"
        )
    if not splits:
        what = "is in no class's folder, so it is left out"
        folder.doubts.extend(Doubt(str(file), what) for file in files if file not in labels)
    if name == "train":
        tests = [splits[own] for own in TEST_SPLITS if own in splits]
        held = {original_of(file) for file in files if any(map(file.is_relative_to, tests))}
        leaked = leaked_copies(list(labels), [name] * len(labels), held, folder)
        labels = dict(pair for pair, out in zip(labels.items(), leaked, strict=True) if not out)
    return LabelledImages(list(labels), np.array(list(labels.values())), str(source), name)


def _label_by_folder(files: Sequence[Path], root: Path) -> dict[Path, str]:
    """Each file's class: its first folder below `root`. Files in `root` itself have none."""
    places = {file: file.relative_to(root).parts for file in files if file.is_relative_to(root)}
    return {file: parts[0] for file, parts in places.items() if len(parts) > 1}
