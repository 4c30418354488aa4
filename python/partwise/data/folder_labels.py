"""Reading a folder that holds one folder of images for each class."""

from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np

from partwise.data.audit import leaked_copies
from partwise.data.class_folders import LabelledImages
from partwise.data.dataset import require_classes
from partwise.data.folders import is_image
from partwise.data.formats.entry import Folder
from partwise.data.split_names import SPLITS, TEST_SPLITS, choose_split, spelt, split_in
from partwise.errors import PartwiseError, listing
from partwise.images.photos import original_of

_NO_CLASSES = {"images", "imgs", "jpegimages", "pngimages"}


def read_class_folders(
    source: Path,
    folder: Folder,
    split: str | None,
    prefer: Sequence[str],
    renames: dict[str, str],
    insist: bool,
) -> LabelledImages:
    """With `insist`, whatever the folders are called."""
    places = {file: file.relative_to(source).parts for file in folder.files if is_image(file)}
    tops = _split_folders(places.values())
    labelled = {
        file: (tops.get(place[0]), place[bool(tops)])
        for file, place in places.items()
        if len(place) > 1 + bool(tops) and (not tops or place[0] in tops)
    }
    classes = sorted({label for _, label in labelled.values()})
    if (fault := _why_no_classes(classes)) and not (insist and classes):
        others = [file.relative_to(source) for file in folder.files if not is_image(file)]
        unread = f"; {listing(others, 3)} could not be read as labels" if others else ""
        raise PartwiseError(
            f"{source}: holds no annotations, and {fault}{unread}; label the images, or put them "
            "in one folder for each class"
        )
    require_classes(str(source), renames, classes)
    name = choose_split(source, dict.fromkeys(tops.values()), split, prefer)
    for file in (file for file in places if file not in labelled and not name):
        folder.doubt(file, "is in no class's folder, so it is left out")
    files = [file for file, (own, _) in labelled.items() if name in (None, own)]
    if name == "train":
        held = {original_of(file) for file, (own, _) in labelled.items() if own in TEST_SPLITS}
        leaked = leaked_copies(files, [name] * len(files), held, folder)
        files = [file for file, out in zip(files, leaked, strict=True) if not out]
    labels = [renames.get(labelled[file][1], labelled[file][1]) for file in files]
    splits = [labelled[file][0] for file in files]
    return LabelledImages(files, np.array(labels), str(source), name, splits=splits)


def _split_folders(places: Collection[tuple[str, ...]]) -> dict[str, str]:
    """The split of each top folder that is one. A class called "train" holds no folders."""
    flat = {place[0] for place in places if len(place) == 2}
    nested = sorted({place[0] for place in places if len(place) > 2} - flat)
    worded = {top: own for top in nested if (own := split_in(top))}
    if len(set(worded.values())) == len(nested) > 1:  # Such as training_set and test_set.
        return worded
    return {top: spelt(top) for top in nested if spelt(top) in SPLITS}


def _why_no_classes(classes: list[str]) -> str | None:
    if not classes:
        return "no folders of images by class"
    splits = [name for name in classes if spelt(name) in SPLITS]
    if len(splits) > 1 or (len(classes) > 1 and all(map(split_in, classes))):
        return f"its folders {listing(splits if splits[1:] else classes)} are splits, not classes"
    if plain := [name for name in classes if name.lower() in _NO_CLASSES]:
        return f"its folder {plain[0]} is no class"
    return None
