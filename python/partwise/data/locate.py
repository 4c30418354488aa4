"""Finding the image that an annotation means."""

import os
import unicodedata
from collections import defaultdict
from functools import cached_property
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from partwise.data.folders import IMAGE_SUFFIXES, image_files
from partwise.errors import PartwiseError, listing


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold()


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


class ImageFinder:
    """Looks for images by the names that annotations give, which are often another computer's."""

    def __init__(self, folders: list[Path]) -> None:
        self._folders = folders

    def find(self, names: list[str], annotation: Path) -> Path | None:
        """The image for the first of `names` that leads to just one."""
        spellings = [name.strip().replace("\\", "/") for name in names if name.strip()]
        ambiguity = None
        for name in dict.fromkeys([*spellings, *map(unquote, spellings)]):
            near = [annotation.parent] if annotation.is_relative_to(self._folders[0]) else []
            for folder in (*near, *self._folders):
                if folder / name != annotation and os.path.isfile(folder / name):  # noqa: PTH113
                    return folder / name
            matches = self._closest(name, annotation)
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

    @cached_property
    def _by_stem(self) -> dict[str, list[Path]]:
        index = defaultdict(list)
        for path in self.images:
            index[stem_of(path.name)].append(path)
        return index

    def _closest(self, name: str, annotation: Path) -> list[Path]:
        """Those with the same stem that share most of the path, and then lie nearest."""
        candidates, wanted = self._by_stem.get(stem_of(name), []), PurePosixPath(name)
        if len(candidates) < 2:
            return candidates

        def likeness(path: Path) -> tuple[int, int, int, bool]:
            own, theirs = path.absolute().parent.parts, annotation.absolute().parent.parts
            return (
                _shared_length(own[::-1], wanted.parent.parts[::-1]),
                _shared_length(own, theirs),
                _shared_length(own[::-1], theirs[::-1]),
                _folded(path.name) == _folded(wanted.name),
            )

        best = max(map(likeness, candidates))
        return list({p.resolve(): p for p in candidates if likeness(p) == best}.values())


def _shared_length(first: tuple[str, ...], second: tuple[str, ...]) -> int:
    same = [_folded(a) == _folded(b) for a, b in zip(first, second, strict=False)]
    return [*same, False].index(False)
