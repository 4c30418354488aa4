"""Images that no annotation names."""

import os
from dataclasses import replace
from pathlib import Path

from partwise.data.formats.entry import Entry, Folder, Format
from partwise.data.formats.masks import is_by_product
from partwise.data.formats.yolo import BACKGROUND
from partwise.data.gathering import Gatherer
from partwise.data.locate import stem_of
from partwise.data.sample import Sample
from partwise.data.splits import listed_splits, main_splits, split_in_path

_LEFT_OUT = "has no annotation, so it is left out"


def unannotated(
    entries: list[Entry],
    samples: list[Sample],
    gatherer: Gatherer,
    chosen: Format,
    folder: Folder,
    split: str | None,
) -> list[Sample]:
    """Images beside the annotated ones that no file names: background in YOLO, else left out."""
    used = {os.path.abspath(one.name) for one in samples}  # noqa: PTH100
    others = [image for image in gatherer.finder.images if os.path.abspath(image) not in used]  # noqa: PTH100
    if chosen.name == "yolo":
        return _backgrounds(entries, samples, others, folder, split)
    places = {Path(one.name).absolute().parent for one in samples if one.name}
    named = {stem_of(name) for entry in entries for name in entry.names}
    elsewhere = named - {stem_of(one.name) for one in samples}
    # One file of a split does not name the other splits' images.
    serious = len(folder.files) > 1 or not split_in_path(folder.files[0], folder.root, whole=True)
    for image in others:
        beside = image.absolute().parent in places and stem_of(image.name) not in elsewhere
        if beside and not (chosen.name == "masks" and is_by_product(image)):
            folder.doubt(image, _LEFT_OUT, serious)
    return []


def _backgrounds(
    entries: list[Entry],
    samples: list[Sample],
    others: list[Path],
    folder: Folder,
    split: str | None,
) -> list[Sample]:
    """Where no data.yaml lists them: the images of a tree of folders that has labels too."""
    doubted = {doubt.file for doubt in folder.doubts}
    named = {os.path.abspath(name) for entry in entries for name in entry.names}  # noqa: PTH100
    others = [
        image
        for image in others
        if str(image) not in doubted
        and not named & {os.path.abspath(image), os.path.abspath(image.with_suffix(""))}  # noqa: PTH100
    ]
    if any(entry.splits for entry in entries):
        for image in others:
            folder.doubt(image, _LEFT_OUT, serious=False)
        return []
    trees = {_tree_of(Path(one.name), folder): one.split for one in samples}
    owners = {image: trees[tree] for image in others if (tree := _tree_of(image, folder)) in trees}
    blanks = {image: Entry(_label_of(image, folder), []) for image in owners}
    if main := main_splits(listed_splits([*entries, *blanks.values()], folder)):
        elsewhere = {stem_of(e.file.stem) for e in entries} - {stem_of(s.name) for s in samples}
        owners = {i: main.get(blanks[i]) for i in owners if stem_of(i.name) not in elsewhere}
    owners = {image: own for image, own in owners.items() if split in (None, own)}
    for image in owners:
        folder.doubt(image, BACKGROUND, serious=False)
    return [replace(Sample.of(image, []), split=own) for image, own in owners.items()]


def _tree_of(image: Path, folder: Folder) -> tuple[tuple[str, ...], str | None]:
    """Its split and its folder; or the one called images, if it lies below that."""
    parts = image.absolute().parent.parts
    depth = max((i + 1 for i, part in enumerate(parts) if part.lower() == "images"), default=0)
    inside = depth >= len(folder.root.absolute().parts)
    return parts[:depth] if inside else parts, split_in_path(image, folder.root, whole=False)


def _label_of(image: Path, folder: Folder) -> Path:
    inside = image if image.is_relative_to(folder.root) else folder.root / image.name
    return inside.with_suffix(".txt")
