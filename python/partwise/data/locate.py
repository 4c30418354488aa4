"""Finding the image that an annotation means."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from pathlib import Path, PurePath, PurePosixPath
from typing import Self
from urllib.parse import unquote

from partwise.data.folders import IMAGE_SUFFIXES, image_files
from partwise.data.split_names import spelt, split_in
from partwise.errors import PartwiseError, listing

Parts = tuple[str, ...]
_UPLOAD_HASH = re.compile(r"^[0-9a-f]{8}(?:-|__)(?=.)")
"""What Label Studio puts before the name of a file."""


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold()


def folded_parts(folder: PurePath) -> Parts:
    return tuple(map(_folded, folder.parts))


def stem_of(name: str) -> str:
    """What is left of a path from any computer without its folders, case and image suffix."""
    last = name.strip().replace("\\", "/").rsplit("/", 1)[-1]
    stem, suffix = os.path.splitext(last)  # noqa: PTH122
    return _folded(stem if suffix.lower() in IMAGE_SUFFIXES else last)


def image_folders(root: Path) -> list[Path]:
    """Where the images of the annotations in `root` may be."""
    here = root.absolute()
    if "annotation" in here.name.lower():
        return [root, here.parent]
    beside = [here.parent / name for name in ("images", "JPEGImages", "PNGImages")]
    if here.parent.name.lower() == "labels":
        beside.append(here.parents[1] / "images" / here.name)
    return [root, *filter(Path.is_dir, beside)]


class Namesakes[Item]:
    """Things of one name, told apart by their folders.

    Each grouping is kept, so that asking about all of them takes linear time.
    """

    def __init__(self, members: Sequence[tuple[Item, Parts]]) -> None:
        self._members = members
        self._groups: dict[Hashable, dict[Hashable, Self]] = {}

    def __len__(self) -> int:
        return len(self._members)

    @property
    def items(self) -> list[Item]:
        return [item for item, _ in self._members]

    def starting(self, parts: Parts) -> Self:
        """Those whose folders start most like `parts`."""
        return self._sharing(parts, range(len(parts)))

    def ending(self, parts: Parts) -> Self:
        return self._sharing(parts, range(-1, -len(parts) - 1, -1))

    def having(self, name: str, key: Callable[[Item, Parts], Hashable], value: Hashable) -> Self:
        """Those whose `key`, which is called `name`, is `value`; or all, if there are none."""
        return self._grouped(name, key).get(value, self)

    def _sharing(self, parts: Parts, places: range) -> Self:
        group = self
        for i in places:
            if len(group) == 1 or parts[i] not in (by_part := group._grouped(i, _part_at(i))):
                break
            group = by_part[parts[i]]
        return group

    def _grouped(
        self, name: Hashable, key: Callable[[Item, Parts], Hashable]
    ) -> dict[Hashable, Self]:
        if name not in self._groups:
            groups = defaultdict(list)
            for member in self._members:
                groups[key(*member)].append(member)
            self._groups[name] = {value: type(self)(own) for value, own in groups.items()}
        return self._groups[name]


def _part_at(index: int) -> Callable[[object, Parts], str | None]:
    return lambda _, parts: parts[index] if -len(parts) <= index < len(parts) else None


class ImageFinder:
    """Looks for images by the names that annotations give, which are often another computer's."""

    def __init__(self, folders: list[Path]) -> None:
        self._folders = folders
        self._root = os.path.join(os.path.abspath(folders[0]), "")  # noqa: PTH100, PTH118

    def find(self, names: list[str], annotation: Path, split: str | None = None) -> Path | None:
        """The image for the first of `names` that leads to just one."""
        spellings = [name.strip().replace("\\", "/") for name in names if name.strip()]
        spellings += [unquote(name, errors="surrogateescape") for name in spellings]
        ambiguity = None
        for name in dict.fromkeys(spellings):
            if exact := self._as_written(name, annotation):
                return exact
            matches = self._closest(name, annotation, split)
            if len(matches) == 1:
                return matches[0]
            if matches:
                ambiguity = ambiguity or f"the image {name} could be {listing(matches, 3)}"
        if ambiguity:
            raise PartwiseError(f"{annotation}: {ambiguity}; name its folder with --images")
        return None

    @cached_property
    def images(self) -> list[Path]:
        files = (path for folder in reversed(self._folders) for path in image_files(folder))
        return list({os.path.abspath(path): path for path in files}.values())  # noqa: PTH100

    def _as_written(self, name: str, annotation: Path) -> Path | None:
        if name.startswith(self._root):  # As the user would call it.
            name = name.removeprefix(self._root)
            near = []
        else:
            near = [annotation.parent] if annotation.is_relative_to(self._folders[0]) else []
        paths = (folder / name for folder in (*near, *self._folders))
        return next((path for path in paths if path != annotation and os.path.isfile(path)), None)  # noqa: PTH113

    @cached_property
    def _by_stem(self) -> dict[str, Namesakes[Path]]:
        exact, without_hash = defaultdict(list), defaultdict(list)
        for path in self.images:
            member, stem = (path, folded_parts(path.absolute().parent)), stem_of(path.name)
            exact[stem].append(member)
            if _UPLOAD_HASH.match(stem):
                without_hash[f"/{_UPLOAD_HASH.sub('', stem)}"].append(member)
        return {stem: Namesakes(own) for stem, own in (exact | without_hash).items()}

    def _closest(self, name: str, annotation: Path, split: str | None) -> list[Path]:
        """Those with the same stem that share most of the path and the split, and lie nearest."""
        stem, wanted = stem_of(name), PurePosixPath(name)
        stems = stem, _UPLOAD_HASH.sub("", stem), f"/{stem}"
        group = next((self._by_stem[own] for own in stems if own in self._by_stem), None)
        if group is None or len(group) == 1:
            return group.items if group else []
        group, near = (
            group.ending(folded_parts(wanted.parent)),
            folded_parts(annotation.absolute().parent),
        )
        if split:
            group = group.having("folder", lambda _, own: spelt(own[-1]), split)
            group = group.having("split", lambda _, own: split_in("/".join(own[-3:])), split)
        group = group.starting(near).ending(near)
        group = group.having("name", lambda path, _: _folded(path.name), _folded(wanted.name))
        return list({os.path.realpath(path): path for path in group.items}.values())
