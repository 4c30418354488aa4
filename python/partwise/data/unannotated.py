"""Images that no annotation names."""

from dataclasses import replace
from pathlib import Path

from partwise.data.dataset import Sample
from partwise.data.doubts import Doubt
from partwise.data.formats.entry import Entry, Folder, Format
from partwise.data.gathering import Gatherer
from partwise.data.locate import stem_of
from partwise.data.splits import (
    listed_splits,
    split_in_path,
)


def unannotated(
    entries: list[Entry],
    samples: list[Sample],
    gatherer: Gatherer,
    chosen: Format,
    folder: Folder,
    split: str | None,
) -> list[Sample]:
    """Images beside the annotated ones that no file names: background in YOLO, else left out."""
    splits = {Path(one.name).absolute().parent: one.split for one in samples if one.name}
    used = {Path(one.name).absolute() for one in samples}
    taken = {stem_of(one.name) for one in samples}
    elsewhere = {stem_of(name) for entry in entries for name in entry.names} - taken
    shared_folders = chosen.name != "yolo" or bool(listed_splits(entries, folder))
    others = [
        image
        for image in gatherer.finder.images
        if image.absolute().parent in splits
        and image.absolute() not in used
        and not (shared_folders and stem_of(image.name) in elsewhere)
    ]
    if chosen.name == "yolo":
        what = "has no label file, which in YOLO means that it holds no objects"
        folder.doubts.extend(Doubt(str(image), what, serious=False) for image in others)
        owners = {image: splits[image.absolute().parent] for image in others}
        if shared_folders:
            blanks = [Entry(entries[0].file.with_name(f"{image.stem}.txt"), []) for image in others]
            listed = listed_splits(blanks, folder).items()
            owners = dict.fromkeys(others) | {others[i]: own for own, some in listed for i in some}
        return [
            replace(Sample.of(image, []), split=own)
            for image, own in owners.items()
            if split in (None, own)
        ]
    # One file of a split does not name the other splits' images.
    serious = len(folder.files) > 1 or not split_in_path(folder.files[0], folder.root, whole=True)
    folder.doubts.extend(
        Doubt(str(i), "has no annotation, so it is left out", serious) for i in others
    )
    return []
