"""Finding the image that an annotation means."""

import unicodedata
from collections import defaultdict
from functools import cached_property
from pathlib import Path, PurePosixPath

from partwise.data.images import IMAGE_SUFFIXES, image_files
from partwise.errors import PartwiseError, listing


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold()


class ImageFinder:
    """Looks for images by the names that annotations give, which are often another computer's."""

    def __init__(self, folders: list[Path]) -> None:
        self._folders = folders

    def find(self, names: list[str], annotation: Path) -> Path:
        """The image for the first of `names` that leads to one."""
        paths = [PurePosixPath(name.strip().replace("\\", "/")) for name in names if name.strip()]
        for path in paths:
            for folder in self._folders:
                if (folder / path).is_file():
                    return folder / path
            if matches := self._closest(path, annotation):
                if len(matches) > 1:
                    raise PartwiseError(
                        f"{annotation}: the image {path} could be {listing(matches, 3)}; "
                        "name its folder with --images"
                    )
                return matches[0]
        raise PartwiseError(
            f"{annotation}: its image {paths[0] if paths else ''} was not found; "
            "name the folder of the images with --images"
        )

    @cached_property
    def _by_stem(self) -> dict[str, list[Path]]:
        index = defaultdict(list)
        files = {path.resolve(): path for folder in self._folders for path in image_files(folder)}
        for path in files.values():
            index[_folded(path.stem)].append(path)
        return index

    def _closest(self, wanted: PurePosixPath, annotation: Path) -> list[Path]:
        """Those with the same stem that share most of the path, and then lie nearest."""
        stem = wanted.stem if wanted.suffix.lower() in IMAGE_SUFFIXES else wanted.name
        candidates = self._by_stem.get(_folded(stem), [])
        if len(candidates) < 2:
            return candidates

        def likeness(path: Path) -> tuple[int, int]:
            tail = _shared_length(path.parts[::-1], wanted.parts[::-1])
            return tail, _shared_length(path.absolute().parts, annotation.absolute().parts)

        best = max(map(likeness, candidates))
        return [path for path in candidates if likeness(path) == best]


def _shared_length(first: tuple[str, ...], second: tuple[str, ...]) -> int:
    same = [_folded(a) == _folded(b) for a, b in zip(first, second, strict=False)]
    return [*same, False].index(False)
