"""Which part of a data set each image belongs to."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from partwise.data.folders import IMAGE_FOLDERS
from partwise.data.formats.entry import Entry, Folder
from partwise.data.formats.parsing import read_lines
from partwise.data.locate import Namesakes, folded_parts, stem_of
from partwise.data.split_names import SPLITS, spelt, split_in, splits_agree

_UNNAMED = ("", "default")


def find_splits(entries: Sequence[Entry], folder: Folder, whole: bool) -> dict[str, list[Entry]]:
    """By what the files say, by lists of images, or else by their paths. An image may be in two.

    `whole` says that each file holds many images, so that its own name may be a split's.
    """
    splits: dict[str, list[Entry]] = defaultdict(list)
    for entry in entries:
        for name in dict.fromkeys(spelt(name or "") for name in entry.splits):
            if name not in _UNNAMED:
                splits[name].append(entry)
    if not splits and not whole and (listed := listed_splits(entries, folder)):
        return listed
    # Where data.yaml says what a split holds, a folder's name adds nothing to it.
    closed, stated = () if whole else tuple(splits), {e for own in splits.values() for e in own}
    for entry in (entry for entry in entries if entry not in stated):
        of_one_image = not whole or stem_of(entry.file.stem) in map(stem_of, entry.names)
        by_path = split_in_path(entry.file, folder.root, not of_one_image)
        if by_path and by_path not in closed:
            splits[by_path].append(entry)
    return dict(splits)


def main_splits(splits: dict[str, list[Entry]]) -> dict[Entry, str]:
    """For an image that is in several, the one to call it by."""
    ranks = {"trainval": -1, "test": 1, "train": 2}
    ordered = sorted(splits, key=lambda name: ranks.get(name, 0))
    return {entry: name for name in ordered for entry in splits[name]}


def split_in_path(file: Path, root: Path, whole: bool) -> str | None:
    """From the names of its folders and, if it holds a `whole` data set, its own."""
    place = file.relative_to(root) if file.is_relative_to(root) else Path()
    return split_in(str(place if whole else place.parent))


def listed_splits(entries: Sequence[Entry], folder: Folder) -> dict[str, list[Entry]]:
    """A devkit's ImageSets/Main, or Darknet's train.txt and its like."""
    if not (lists := _lists(folder, {entry.file for entry in entries})):
        return {}
    by_stem = defaultdict(list)
    for entry in entries:
        by_stem[stem_of(entry.file.stem)].append((entry, _without_roles(entry.file.absolute())))
    namesakes = {stem: Namesakes(own) for stem, own in by_stem.items()}
    members: dict[str, set[Entry]] = defaultdict(set)
    for file, within in lists.items():
        near = _without_roles(within.absolute() / "_")
        for line in map(PurePosixPath, {line.replace("\\", "/") for line in read_lines(file)}):
            if group := namesakes.get(stem_of(line.name)):
                members[spelt(file.stem)].update(
                    entry
                    for entry in group.starting(near).ending(_without_roles(line)).items
                    if entry.file.is_relative_to(within)
                    and splits_agree(line.parent.parts, entry.file)
                )
    return {name: [e for e in entries if e in own] for name, own in members.items() if own}


def _lists(folder: Folder, labels: set[Path]) -> dict[Path, Path]:
    """Each list of images, with the folder that it speaks of."""
    lists = {}
    for file in folder.ending_in(".txt"):
        if file.parts[-3:-1] == ("ImageSets", "Main") and "_" not in file.stem:
            lists[file] = file.parents[2]
        elif spelt(file.stem) in SPLITS and file not in labels and "ImageSets" not in file.parts:
            lists[file] = file.parent
    return lists


def _without_roles(file: Path | PurePosixPath) -> tuple[str, ...]:
    """Its folders, but for those in which an image's path and its label's differ."""
    roles = ("labels", "annotations")
    parts = folded_parts(file.parent)
    return tuple(part for part in parts if part not in roles and not IMAGE_FOLDERS.fullmatch(part))
