"""Which part of a data set each image belongs to."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path

from partwise.data.formats.entry import Entry, Folder
from partwise.data.formats.parsing import read_lines
from partwise.data.locate import stem_of
from partwise.errors import PartwiseError, listing

TRAINING_SPLITS = ("train", "trainval")
TEST_SPLITS = ("test", "val")
SPLITS = TRAINING_SPLITS + TEST_SPLITS
_SPELLINGS = {"training": "train", "valid": "val", "validation": "val", "testing": "test"}


def spelt(name: str) -> str:
    return _SPELLINGS.get(name.strip().lower(), name.strip().lower())


def split_in_path(file: Path, root: Path, whole: bool) -> str | None:
    """From the names of its folders and, if it holds a `whole` data set, its own."""
    place = file.relative_to(root) if file.is_relative_to(root) else Path()
    words = re.findall("[a-z]+", str(place if whole else place.parent).lower())
    return next((word for word in map(spelt, reversed(words)) if word in SPLITS), None)


def find_splits(entries: Sequence[Entry], folder: Folder, whole: bool) -> dict[str, list[int]]:
    """Indices of entries: by lists of images, by what the files say, or else by their paths."""
    splits = {} if whole else listed_splits(entries, folder)
    if not splits:
        for index, entry in enumerate(entries):
            name = spelt(entry.split or "") if entry.split != "default" else ""
            if name := name or split_in_path(entry.file, folder.root, whole) or "":
                splits.setdefault(name, []).append(index)
    return splits


def choose_split(
    source: Path, splits: Collection[str], split: str | None, prefer: Sequence[str]
) -> str | None:
    name = (
        next((name for name in prefer if name in splits), None) if split is None else spelt(split)
    )
    if name is not None and name not in splits:
        choices = f"choose among {listing(splits)}" if splits else "it has no splits"
        raise PartwiseError(f"{source}: has no split {split!r}; {choices}")
    if name is None and prefer and len(splits) > 1:
        raise PartwiseError(f"{source}: has the splits {listing(splits)}; choose one with --split")
    return name


def listed_splits(entries: Sequence[Entry], folder: Folder) -> dict[str, list[int]]:
    """A devkit's ImageSets/Main, or Darknet's train.txt and its like."""
    splits, labels = defaultdict(list), {entry.file for entry in entries}
    for names in folder.ending_in(".txt"):
        if names.parts[-3:-1] == ("ImageSets", "Main") and "_" not in names.stem:
            within = names.parents[2]
        elif spelt(names.stem) in SPLITS and names not in labels and "ImageSets" not in names.parts:
            within = names.parent
        else:
            continue
        lines = defaultdict(list)
        for line in read_lines(names):
            lines[stem_of(line)].append(line.replace("\\", "/").split("/")[:-1])
        for index, entry in enumerate(entries):
            if entry.file.is_relative_to(within) and any(
                splits_agree(folders, entry.file)
                for folders in lines.get(stem_of(entry.file.stem), [])
            ):
                splits[spelt(names.stem)].append(index)
    return dict(splits)


def splits_agree(listed: Sequence[str], file: Path) -> bool:
    """Splits in folders of their own may use the same names for other images."""
    own = [name for name in map(spelt, file.parts[-3:-1]) if name in SPLITS]
    theirs = [name for name in map(spelt, listed[-2:]) if name in SPLITS]
    return not own or not theirs or own[-1] == theirs[-1]
